"""A column as its distinct values, however each was spelled."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..common.errors import ElementsError
from ..tables.cells import Holds, parse_cells
from ..tables.names import plain_name
from ..tables.raw_table import Column, RawTable

_EXACT_WHOLES = 2**53
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class Categories:
    heading: str
    names: list[str]
    """The values in their natural order, each in its commonest spelling."""
    codes: np.ndarray
    """Each row's place in `names`, or -1 where it is unknown."""
    numbers: list[float] | None
    """The number behind each name, if all are numbers or truth words."""
    has_numerals: bool

    def without(self, name: str) -> "Categories":
        """The same column with the rows of `name` unknown."""
        place = self.names.index(name)
        codes = np.where(self.codes == place, -1, self.codes - (self.codes > place))
        numbers = self.numbers and self.numbers[:place] + self.numbers[place + 1 :]
        return Categories(self.heading, self.names[:place] + self.names[place + 1 :], codes, numbers, self.has_numerals)


def read_categories(raw: RawTable, column: Column, unknown: str | None = None, *, is_label: bool = True) -> Categories:
    """Empty cells and the table reader's marks for them are unknown. In labels, so are "unknown" and `unknown`."""
    spellings, places = _distinct_cells(raw, column)
    parsed = parse_cells(pa.array(spellings, pa.string()))
    is_known = parsed.holds > 0
    if is_label:
        marks = ["unknown"] if unknown is None else ["unknown", plain_name(unknown)]
        is_known &= np.array([plain_name(spelling) not in marks for spelling in spellings])
        is_known &= ~np.isin(parsed.numbers, parse_cells(pa.array(marks)).numbers)
    is_numeric = bool((np.abs(parsed.numbers[is_known]) < _EXACT_WHOLES).all())

    keys = parsed.numbers.tolist() if is_numeric else [_natural_key(spelling) for spelling in spellings]
    commonest: dict[object, int] = {}
    counts = np.bincount(places, minlength=len(spellings))
    for place in sorted(np.flatnonzero(is_known).tolist(), key=lambda at: (keys[at], -counts[at], spellings[at])):
        commonest.setdefault(keys[place], place)
    code_of = {key: code for code, key in enumerate(commonest)}
    codes = np.array([code_of[key] if known else -1 for key, known in zip(keys, is_known, strict=True)])
    names = [" ".join(spellings[place].split()) for place in commonest.values()]
    if garbled := [name for name in names if _CONTROL.search(name)]:
        raise ElementsError(f"{raw.source}: {column.name} holds a control code, in {garbled[0][:40]!r}. Remove it.")
    if is_numeric:
        names = [re.sub(r"[.,]0*$", "", name) for name in names]
    numbers = [float(parsed.numbers[place]) for place in commonest.values()] if is_numeric else None
    has_numerals = bool((parsed.holds[is_known] & (Holds.NUMERAL | Holds.GARBLED)).any())
    return Categories(column.name, names, codes[places], numbers, has_numerals)


def _distinct_cells(raw: RawTable, column: Column) -> tuple[list[str], np.ndarray]:
    if column.text is not None:
        encoded = pc.utf8_trim_whitespace(column.text).combine_chunks().dictionary_encode()
        return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    if cell := column.first_unread:
        raise ElementsError(
            f"{raw.source}: {column.name} holds numbers, but {cell.text[:40]!r} in row {cell.row + 1}. "
            "Mend the cell, or name the concepts with --concepts."
        )
    numbers, places = np.unique(raw.numbers_of(column), return_inverse=True)
    return [str(number) for number in numbers.tolist()], places


def _natural_key(name: str) -> tuple[str, str]:
    """The same for "Red" and "red.". It sorts "size 9" before "size 10"."""
    plain = plain_name(unicodedata.normalize("NFKC", name)).removesuffix(".")
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), plain), plain
