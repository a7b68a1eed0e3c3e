"""Columns whose cells hold several labels each: as lists, or parted by a sign."""

import ast
import json
import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..common.errors import ElementsError
from .cells import Holds, parse_cells
from .distinct import Distinct
from .keys import named_column
from .limits import check_shape
from .names import check_printable, natural_key, plain_name
from .raw_table import RawTable
from .separators import BAR, UnclearLabelsError, find_separator, split_cell
from .yes_no import blank_question

_NO_LABEL = ("no finding", "no findings", "no_finding", "none", "nothing", "no label", "no labels", "-")
_LABEL_KEY = re.compile(r"choices|[a-z]*labels|label|category|categories")
_LIST = re.compile(r"""\[.*\]|\{.*\}|\(\s*(['"].*)?\)|set\(\)|c\(['"].*\)|character\(0\)""", re.DOTALL)
_BETWEEN_STRINGS = r"""(?<=['"])\s+(?=['"])"""
_BETWEEN_NUMBERS = r"(?<=[\d.])\s+(?=[-\d])"
_NUMPY_STRING = re.compile(r"""np\.str_\(('[^']*'|"[^"]*")\)""")


@dataclass(frozen=True)
class LabelLists:
    column: Distinct
    names: list[str]
    """The labels in their natural order, each in its commonest spelling."""
    members: list[list[int] | None]
    """For each of the column's spellings, its labels' places in `names`. None where they are unknown."""

    def values(self, blank: str | None) -> np.ndarray:
        """(n, K) of int8, with -1 where unknown. A blank is in doubt unless other cells say "no label" outright."""
        column = self.column
        check_shape(column.source, len(column.places), len(self.names))
        if blank is None and "" in column.spellings and [] not in self.members:
            raise blank_question(column.place, f"several labels in a cell, and a blank: {column.quote('')}")
        table = np.zeros((len(self.members), len(self.names)), np.int8)
        for row, cell, members in zip(table, column.spellings, self.members, strict=True):
            if members is not None:
                row[members] = 1
            elif cell or blank != "absent":
                row[:] = -1
        return table[column.places]


def parse_separators(options: Sequence[str]) -> dict[str, str]:
    """From options of the form COLUMN=SIGN."""
    pairs = [re.fullmatch(r"(.+)=(.+)", option, re.DOTALL) for option in options]
    if not all(pairs):
        raise ElementsError("--separator takes a column and a sign, as in findings=/ or coat=none.")
    return {pair[1]: pair[2] for pair in pairs if pair}


def separators_by_heading(raw: RawTable, separators: Mapping[str, str]) -> dict[str, str]:
    return {named_column(raw, name).name: sign for name, sign in separators.items()}


def read_label_lists(column: Distinct, separator: str | None = None) -> LabelLists | None:
    """None if each cell is one word or number. `separator` is the sign that the user named, or "none"."""
    has_words = (column.parsed.holds[column.is_known] & Holds.UNREAD).any()
    if separator == "none" or not (separator or has_words):
        return None
    are_all_lists = all(map(_LIST.fullmatch, column.known))
    lists = {cell: labels for cell in column.known if (labels := _listed(column, cell, are_all_lists)) is not None}
    texts = [cell for cell in column.known if cell not in lists and plain_name(cell) not in _NO_LABEL]
    if not separator:  # a word among lists is one label, as Label Studio writes a single choice
        separator = find_separator(column, [cell for cell in texts if not lists or BAR in cell])
    if not lists and not separator:
        return None
    lists |= {cell: split_cell(cell, separator) if separator else [cell] for cell in texts}
    lists = {cell: lists.get(cell, []) for cell in column.known}
    _check_numbers(column, lists)
    lists = {cell: _without_marks(column, cell, labels) for cell, labels in lists.items()}

    counts: Counter[str] = Counter()
    for cell, count in zip(column.spellings, column.counts.tolist(), strict=True):
        counts.update(dict.fromkeys(lists.get(cell, ()), count))
    keys = {label: natural_key(label) for label in counts}
    commonest: dict[object, str] = {}
    for label in sorted(counts, key=lambda label: (keys[label], -counts[label], label)):
        commonest.setdefault(keys[label], label)
    places = {key: place for place, key in enumerate(commonest)}
    members = [[places[keys[label]] for label in lists[cell]] if cell in lists else None for cell in column.spellings]
    check_printable(column.place, list(commonest.values()))
    return LabelLists(column, list(commonest.values()), members)


def has_lists(column: Distinct) -> bool:
    return any(_LIST.fullmatch(cell) and _literal(cell) is not None for cell in column.known)


def _listed(column: Distinct, cell: str, is_among_lists: bool) -> list[str] | None:
    """The labels of a list that JSON, Python, NumPy or R wrote. None for plain text, such as [unclear] among words."""
    if not _LIST.fullmatch(cell):
        if re.match(r"""[\[{]+\s*['"]""", cell):
            raise UnclearLabelsError(f"{column.place} holds a list without an end, {column.quote(cell)}. Mend it.")
        return None
    value = _literal(cell)
    if value is None and cell.startswith("[") and not re.search(r"""['"\[{]""", cell[1:]):
        return split_cell(cell[1:-1], ",") if is_among_lists or "," in cell else None
    labels = _labels_in(value)
    if labels is None:
        raise UnclearLabelsError(
            f"{column.place} holds {column.quote(cell)}, which is no list of labels. "
            'Write such as ["crack", "rust"], or give each concept a column.'
        )
    return labels


def _literal(cell: str) -> object:
    cell = re.sub(r"^c(?=\()", "", " ".join(cell.split())).replace("character(0)", "[]")  # as R writes lists
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        cell = _NUMPY_STRING.sub(r"\1", cell)
    if "," not in cell:  # NumPy prints no commas, and Python would join its strings into one
        cell = re.sub(_BETWEEN_STRINGS if re.search("['\"]", cell) else _BETWEEN_NUMBERS, ",", cell)
    try:
        return ast.literal_eval(cell)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return None


def _labels_in(value: object) -> list[str] | None:
    """A record, such as a choice or a box of Label Studio's, has its labels under one key."""
    if isinstance(value, str | int | float):
        return [" ".join(str(value).split())]
    if isinstance(value, dict):
        keys = [key for key in value if _LABEL_KEY.fullmatch(str(key))]
        return _labels_in(value[keys[0]]) if len(keys) == 1 else None
    if not isinstance(value, list | tuple | set):
        return None
    parts = [_labels_in(item) for item in value]
    return None if None in parts else [label for part in parts for label in part or () if label]


def _check_numbers(column: Distinct, lists: dict[str, list[str]]) -> None:
    """Whole numbers may stand for labels. Rows of 0 and 1, scores and boxes do not."""
    labels = list({label for labels in lists.values() for label in labels})
    parsed = parse_cells(labels)
    if not labels or not (parsed.holds & Holds.VALUE).all():
        return
    lengths = {len(labels) for labels in lists.values()}
    are_vectors = np.isin(parsed.numbers, (-1, 0, 1)).all() and len(lengths) == 1 and lengths != {1}
    if are_vectors or not all(label.isdecimal() for label in labels):
        raise UnclearLabelsError(
            f"{column.place} holds rows of numbers, such as {column.quote(max(lists, key=len))}, and no names. "
            "Give each concept a column of its own, or list the labels that are present."
        )


def _without_marks(column: Distinct, cell: str, labels: list[str]) -> list[str]:
    """Words such as "No Finding" are no label, and may only stand alone."""
    plain = [plain_name(label) for label in labels]
    if set(plain) <= set(_NO_LABEL):
        return []
    for label, name in zip(labels, plain, strict=True):
        if name in (*_NO_LABEL, *column.unknown_marks, "?", "n/a", "nan"):
            raise UnclearLabelsError(
                f"{column.place} holds {column.quote(cell)}, where {shlex.quote(label)} can be no label. "
                "Remove it, or write NA for the whole cell."
            )
    return labels
