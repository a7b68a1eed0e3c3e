"""The manifest of a dataset that was drawn from a scenario."""

import hashlib
import json
from typing import Annotated, Any

from pydantic import Field, GetPydanticSchema, model_serializer

from ..concepts.vocabulary import Vocabulary
from ..labels.classes import Classes
from ..rendering.rendering import RENDERER_VERSION
from ..scenario.resolved import DomainSettings, LookSettings, ScenarioSettings
from ..scenario.scenario import Scenario
from ..scenario.stored import StoredTask, needs_format_2
from .manifest import Manifest, ShardRecord

# Pydantic would reorder the keys of a TypedDict and convert its values, but the seal and recipe hash them as stored.
StoredScenario = Annotated[ScenarioSettings, GetPydanticSchema(lambda _, handler: handler(dict[str, Any]))]

_KEY_ORDER = (
    *("format", "name", "digest", "concepts", "hidden_concepts", "classes", "multilabel_classes", "renderer_version"),
    *("error_rates", "splits", "scenario", "recipe", "files", "seal"),
)


class DrawnManifest(Manifest):
    renderer_version: int
    scenario: StoredScenario
    hidden_concepts: list[str] = Field(default_factory=list)
    """The names for the column `hidden_concepts`. Stored only where there are any."""

    @classmethod
    def of(cls, scenario: Scenario, recipe: str, records: dict[str, ShardRecord]) -> "DrawnManifest":
        hidden = {"hidden_concepts": scenario.vocabulary.hidden_concepts} if scenario.hidden else {}
        return cls.sealed(
            records,
            scenario.labels,
            format=2 if needs_format_2(scenario) else 1,
            name=scenario.name,
            concepts=scenario.vocabulary.concepts,
            classes=scenario.class_names,
            multilabel_classes=[multilabel_class.name for multilabel_class in scenario.multilabel],
            renderer_version=RENDERER_VERSION,
            scenario=scenario.resolved(),
            recipe=recipe,
            **hidden,
        )

    @model_serializer(mode="wrap")
    def _in_stored_order(self, dump: Any) -> dict[str, Any]:
        """The seal hashes the keys in their order."""
        fields = dump(self)
        return {key: fields[key] for key in _KEY_ORDER if key in fields} | fields

    def is_consistent(self) -> bool:
        planned_rows = {name: self.settings(name)["splits"] for name in ("task", *self.scenario["domains"])}
        rows = {name: {key: split.rows for key, split in splits.items()} for name, splits in self.splits.items()}
        vocabulary = self.vocabulary
        return (
            super().is_consistent()
            and self.name == self.scenario["name"]
            and (self.concepts, self.classes) == (vocabulary.concepts, vocabulary.classes)
            and self.hidden_concepts == vocabulary.hidden_concepts
            and self.error_rates.keys() == self.scenario["labels"].keys()
            and rows == planned_rows
        )

    def _seal_holds(self) -> bool:
        return super()._seal_holds() if self.seal else (self.format, self.renderer_version) == (1, 1)

    @property
    def image_size(self) -> int:
        return self.scenario["image_size"]

    @property
    def vocabulary(self) -> Vocabulary:
        return StoredTask.model_validate(self.scenario).vocabulary

    @property
    def classifier(self) -> Classes:
        return StoredTask.model_validate(self.scenario).classifier

    def settings(self, domain: str) -> DomainSettings:
        return self.scenario["task"] if domain == "task" else self.scenario["domains"][domain]

    def stands_on_photos(self, domain: str) -> bool:
        settings = self.settings(domain)
        looks: list[LookSettings] = [settings, *(tie["look"] for tie in settings["ties"])]
        return any(look["background"].get("photos") for look in looks if "background" in look)

    @property
    def has_photos(self) -> bool:
        return any(map(self.stands_on_photos, self.splits))


def recipe_hash(renderer_version: int, shard_rows: int, scenario_json: str, photos: list[list[str]]) -> str:
    """A manifest's `recipe`. `photos` has the fingerprints of each domain's photos."""
    ingredients = f"[1, {renderer_version}, {shard_rows}, {scenario_json}, {json.dumps(photos)}]"
    return hashlib.sha256(ingredients.encode()).hexdigest()[:32]
