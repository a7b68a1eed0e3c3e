"""The types of a resolved scenario as plain data, which is how a manifest stores it.

They follow the fields of `Scenario` and `Domain`. A range is a list of its two ends.
"""

from typing import Any, Literal, TypedDict


class RegionSettings(TypedDict):
    x: list[float]
    y: list[float]


class PatternSettings(TypedDict):
    shape: list[str]
    color: list[str]
    texture: list[str]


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
    """A domain has all of these keys, and a tie only those that it changes."""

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
    concepts: dict[str, list[str]]
    """The names in each group."""
    palette: dict[str, str]
    task: DomainSettings
    domains: dict[str, DomainSettings]
    labels: dict[str, LabelSetSettings]
    multilabel: list[MultilabelSettings]
