"""The scenario: a vocabulary, a task, auxiliary domains and label sets. One that validates can be drawn."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Annotated, Any, cast

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_serializer, model_validator

from ..common.errors import ElementsError, SettingError, suggestion, within_setting
from ..common.fields import Color, OneOrMore, Share, Strict, Whole, Word, plain_keys
from ..common.lazy import DISPLAYS
from ..common.rng import Stream
from ..concepts.vocabulary import Vocabulary
from ..labels.classes import ClassConditions, Classes
from ..labels.label_errors import PILOT_ROWS, LabelSet
from ..labels.multilabel import MultilabelClass
from ..scenes.sampling import Sampler
from ..scenes.scenes import Scenes
from ..settings.domains import MAX_ROWS, Domain, Name, distinct_names
from ..settings.patterns import knowing, matching
from .class_guards import check_classes
from .concept_groups import RESERVED, Concepts, Shapes, make_vocabulary, written_concepts
from .guards import check_domains
from .name_guards import check_names
from .resolved import FORMAT_2_KEYS, ScenarioSettings
from .sweeps import MAX_DOMAINS, MAX_LABEL_SETS, label_set_steps, spelt_out, sweep_steps
from .swept_settings import SweptSetting, swept_settings

MAX_IMAGE_SIZE = 1024
_ALL_PILOT_ROWS = 20 * PILOT_ROWS
# A Hugging Face config of the first name would displace `task`; the second is a folder of the dataset.
_RESERVED_DOMAINS = {"default", "labels"}


class Scenario(Strict):
    """A scenario that can be drawn. `load_scenario` reads one from a file.

    The arguments are the top-level keys of a scenario file, which are the fields below. Every domain here is resolved:
    it has the task's settings filled in, and sweeps are spelt out.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str = Field(min_length=1, max_length=100, pattern=r"^[^\x00-\x1f]+$")
    description: str = Field("", max_length=2000)
    seed: Annotated[Whole, Field(ge=0, lt=2**128)] = 0
    image_size: Annotated[Whole, Field(ge=16, le=MAX_IMAGE_SIZE)] = 256
    shapes: Shapes = Field(default_factory=dict)
    """Polygons of your own, by name, for use in `concepts.shape`."""
    concepts: Concepts = Concepts()
    palette: Annotated[dict[Name, Color], BeforeValidator(distinct_names)] = Field(default_factory=dict)
    """Colours of your own, by name, for use in `concepts.color`."""
    hidden: OneOrMore[Word] = ()
    """Groups or concepts that no model is given."""
    classes: ClassConditions = Field(default_factory=dict)
    """Each class's condition, or `otherwise`. The first that holds counts. Without any, a class is an object type."""
    class_noise: Share = 0.0
    """The share of images whose class is drawn anew at random."""
    task: Domain
    domains: dict[Name, Domain] = Field(default_factory=dict)
    """Auxiliary domains. Each starts from `task` and overrides what differs."""
    labels: dict[Name, LabelSet] = Field(default_factory=dict)
    """Surrogate label sets for the task domain."""
    multilabel: tuple[MultilabelClass, ...] = Field((), max_length=2000)
    """Classes that hold when one object matches them, for the `multilabel` column."""

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        """Fill the task's settings into each domain, and spell sweeps out."""
        if not isinstance(value, Mapping):
            return value
        with within_setting("task"):
            task = _settings(value.get("task"))
        with within_setting("domains"):
            domains = spelt_out(value.get("domains"), partial(_domain_steps, task=task), MAX_DOMAINS)
        with within_setting("labels"):
            labels = spelt_out(value.get("labels"), label_set_steps, MAX_LABEL_SETS)
        given = {key: item for key, item in value.items() if item is not None or key not in FORMAT_2_KEYS}
        return given | {"domains": domains, "labels": labels}

    @model_validator(mode="wrap")
    @classmethod
    def _with_own_names(cls, value: Any, validate: Any) -> "Scenario":
        with knowing(written_concepts(value)):
            return validate(value)

    @model_serializer(mode="wrap")
    def _without_what_has_no_effect(self, dump: Any) -> dict[str, Any]:
        settings = {key: value for key, value in dump(self).items() if value or key not in FORMAT_2_KEYS}
        for domain in (settings.get("task", {}), *settings.get("domains", {}).values()):
            for key in self.vocabulary.defined_looks:
                domain.pop(key, None)
        return settings

    @model_validator(mode="after")
    def _can_be_drawn(self) -> "Scenario":
        self._check_names()
        if self.row_count > MAX_ROWS:
            raise SettingError(
                f"and the domains' make {self.row_count:,} rows; the limit is {MAX_ROWS:,}.", "task", "splits"
            )
        check_domains(self.all_domains, self.vocabulary, self.image_size)
        if self.classes:
            check_classes(self.classifier, self.vocabulary, ((name, self.pilot(name)) for name in self.all_domains))
        elif self.class_noise and not any(domain.one_type for domain in self.all_domains.values()):
            raise SettingError(
                "has no classes to change, since every domain mixes types. Add `classes`.", "class_noise"
            )
        for name, label_set in self.labels.items():
            with within_setting("labels", name):
                label_set.check(self.vocabulary)
        for number, multilabel_class in enumerate(self.multilabel):
            matching(multilabel_class, self.vocabulary, "multilabel", number)
        self.error_factors  # noqa: B018 - refuses an error rate that is out of reach
        return self

    def _check_names(self) -> None:
        check_names(self.concepts, self.palette, self.shapes)
        for section, taken in (("domains", RESERVED | _RESERVED_DOMAINS), ("labels", RESERVED | set(self.domains))):
            if clash := taken & set(getattr(self, section)):
                raise SettingError(
                    "is reserved or taken: domains and label sets share one namespace. Rename it.", section, min(clash)
                )

    def __repr__(self) -> str:
        counts = f"concepts={len(self.vocabulary.concepts)}, classes={len(self.class_names)}"
        return f"Scenario({self.name!r}, {counts}, domains={len(self.all_domains)}, label_sets={len(self.labels)})"

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return DISPLAYS["scenario"](self)

    @property
    def swept(self) -> dict[str, SweptSetting]:
        """For each domain or label set that is a step of a sweep, the `sweep`, its `setting` and the step's `value`."""
        return swept_settings(self.resolved())

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The concepts and the object types."""
        return make_vocabulary(self.concepts, self.palette, self.shapes, self.hidden, self.classes)

    @property
    def classifier(self) -> Classes:
        """What gives scenes their classes."""
        return Classes(self.classes, self.class_noise)

    @property
    def class_names(self) -> list[str]:
        """The names of the classes, in the order of their numbers."""
        return self.vocabulary.classes

    @cached_property
    def error_factors(self) -> dict[str, float]:
        """What each label set's rates are multiplied by, as found on the task's `pilot`."""
        factors = dict.fromkeys(self.labels, 1.0)
        if targeted := {name: labels for name, labels in self.labels.items() if labels.error_rate is not None}:
            pilot = self.pilot("task")
            for name, label_set in targeted.items():
                with within_setting("labels", name):
                    factors[name] = label_set.calibrate(pilot)
        return factors

    @property
    def all_domains(self) -> dict[str, Domain]:
        """The task and then the auxiliary domains, by name."""
        return {"task": self.task, **self.domains}

    @property
    def row_count(self) -> int:
        """The rows of all splits of all domains."""
        return sum(sum(domain.splits.values()) for domain in self.all_domains.values())

    def domain(self, name: str) -> Domain:
        """Look a domain up. Raises `ElementsError` if there is no such domain.

        Args:
            name: `task`, or the name of an auxiliary domain.

        Returns:
            Its settings.
        """
        if name not in self.all_domains:
            raise ElementsError(f"{self.name} has no domain {name}. {suggestion(name, self.all_domains)}")
        return self.all_domains[name]

    def sampler(self, domain: str, split: str) -> Sampler:
        """What draws the scenes of one split.

        Args:
            domain: `task`, or the name of an auxiliary domain.
            split: Any name. One that the domain does not list gives new scenes with the same settings.

        Returns:
            A function from row indices to their `Scenes`.
        """
        settings = self.domain(domain)
        stream = Stream(self.seed, settings.scenes_of or domain, split)
        return Sampler(settings, self.vocabulary, self.image_size, stream, self.classifier)

    def pilot(self, domain: str) -> Scenes:
        """Draw sample scenes, on which the seed and the splits have no effect.

        Args:
            domain: `task`, or the name of an auxiliary domain.

        Returns:
            20,000 scenes. Where there are over 20 auxiliary domains, each of those has fewer.
        """
        rows = PILOT_ROWS if domain == "task" else min(PILOT_ROWS, _ALL_PILOT_ROWS // max(1, len(self.domains)))
        return self.model_copy(update={"seed": 0}).sampler(domain, "pilot stream")(range(rows))

    def resolved(self) -> ScenarioSettings:
        """Spell the scenario out.

        Returns:
            Every setting as plain data, which `load_scenario` reads back.
        """
        return cast(ScenarioSettings, self.model_dump(mode="json"))


def _settings(domain: Any) -> dict[str, Any]:
    if isinstance(domain, BaseModel):
        return domain.model_dump(exclude_unset=True)
    return plain_keys(domain) if isinstance(domain, Mapping) else {}


def _domain_steps(name: str, entry: Any, task: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(entry, Mapping | BaseModel):
        return {name: entry}
    overrides = _settings(entry)
    inherited = {key: value for key, value in task.items() if key != "scenes_of"}
    if "sweep" in overrides:
        inherited["scenes_of"] = name
    return sweep_steps(name, inherited | overrides)
