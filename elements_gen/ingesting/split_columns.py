"""The columns that say where a row belongs: its split and its domain."""

import re
import unicodedata

import numpy as np

from ..common.errors import ElementsError, suggestion
from ..settings.domains import NAME_PATTERN
from ..tables.names import loose_name, plain_name
from .annotations import REFERENCE, SPLITS, TEST, TRAIN, VALIDATION, listed
from .categories import Categories

MAX_DOMAINS = 200
_SPELLINGS = (
    dict.fromkeys(("train", "training", "trainval", "tr"), TRAIN)
    | dict.fromkeys(("validation", "validate", "valid", "val", "va", "dev", "development"), VALIDATION)
    | dict.fromkeys(("test", "testing", "te"), TEST)
    | dict.fromkeys(("reference", "ref"), REFERENCE)
)
_SPLIT_HEADING = re.compile(r"(data|traintest|eval)?(split|partition|fold|subset|set)s?")
_FLAG_HEADING = re.compile(r"(?:is|in)?(train|test|val|valid|validation)(?:ing)?(?:image|set)?")


def looks_like_splits(column: Categories) -> bool:
    heading = loose_name(column.heading)
    is_headed = _SPLIT_HEADING.fullmatch(heading) or _FLAG_HEADING.fullmatch(heading)
    return bool(is_headed) or sum(loose_name(name) in _SPELLINGS for name in column.names) > 1


def read_splits(source: str, column: Categories) -> np.ndarray:
    """Each row's place in `SPLITS`."""
    _require_filled(source, column, "split")
    numbers, flag = column.numbers, _FLAG_HEADING.fullmatch(loose_name(column.heading))
    if numbers and flag and set(numbers) <= {0, 1}:
        flagged = _SPELLINGS[flag[1]]
        others = TEST if flagged == TRAIN else TRAIN
        return np.array([flagged if number else others for number in numbers])[column.codes]
    if numbers in ([0, 1, 2], [0, 2]):
        return np.array(numbers, np.int64)[column.codes]
    if strange := [name for name in column.names if loose_name(name) not in _SPELLINGS]:
        raise ElementsError(
            f"{source}: {column.heading} holds {listed(strange)}, so it is unclear which split is meant. "
            f"Write {', '.join(SPLITS)}; or all of 0, 1 and 2 for the first three."
        )
    return np.array([_SPELLINGS[loose_name(name)] for name in column.names])[column.codes]


def check_together(source: str, together: Categories, splits: np.ndarray) -> None:
    """Refuse given splits that part rows which belong together."""
    pairs = np.unique(np.stack([together.codes, splits])[:, together.codes >= 0], axis=1)
    parted = np.flatnonzero(np.bincount(pairs[0]) > 1)
    if len(parted):
        raise ElementsError(
            f"{source}: the rows of {together.heading} {listed([together.names[code] for code in parted])} lie in "
            "several splits. Mend the splits, or leave out --split or --together."
        )


def read_domains(source: str, column: Categories, task: str) -> tuple[np.ndarray, dict[str, str]]:
    """Each row's domain, with the task as 0; and for the name of each domain, its value in the column."""
    _require_filled(source, column, "domain")
    if len(column.names) > MAX_DOMAINS:
        raise ElementsError(f"{source}: {column.heading} has more values than the limit of {MAX_DOMAINS} domains.")
    plain = list(map(plain_name, column.names))
    if plain_name(task) not in plain:
        raise ElementsError(f"{source}: no row has the {column.heading} {task}. {suggestion(task, column.names)}")
    first = plain.index(plain_name(task))
    order = [first, *(code for code in range(len(plain)) if code != first)]
    values = {"task": column.names[first]}
    for code in order[1:]:
        value = column.names[code]
        name = _domain_name(value) or f"domain_{code}"
        if name in values:
            raise ElementsError(f"{source}: the domains {values[name]} and {value} would both be {name}. Rename one.")
        values[name] = value
    return np.argsort(order)[column.codes], values


def _domain_name(value: str) -> str:
    """A name for the domain's folder. It is empty if the value has no Latin letter or digit."""
    letters = unicodedata.normalize("NFKD", value.casefold()).encode("ascii", "ignore").decode()
    name = re.sub(r"[^a-z0-9-]+", "_", letters)[:56].strip("_-")
    return name if not name or is_free_name(name) else f"{name}_domain"


def is_free_name(name: str) -> bool:
    """Whether a domain or a label set may be called so."""
    return bool(re.fullmatch(NAME_PATTERN, name)) and name not in ("task", "labels", "none")


def _require_filled(source: str, column: Categories, what: str) -> None:
    if len(empty := np.flatnonzero(column.codes < 0)):
        raise ElementsError(f"{source}: {column.heading} is empty in row {empty[0] + 1}. Give each row its {what}.")
