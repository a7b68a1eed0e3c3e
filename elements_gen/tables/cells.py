"""What the text of a cell means."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntFlag

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_TRUE = ["true", "t", "yes", "y"]
_FALSE = ["false", "f", "no", "n"]
_INITIALS = ["t", "f", "y", "n"]
_EMPTY = ["", "na", "n/a", "#n/a", "<na>", "?", "null", "nan", "-nan"]
_NUMBER = r"^-?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_GROUPED = r"^[-+−]?[1-9]\d{0,2},\d{3}$"
_GARBLED = r"^(\PL*\pN\PL*(e[-+]\d+\PL*)?|(tensor|array|np\.\w+)\(.*)$"
_SIGNS_OF_A_NAME = (r"^[!-'*-~]{10,}$", r"[a-df-z]")
"""Longer than "-infinity", without spaces or brackets, and with a letter that is no exponent's."""


class Holds(IntFlag):
    """What a cell holds, or any cell of a column. An empty cell holds none of these."""

    PLAIN = 1
    """A number without a comma."""
    POINT = 2
    COMMA = 4
    """A number with a decimal comma."""
    GROUPED = 8
    """A number such as 1,234, whose comma may be a decimal mark or a thousands separator."""
    TRUTH = 16
    """Yes, no, true, false or their initials."""
    WORD = 32
    GARBLED = 64
    """Digits that do not read as a number, such as (0.5) or tensor(0.5)."""
    INITIAL = 128
    """A truth that is one letter, and so may stand for another word."""

    NUMERAL = PLAIN | COMMA | GROUPED
    VALUE = NUMERAL | TRUTH
    UNREAD = WORD | GARBLED


@dataclass(frozen=True)
class Parsed:
    numbers: np.ndarray
    """float64, with NaN where a cell holds no number."""
    holds: np.ndarray
    """The `Holds` of each cell, as uint8."""


def parse_plain(cells: pa.Array) -> Parsed | None:
    """The quick way, for cells that all hold a number with at most a decimal point. None if any does not."""
    try:
        numbers = _numpy(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    holds = _marked(~np.isnan(numbers), Holds.PLAIN) | _marked(_numpy(pc.match_substring(cells, ".")), Holds.POINT)
    return Parsed(numbers, holds)


def parse_cells(cells: pa.Array | Sequence[str]) -> Parsed:
    """Read numbers as people write them, truth words and the usual marks of an empty cell."""
    if not isinstance(cells, pa.Array):
        cells = pa.array(cells, pa.string())
    if _are_names(cells):
        return Parsed(np.full(len(cells), np.nan), np.full(len(cells), Holds.WORD, np.uint8))
    encoded = cells.dictionary_encode()
    distinct = _parse_distinct(encoded.dictionary)
    places = _numpy(encoded.indices)
    return Parsed(distinct.numbers[places], distinct.holds[places])


def are_plain_letters(cells: Iterable[str]) -> bool:
    """Whether a column's initials are no truths. Those come as Y and N, or as T and F: N and F are near and far."""
    letters = {cell.strip().lower() for cell in cells} & set(_INITIALS)
    return not (letters <= {"y", "n"} or letters <= {"t", "f"} or letters == set(_INITIALS))


def _are_names(cells: pa.Array) -> bool:
    """Whether every cell is plainly a word, as ids and file names are. That spares them a dozen tests."""
    return all(_matches(cells, pattern).all() for pattern in _SIGNS_OF_A_NAME)


def _parse_distinct(cells: pa.Array) -> Parsed:
    text = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
    standard = pc.replace_substring(text, ",", ".")
    standard = pc.replace_substring(standard, "−", "-")
    standard = pc.replace_substring_regex(standard, r"^\+", "")
    standard = pc.replace_substring_regex(standard, r"\pZ*%$", "e-2")

    is_number = _matches(standard, _NUMBER)
    is_true, is_false, is_empty = (_numpy(pc.is_in(text, pa.array(words))) for words in (_TRUE, _FALSE, _EMPTY))
    numbers = np.full(len(cells), np.nan)
    numbers[is_number] = _numpy(standard.filter(is_number).cast(pa.float64()))
    numbers[is_true] = 1
    numbers[is_false] = 0

    is_unread = np.isnan(numbers) & ~is_empty
    is_garbled = is_unread & _matches(text, _GARBLED)
    is_word = is_unread & ~is_garbled
    has_comma = _numpy(pc.match_substring(text, ",")) & ~is_word
    has_point = _numpy(pc.match_substring(text, ".")) & ~is_word
    is_grouped = _matches(text, _GROUPED)
    holds = _marked(is_number & ~has_comma, Holds.PLAIN)
    holds |= _marked(has_point, Holds.POINT)
    holds |= _marked(has_comma & ~is_grouped, Holds.COMMA)
    holds |= _marked(is_grouped, Holds.GROUPED)
    holds |= _marked(is_true | is_false, Holds.TRUTH)
    holds |= _marked(_numpy(pc.is_in(text, pa.array(_INITIALS))), Holds.INITIAL)
    holds |= _marked(is_word, Holds.WORD)
    holds |= _marked(is_garbled, Holds.GARBLED)
    return Parsed(numbers, holds)


def _numpy(values: pa.Array) -> np.ndarray:
    return values.to_numpy(zero_copy_only=False)


def _matches(text: pa.Array, pattern: str) -> np.ndarray:
    return _numpy(pc.match_substring_regex(text, pattern))


def _marked(where: np.ndarray, holds: Holds) -> np.ndarray:
    return where * np.uint8(holds)
