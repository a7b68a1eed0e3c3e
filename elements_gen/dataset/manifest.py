"""`manifest.json`: what a dataset folder holds. It is written last, so a folder that has one is complete."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, GetPydanticSchema, ValidationError

from ..common.errors import ElementsError
from ..common.files import WORK
from ..common.yaml_files import first_problem
from ..concepts.vocabulary import GROUPS, Vocabulary
from ..rendering.rendering import RENDERER_VERSION
from ..scenario.resolved import DomainSettings, LookSettings, ScenarioSettings
from ..scenario.scenario import Scenario
from ..settings.domains import NAME_PATTERN
from .row_ids import Part
from .rows import Digests

FORMAT = 1
MANIFEST, CARD, CONTACT_SHEET = "manifest.json", "README.md", "preview.png"

ShardPath = Annotated[str, Field(pattern=rf"^{NAME_PATTERN}/[a-z0-9_]+-\d{{5,}}-of-\d{{5,}}\.parquet$")]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
# Pydantic would reorder the keys of a TypedDict and convert its values, but the seal and recipe hash them as stored.
StoredScenario = Annotated[ScenarioSettings, GetPydanticSchema(lambda _, handler: handler(dict[str, Any]))]


class ShardRecord(BaseModel):
    """One finished shard."""

    sha256: str
    bytes: int
    rows: int
    pixels: Digest
    content: Digest
    wrong_labels: dict[str, int]

    @property
    def digests(self) -> Digests:
        return Digests(int(self.pixels, 16), int(self.content, 16))


class Split(BaseModel):
    rows: int
    pixel_digest: Digest
    content_digest: Digest
    files: list[ShardPath]

    @classmethod
    def of(cls, records: dict[str, ShardRecord]) -> "Split":
        total = sum((record.digests for record in records.values()), Digests())
        return cls(
            rows=sum(record.rows for record in records.values()),
            pixel_digest=f"{total.pixels:032x}",
            content_digest=f"{total.content:032x}",
            files=list(records),
        )


class Manifest(BaseModel):
    model_config = ConfigDict(extra="allow")  # so that an added key breaks the seal

    format: int
    name: str
    digest: str
    concepts: list[str]
    classes: list[str]
    multilabel_classes: list[str]
    renderer_version: int
    error_rates: dict[str, dict[str, float]]
    """For each label set, the share of wrong labels in each split of the task, and in `all`."""
    splits: dict[str, dict[str, Split]]
    scenario: StoredScenario
    recipe: str
    """A hash of everything that decides the files, by which a rerun knows its own shards."""
    files: dict[ShardPath, ShardRecord]
    seal: str | None = None
    """A hash of all else, which shows any edit. Release 0.1.0 wrote none."""

    @classmethod
    def of(cls, scenario: Scenario, recipe: str, records: dict[str, ShardRecord]) -> "Manifest":
        splits = _splits(records)
        concepts = scenario.vocabulary.concepts
        manifest = cls(
            format=FORMAT,
            name=scenario.name,
            digest="",
            concepts=concepts,
            classes=scenario.vocabulary.classes,
            multilabel_classes=[multilabel_class.name for multilabel_class in scenario.multilabel],
            renderer_version=RENDERER_VERSION,
            error_rates={name: _error_rates(name, splits["task"], records, len(concepts)) for name in scenario.labels},
            splits=splits,
            scenario=scenario.resolved(),
            recipe=recipe,
            files=records,
        )
        manifest.digest = manifest.derived_digest()
        manifest.seal = manifest.derived_seal()
        return manifest

    def text(self) -> str:
        return self.model_dump_json(indent=1, exclude_unset=True) + "\n"

    def derived_seal(self) -> str:
        sealed = self.model_dump(exclude={"seal"}, exclude_unset=True)
        return hashlib.sha256(json.dumps(sealed).encode()).hexdigest()

    def is_consistent(self) -> bool:
        """Whether the seal holds, and every field that follows from others agrees with them."""
        planned_rows = {name: self.settings(name)["splits"] for name in ("task", *self.scenario["domains"])}
        rows = {name: {key: split.rows for key, split in splits.items()} for name, splits in self.splits.items()}
        error_rates = {
            name: _error_rates(name, self.splits["task"], self.files, len(self.concepts))
            for name in self.scenario["labels"]
        }
        seal_holds = self.seal == self.derived_seal() if self.seal else self.renderer_version == 1
        return (
            seal_holds
            and self.format == FORMAT
            and self.name == self.scenario["name"]
            and self.digest == self.derived_digest()
            and (self.concepts, self.classes) == (self.vocabulary.concepts, self.vocabulary.classes)
            and self.error_rates == error_rates
            and rows == planned_rows
            and self.splits == _splits(self.files)
        )

    def derived_digest(self) -> str:
        contents = {str(part): split.content_digest for part, split in self.parts.items()}
        named = [self.concepts, self.classes, self.multilabel_classes, sorted(self.error_rates), contents]
        return hashlib.sha256(json.dumps(named, sort_keys=True).encode()).hexdigest()

    @property
    def parts(self) -> dict[Part, Split]:
        """Every split of every domain."""
        return {Part(domain, name): split for domain, splits in self.splits.items() for name, split in splits.items()}

    def first_shard(self, domain: str) -> str:
        first_split = next(iter(self.splits[domain].values()))
        return first_split.files[0]

    @property
    def vocabulary(self) -> Vocabulary:
        groups = tuple(tuple(self.scenario["concepts"][group]) for group in GROUPS)
        return Vocabulary.of(groups, self.scenario["palette"])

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
    ingredients = f"[{FORMAT}, {renderer_version}, {shard_rows}, {scenario_json}, {json.dumps(photos)}]"
    return hashlib.sha256(ingredients.encode()).hexdigest()[:32]


def _splits(records: dict[str, ShardRecord]) -> dict[str, dict[str, Split]]:
    """The splits of each domain, with their shards in the order of their rows."""
    paths: dict[str, dict[str, list[str]]] = {}
    for path in records:
        domain, _, file = path.partition("/")
        split = file.partition("-")[0]
        paths.setdefault(domain, {}).setdefault(split, []).append(path)
    return {
        domain: {name: Split.of({path: records[path] for path in sorted(files)}) for name, files in splits.items()}
        for domain, splits in paths.items()
    }


def _error_rates(
    label_set: str, task: dict[str, Split], records: dict[str, ShardRecord], concept_count: int
) -> dict[str, float]:
    def rate(paths: list[str]) -> float:
        wrong = sum(records[path].wrong_labels[label_set] for path in paths)
        return wrong / (sum(records[path].rows for path in paths) * concept_count)

    every_path = [path for split in task.values() for path in split.files]
    return {name: rate(split.files) for name, split in task.items()} | {"all": rate(every_path)}


def edited_manifest_error(folder: Path) -> ElementsError:
    return ElementsError(f"{folder / MANIFEST} is damaged or was edited. Generate or download the folder again.")


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        if (folder / WORK / "dataset").exists():
            raise ElementsError(
                f"{folder} is incomplete: its run was cut off. Run `elements generate` again to finish."
            )
        hint = f" Did you mean {folder / 'data'}?" if (folder / "data" / MANIFEST).is_file() else ""
        raise ElementsError(f"{folder} is not a dataset folder: it has no {MANIFEST}.{hint}")
    try:
        data = json.loads(path.read_bytes())
        if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
            raise ElementsError(f"{path} has format {data['format']}, which is newer than this release. Upgrade.")
        manifest = Manifest.model_validate(data)
        consistent = manifest.is_consistent()
    except ValidationError as error:
        raise ElementsError(f"{path} is damaged: {first_problem(error)} Or generate the folder again.") from None
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError, IndexError, ZeroDivisionError):
        consistent = False
    if not consistent:
        raise edited_manifest_error(folder)
    return manifest
