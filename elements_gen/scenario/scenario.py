"""The scenario: a vocabulary, a task, auxiliary domains and label sets. One that validates can be drawn."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, cast

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from ..common.errors import ElementsError, SettingError, suggestion, within_setting
from ..common.fields import Color, OneOrMore, Strict, Whole, Word, plain_keys
from ..common.rng import Stream
from ..concepts.colors import COLORS
from ..concepts.shapes import SHAPES
from ..concepts.textures import TEXTURES
from ..concepts.vocabulary import GROUPS, Vocabulary
from ..labels.label_errors import PILOT_ROWS, LabelSet
from ..labels.multilabel import MultilabelClass
from ..scenes.sampling import Sampler
from ..settings.domains import MAX_ROWS, Domain, Name, distinct_names
from ..settings.patterns import matching
from .color_guards import check_photos
from .guards import check_domain
from .resolved import ScenarioSettings
from .sweeps import sweep_steps

MAX_IMAGE_SIZE = 1024
MAX_DOMAINS = 200
MAX_LABEL_SETS = 200
MAX_GROUP_SIZE = 24
"""At most 31, since digests hold the class in 16 bits."""
# Columns of score tables, and rows of the benchmark.
_RESERVED = {"id", "predicted_class", "task", "none"}
# A Hugging Face config of the first name would displace `task`; the second is a folder of the dataset.
_RESERVED_DOMAINS = {"default", "labels"}

Group = Annotated[OneOrMore[Word], Field(min_length=1, max_length=MAX_GROUP_SIZE)]


class Concepts(Strict):
    shape: Group = ("square", "circle", "triangle", "plus")
    color: Group = ("red", "green", "blue")
    texture: Group = ("solid", "spots_polka", "stripes_diagonal")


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
    concepts: Concepts = Concepts()
    palette: Annotated[dict[Name, Color], BeforeValidator(distinct_names)] = Field(default_factory=dict)
    """Colours of your own, by name, for use in `concepts.color`."""
    task: Domain
    domains: dict[Name, Domain] = Field(default_factory=dict)
    """Auxiliary domains. Each starts from `task` and overrides what differs."""
    labels: dict[Name, LabelSet] = Field(default_factory=dict)
    """Surrogate label sets for the task domain."""
    multilabel: tuple[MultilabelClass, ...] = Field((), max_length=2000)
    """Classes that hold when one object matches them, for the `multilabel` column."""

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        """Fill the task's settings into each domain, and spell sweeps out.

        Args:
            value: What the user wrote.

        Returns:
            The same keys, with one entry for each domain and label set.
        """
        if not isinstance(value, Mapping):
            return value
        with within_setting("task"):
            task = _settings(value.get("task"))
        expanded = dict(value)
        for section, limit in (("domains", MAX_DOMAINS), ("labels", MAX_LABEL_SETS)):
            with within_setting(section):
                entries = distinct_names(value.get(section) or {})
            if not isinstance(entries, Mapping):
                continue
            expanded[section] = {}
            for name, entry in entries.items():
                with within_setting(section, name):
                    steps = _domain_steps(name, entry, task) if section == "domains" else _label_set_steps(name, entry)
                if clash := steps.keys() & expanded[section].keys():
                    raise SettingError(f"gives the name {min(clash)} a second time. Rename one.", section, name)
                expanded[section] |= steps
                if len(expanded[section]) > limit:
                    raise SettingError(f"has more than the limit of {limit} entries.", section)
        return expanded

    @model_validator(mode="after")
    def _can_be_drawn(self) -> "Scenario":
        self._check_names()
        if self.row_count > MAX_ROWS:
            raise SettingError(
                f"and the domains' make {self.row_count:,} rows; the limit is {MAX_ROWS:,}.", "task", "splits"
            )
        checked = set()
        for name, domain in self.all_domains.items():
            path = ["task"] if name == "task" else ["domains", name]
            with within_setting(*path):
                check_domain(domain, self.task, self.vocabulary, self.image_size)
                for look in domain.looks:
                    if look.background.photos and look not in checked:
                        with within_setting("background", "photos"):
                            check_photos(look, self.vocabulary, self.image_size)
                        checked.add(look)
        for name, label_set in self.labels.items():
            with within_setting("labels", name):
                label_set.check(self.vocabulary)
        for number, multilabel_class in enumerate(self.multilabel):
            matching(multilabel_class, self.vocabulary, "multilabel", number)
        self.error_factors  # noqa: B018 - refuses an error rate that is out of reach
        return self

    def _check_names(self) -> None:
        for name in self.palette:
            if name in COLORS or name in SHAPES or name in TEXTURES or name in _RESERVED:
                raise SettingError("has a meaning already. Choose another name.", "palette", name)
        for group, known in zip(GROUPS, ([*SHAPES], [*COLORS, *self.palette], [*TEXTURES]), strict=True):
            names = getattr(self.concepts, group)
            for name in names:
                if name not in known:
                    advice = " Define colours of your own under `palette`." if group == "color" else ""
                    raise SettingError(
                        f"has an unknown {group}, {name}. {suggestion(name, known)}{advice}", "concepts", group
                    )
                if names.count(name) > 1:
                    raise SettingError(f"names {name} twice. Name it once.", "concepts", group)
        for section, taken in (("domains", _RESERVED | _RESERVED_DOMAINS), ("labels", _RESERVED | set(self.domains))):
            if clash := taken & set(getattr(self, section)):
                raise SettingError(
                    "is reserved or taken: domains and label sets share one namespace. Rename it.", section, min(clash)
                )

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The concepts and the object types."""
        groups = tuple(getattr(self.concepts, group) for group in GROUPS)
        return Vocabulary.of(groups, self.palette)

    @property
    def class_names(self) -> list[str]:
        """The names of the classes, in the order of their numbers."""
        return self.vocabulary.classes

    @cached_property
    def error_factors(self) -> dict[str, float]:
        """What each label set's rates are multiplied by. The pilot's stream is fixed: seed and splits play no part."""
        factors = dict.fromkeys(self.labels, 1.0)
        if targeted := {name: labels for name, labels in self.labels.items() if labels.error_rate is not None}:
            pilot = self.model_copy(update={"seed": 0}).sampler("task", "pilot stream")(range(PILOT_ROWS))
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
        return Sampler(settings, self.vocabulary, self.image_size, stream)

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


def _label_set_steps(name: str, entry: Any) -> dict[str, Any]:
    return sweep_steps(name, plain_keys(entry)) if isinstance(entry, Mapping) else {name: entry}
