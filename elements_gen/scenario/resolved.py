"""The types of a resolved scenario as plain data, which is how a manifest stores it.

They follow the fields of `Scenario` and `Domain`. A range is a list of its two ends.
"""

from typing import Any, Literal, NotRequired, TypedDict

FORMAT_2_KEYS = ("shapes", "hidden", "classes", "class_noise")
"""They are stored only where they are used, so that a scenario without them keeps its manifest."""


class RegionSettings(TypedDict):
    x: list[float]
    y: list[float]


class PatternSettings(TypedDict):
    shape: list[str]
    color: list[str]
    texture: list[str]
    has: NotRequired[list[str]]


class MultilabelSettings(PatternSettings):
    position: RegionSettings | None


class BackgroundSettings(TypedDict):
    color: list[str]
    gradient: str | None
    clutter: int
    photos: str | None
    """The folder's name, without the rest of its path."""
    strength: float


class LookSettings(TypedDict, total=False):
    """A domain has all of these keys but those that define concepts, and a tie only those that it changes."""

    objects: list[int]
    size: list[float]
    position: RegionSettings
    rotation: list[int]
    brightness: list[float]
    hue_drift: list[int]
    color_contrast: list[float]
    texture_scale: list[float]
    texture_contrast: list[float]
    background: BackgroundSettings
    noise: float
    blur: float


class ConceptSettings(LookSettings, total=False):
    """A concept of one's own has only the keys that it was given."""

    phrase: str | None


class OwnShapeSettings(TypedDict):
    corners: list[list[float]]
    phrase: str


class CorrelationSettings(TypedDict):
    given: PatternSettings
    then: PatternSettings
    rate: float


class TieSettings(TypedDict):
    when: PatternSettings
    look: LookSettings
    rate: float
    otherwise: float


class DomainSettings(LookSettings):
    """Every field of a `Domain`."""

    splits: dict[str, int]
    mixed: bool
    probe: Literal["forall", "exists"] | None
    carriers: list[int]
    frequencies: dict[str, float]
    correlations: list[CorrelationSettings]
    hold_out: list[PatternSettings]
    only: list[PatternSettings]
    ties: list[TieSettings]
    scenes_of: str | None
    masks: bool
    counterfactuals: bool


class StepSettings(TypedDict):
    kind: str
    concepts: list[str] | None
    rate: float
    when: dict[str, Any] | None
    """A condition, which may hold further conditions."""


class LabelSetSettings(TypedDict):
    steps: list[StepSettings]
    error_rate: float | None


class ScenarioSettings(TypedDict):
    """Every field of a `Scenario`."""

    name: str
    description: str
    seed: int
    image_size: int
    shapes: NotRequired[dict[str, list[list[float]] | OwnShapeSettings]]
    """Each polygon's corners, alone or with a phrase."""
    concepts: dict[str, list[str] | dict[str, ConceptSettings]]
    """The names in each group. In a group of one's own, each has its look."""
    palette: dict[str, str]
    hidden: NotRequired[list[str]]
    classes: NotRequired[dict[str, dict[str, Any] | Literal["otherwise"]]]
    """Each class's condition."""
    class_noise: NotRequired[float]
    task: DomainSettings
    domains: dict[str, DomainSettings]
    labels: dict[str, LabelSetSettings]
    multilabel: list[MultilabelSettings]
