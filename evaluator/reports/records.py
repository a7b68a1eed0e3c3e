"""The types of what a report holds beside its figures. Each is a plain dictionary, and may hold further keys."""

from typing import Any, Literal, NotRequired

from pydantic import ConfigDict, JsonValue, with_config
from typing_extensions import TypedDict

_OPEN, _CLOSED = ConfigDict(extra="allow"), ConfigDict(extra="forbid", allow_inf_nan=False)

Matrix = list[list[float | None]]


class Remarks(TypedDict, total=False):
    """What a built-in metric stores beside its value."""

    floor: bool | str
    """The value is only a lower limit. Text says why. In reports of protocol 2, True means that training ties concepts.
    """
    at_most: bool | str
    standard_error: float
    freedom: float
    ties: float
    """The share of images on which scores tie at the top of a group."""
    multilabel: bool
    fitted: bool
    """Whether the rule from concepts to classes was fitted, and not stated."""
    group: str
    """The concept, or the group of images, that is worst."""
    rows: int
    ceiling: float
    head: Literal["h", "h_own"]
    proven: bool
    """Whether the model's own head is proven to leak."""
    covers: str
    """What was measured: scores or embeddings, and through which head."""
    missing: list[str]
    extra: int
    approximate: bool
    r2: float
    reference_h_star: float
    outright: dict[str, str]
    """The concepts whose labels are always missed, always added or inverted."""
    systematic: bool
    pairs: int
    columns: int
    matched_on: str


@with_config(_OPEN)
class Verdict(TypedDict, total=False):
    status: Literal["faithful", "unfaithful", "unknown"]
    cause: str
    """The first of `causes`."""
    causes: list[str]
    explanation: str
    advice: str
    fails: list[str]
    """The conditions that fail."""
    undecided: list[str]
    """The concepts that the labels leave open."""
    more_images: int
    """About how many more labelled test images would settle what is open, where that can be said."""


@with_config(_OPEN)
class LabelRule(TypedDict):
    """What the errors in one concept's labels follow."""

    concept: str
    direction: str
    """missed or added."""
    cues: list[str]
    rate: float
    rate_otherwise: float | None
    errors: int
    images: list[str | int]
    """The ids, or row numbers, of the most affected."""
    words: str


@with_config(_OPEN)
class WrongImage(TypedDict):
    id: str
    true: str
    predicted: str


@with_config(_OPEN)
class RankedSet(TypedDict):
    set: str
    rank: int
    value: float
    low: float
    high: float
    floor: NotRequired[bool]
    """Whether the set ties this concept to another, so that the value is a lower limit."""


@with_config(_OPEN)
class MatchedColumn(TypedDict):
    column: str
    mirrored: bool
    """Whether the column is low where the concept is present."""


@with_config(_OPEN)
class Detail(TypedDict, total=False):
    confusion: Matrix
    """(K, K): where the decoding sends the images that have each concept."""
    groups: dict[str, float]
    """h* in each group of images."""
    worst_images: list[WrongImage]
    suggested_aliases: dict[str, str]
    rho: Matrix
    """(K, d)."""
    rho_within: Matrix
    label_rules: list[LabelRule]
    responses: Matrix
    """(K, K): how each score moves when each concept is changed."""
    intervention: list[float | None]
    """Accuracy with ever more groups and free concepts corrected."""
    intervention_uncertain: list[float | None]
    intervention_noisy: list[float | None]
    purity: Matrix
    match: dict[str, MatchedColumn]
    """For each concept, the unnamed column that it was paired with."""
    match_matrix: dict[str, list[float | None]]
    """The AUROC for each concept of the paired columns, and of the strongest others."""
    ranking: dict[str, list[RankedSet]]
    """Of auxiliary sets, for each concept."""
    sets: dict[str, dict[str, Any]]
    """Each auxiliary set's own report, as plain data."""


class SweptStep(TypedDict):
    """What a domain or label set such as `noisy_4` stands for."""

    sweep: str
    setting: str
    value: int | float | str


@with_config(_CLOSED)
class Search(TypedDict, total=False):
    candidates: dict[str, list[JsonValue]]
    chosen_on: Literal["validation", "a fifth of train"]
    acc_exact: list[float | None]
    """Of each combination of the candidates, with the last option varying fastest. None where the fit was refused."""
    chosen: dict[str, JsonValue]


@with_config(_CLOSED)
class Run(TypedDict, total=False):
    """Everything that decides a fitted model. One from elsewhere has only `method`, `options` and `seed`."""

    method: str | None
    built_in: bool
    code: str
    """A digest of the method's code."""
    options: dict[str, JsonValue]
    """Every one, defaults and the search's choice included."""
    search: Search
    seed: int | None
    dataset: str
    dataset_digest: str
    trained_on: str
    labels: str | None
    labels_digest: str
    """Of a label set that was added to the dataset, and so is not in its digest."""
    unlabelled: bool
    classes: bool
    head: bool
    backbone: dict[str, JsonValue] | None
    precision: str
    version: str
    """Of this package, down to its commit."""
    edits: list[str]
    """What was done to the model after its fit."""


@with_config(_OPEN)
class Provenance(TypedDict, total=False):
    dataset: str
    dataset_digest: str
    on: str
    split: str
    """Stored only if it is not the test split."""
    test_rows: int
    test_digest: str
    backbone: dict[str, Any] | None
    precision: str
    method: str | None
    seed: int | None
    scale: str
    trained_on: str | None
    labels: str | None
    unlabelled: bool
    match: bool
    aliases: dict[str, str]
    run: Run
    submission: str
    """The model's folder, within that of the grid which fitted it."""
    swept: dict[str, SweptStep]
    """For each of `trained_on`, `labels` and `on` that is a step of a sweep. Stored only where there is one."""
    rows: int
    aux_rows: int
    task_rows: int
    dimensions: int
    permutations: int
    protocol: int
    device: str
    versions: dict[str, str]
    defined_by: dict[str, str]


class StoredDefinition(TypedDict):
    """What a report keeps of a user's metric, so that it shows where the metric is not declared."""

    title: str
    meaning: str
    better: Literal["higher", "lower"] | None


class Comparison(TypedDict, total=False):
    """One metric of two models."""

    first: float
    second: float
    value: float
    """The first less the second."""
    low: float
    high: float
    over: str
    """What the interval allows for."""
    about: str
    """What a difference is evidence of: "these two models", "the two methods" or "the training data"."""
