"""Whether a sign parts several labels in a cell, or merely stands within a word."""

import re
import shlex

from ..common.errors import ElementsError
from .distinct import Distinct
from .names import plain_name

BAR = "|"
_LIST_SIGNS = (";", "\n", "\t", ",", "；", "，", "、")
_JOINING_SIGNS = ("/", "+", "&", " and ")
"""One pair that is joined so, such as black/white, may well be a word."""
_WORD_SIGNS = (":", "#", "\\", " ", "-", "_")
"""These stand within so many words that they part labels only if the user says so."""


class UnclearLabelsError(ElementsError):
    """A column may hold several labels in a cell, but cannot be read so without a guess."""


def split_cell(cell: str, sign: str) -> list[str]:
    """A sign within brackets parts nothing."""
    parts = re.split(rf"{re.escape(sign)}(?![^()]*\))", cell) if "(" in cell else cell.split(sign)
    return [" ".join(part.split()) for part in parts if part.strip()]


def find_separator(column: Distinct, cells: list[str]) -> str | None:
    """The sign that parts the labels in `cells`, which are some of the column's. None if each is one word."""
    for sign in (BAR, *_LIST_SIGNS, *_JOINING_SIGNS, *_WORD_SIGNS):
        if any(sign in cell for cell in cells) and _parts_labels(column, cells, sign):
            _refuse_second_sign(column, cells, sign)
            return sign
    return None


def _parts_labels(column: Distinct, cells: list[str], sign: str) -> bool:
    """Labels show themselves by standing alone too, or both first and later. "Smith" and "J." do neither."""
    parts = {cell: tuple(map(plain_name, split_cell(cell, sign))) for cell in cells}
    compounds = {labels for labels in parts.values() if len(labels) > 1}
    if not compounds or sign == BAR:
        return sign == BAR
    alone = {labels[0] for labels in parts.values() if len(labels) == 1}
    first, later = {labels[0] for labels in compounds}, {label for labels in compounds for label in labels[1:]}
    joined = first | later
    are_labels = 2 * len(joined & alone | first & later) > len(joined)
    are_shared = bool(joined & alone) or len(joined) < sum(map(len, compounds))
    if not (are_labels if sign in _WORD_SIGNS else are_shared or sign == ";"):
        return False
    are_words = all(re.search(r"[^\W\d]", label) for label in joined)
    if sign == "-" and not are_words:  # ranges, such as 0-10 and 10-20
        return False
    if are_labels and are_words and (sign in _LIST_SIGNS or (sign in _JOINING_SIGNS and len(compounds) > 1)):
        return True
    example = next(cell for cell in cells if len(parts[cell]) > 1)
    raise UnclearLabelsError(
        f"{column.place} holds {column.quote(example)}, which may be one word or several labels. "
        f"If several, pass {_option(column, sign)}; if one, {_option(column, 'none')}."
    )


def _refuse_second_sign(column: Distinct, cells: list[str], sign: str) -> None:
    cell_of = {plain_name(label): cell for cell in cells for label in split_cell(cell, sign)}
    for other in (*_LIST_SIGNS, *_JOINING_SIGNS):
        for label, cell in cell_of.items():
            parts = split_cell(label, other) if other in label else []
            if len(parts) > 1 and any(part in cell_of for part in parts):
                raise UnclearLabelsError(
                    f"{column.place} parts its labels by {sign!r}, but may do so by {other!r} in {column.quote(cell)}. "
                    f"Use one sign throughout, or pass {_option(column, sign)} if that is the only one."
                )


def _option(column: Distinct, sign: str) -> str:
    return f"--separator {shlex.quote(f'{column.heading}={sign}')}"
