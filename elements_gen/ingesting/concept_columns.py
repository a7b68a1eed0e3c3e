"""Which columns are concepts, and what their concepts are called."""

import re
import shlex
from collections import Counter
from dataclasses import dataclass

import numpy as np

from ..common.errors import ElementsError
from ..tables.concept_names import name_concepts
from ..tables.distinct import Distinct
from ..tables.label_lists import read_label_lists
from ..tables.names import check_printable, is_id_heading, is_reserved, loose_name, plain_name
from ..tables.separators import UnclearLabelsError
from ..tables.yes_no import as_yes_no
from .annotations import Concepts, listed
from .categories import Categories, read_categories
from .split_columns import looks_like_splits

MAX_CONCEPTS = 5000
_MOST_UNNAMED_WORDS = 30
_CLASS_HEADING = re.compile(r"(class|label|target|category|species|diagnosis)(es|s|name|id|idx|index|label)?|y")
_DOMAIN_HEADING = re.compile(r"domain|env|environment|site|source|dataset")


@dataclass(frozen=True)
class FreeConcepts:
    """Those of a column with several labels in a cell."""

    heading: str
    names: list[str]
    values: np.ndarray


ConceptColumn = Categories | FreeConcepts


def read_concept_column(column: Distinct, separator: str | None, blank: str | None, *, is_named: bool) -> ConceptColumn:
    """A column that the user did not name, and that may well be no concepts, is left for `refuse_doubtful`."""
    try:
        lists = read_label_lists(column, separator)
    except UnclearLabelsError as unclear:
        if is_named:
            raise
        raise ElementsError(f"{unclear} If it holds no concepts, name those that do with --concepts.") from None
    if lists is None:
        is_other = not is_named and _doubt_by_heading(read_categories(column))
        return read_categories(column if is_other else as_yes_no(column, blank) or column)
    if len(lists.names) > _MOST_UNNAMED_WORDS and not (is_named or separator):
        raise ElementsError(
            f"{column.place} lists {len(lists.names):,} labels, and may be ids or free text. "
            "Name the columns of concepts with --concepts."
        )
    return FreeConcepts(column.heading, lists.names, lists.values(blank))


def _is_binary(column: Categories) -> bool:
    return column.numbers is not None and (set(column.numbers) <= {0, 1} or set(column.numbers) <= {-1, 1})


def _is_ternary(column: Categories) -> bool:
    return column.numbers is not None and set(column.numbers) in ({-1, 0}, {-1, 0, 1})


def _is_spoiled_binary(column: Categories) -> bool:
    return column.numbers is None and {"0", "1"} <= set(column.names) and "2" not in column.names


def _doubt_by_heading(column: Categories) -> str | None:
    heading = loose_name(column.heading)
    if looks_like_splits(column):
        return "may be the splits (--split)"
    if _CLASS_HEADING.fullmatch(heading):
        return "may be the class (--class)"
    if _DOMAIN_HEADING.fullmatch(heading):
        return "may be the domains (--domain)"
    return None


def _doubt(column: ConceptColumn) -> str | None:
    """Why a column that the user did not name may be something other than concepts."""
    if isinstance(column, FreeConcepts):
        return None
    if doubt := _doubt_by_heading(column):
        return doubt
    count = len(column.names)
    if _is_binary(column) or _is_ternary(column):
        return None
    if _is_spoiled_binary(column):
        return f"holds {listed(column.names)}, where 0 and 1 alone were expected"
    are_serials = count > 2 and all(re.search(r"\d$", name) for name in column.names)
    is_crowded = count > min(_MOST_UNNAMED_WORDS, max(2, len(column.codes) / 2))
    if column.numbers is not None and not is_crowded:
        return "holds numbers, which may be a class (--class), an id (--together) or a group of concepts"
    if is_crowded or are_serials or is_id_heading(column.heading):
        return f"has {count:,} values, and may be an id (--together) or the class (--class)"
    if column.has_numerals:
        return "mixes numbers and words"
    return None if count > 1 else "has only one value"


def refuse_doubtful(source: str, columns: list[ConceptColumn]) -> None:
    """Name every column that cannot be taken for concepts unasked."""
    doubts = {column.heading: doubt for column in columns if (doubt := _doubt(column))}
    if not doubts:
        return
    reasons = "; ".join(f"{heading} {doubt}" for heading, doubt in list(doubts.items())[:10])
    clear = [column.heading for column in columns if column.heading not in doubts]
    example = f", as in --concepts {shlex.quote(','.join(clear))}" if 0 < len(clear) <= 12 else " with --concepts"
    raise ElementsError(f"{source}: {reasons}. Say what each is, or name the columns of concepts{example}.")


def read_concepts(source: str, columns: list[ConceptColumn]) -> Concepts:
    """A column of two truth values is a free concept, and one of single words an exclusive group."""
    if not columns:
        raise ElementsError(f"{source} has no column of concepts. Add columns of words, or of 0 and 1.")
    for column in columns:
        if isinstance(column, Categories):
            _check_column(source, column)
    binary = [column.heading for column in columns if isinstance(column, Categories) and _is_binary(column)]
    words = {column.heading: column.names for column in columns if column.heading not in binary}
    if len(binary) + sum(map(len, words.values())) > MAX_CONCEPTS:
        widest = max(columns, key=lambda column: len(column.names)).heading
        raise ElementsError(f"{source} has more than the limit of {MAX_CONCEPTS:,} concepts, most of them in {widest}.")
    names_by_heading = name_concepts(words, binary)
    blocks, groups, phrases = [], {}, []
    for column in columns:
        if isinstance(column, Categories) and _is_binary(column):
            truths = np.array([*(number == 1 for number in column.numbers or ()), -1], np.int8)
            blocks.append(truths[column.codes][:, None])
            phrases.append((column.heading, spoken(column.heading)))
            continue
        names = names_by_heading[column.heading]
        if isinstance(column, FreeConcepts):
            blocks.append(column.values)
        else:
            groups[column.heading] = names
            one_hot = np.vstack([np.eye(len(names), dtype=np.int8), np.full(len(names), -1, np.int8)])
            blocks.append(one_hot[column.codes])
        for name, word in zip(names, column.names, strict=True):
            phrases.append((name, f"{spoken(column.heading)}: {spoken(word)}"))
    names = [name for name, _ in phrases]
    check_names(source, names)
    return Concepts(names, np.hstack(blocks), dict(phrases), groups)


def _check_column(source: str, column: Categories) -> None:
    place = f"{source}: {column.heading}"
    if _is_ternary(column):
        raise ElementsError(
            f"{place} holds both -1 and 0, and either may mean unknown. Say which with --unknown, or empty those cells."
        )
    if _is_binary(column):
        return
    if column.numbers and not all(number.is_integer() for number in column.numbers):
        raise ElementsError(
            f"{place} holds fractions. Labels are words, or 0 and 1: choose a threshold first. If a cell such as 1,2 "
            "lists labels, name the comma with --separator."
        )
    if "-1" in column.names and "-2" not in column.names:
        raise ElementsError(f"{place} holds -1. If that is unknown, pass --unknown -1. If not, write words.")
    if _is_spoiled_binary(column):
        raise ElementsError(
            f"{place} holds {listed(column.names)}. Mend the cells that are not 0 or 1, or write words."
        )
    if len(column.names) == 1:
        raise ElementsError(f"{place} holds only {column.names[0]!r}. Write 0 and 1, or leave the column out.")
    if len(column.names) == len(column.codes):
        raise ElementsError(f"{place} differs in every row, as an id does. Leave it out of --concepts.")


def check_names(source: str, names: list[str]) -> None:
    check_printable(source, [" ".join(name.split()) for name in names])
    if reserved := [name for name in names if is_reserved(name)]:
        raise ElementsError(f"{source}: a table of scores cannot hold a concept called {reserved[0]!r}. Rename it.")
    if repeated := [name for name, times in Counter(map(plain_name, names)).items() if times > 1]:
        raise ElementsError(f"{source} has two concepts called {listed(repeated)}. Rename one.")


def spoken(name: str) -> str:
    return " ".join(name.replace("_", " ").lower().split())
