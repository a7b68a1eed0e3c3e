"""A column as its distinct values, however each was spelled."""

import re
from dataclasses import dataclass

import numpy as np

from ..tables.cells import Holds
from ..tables.distinct import Distinct
from ..tables.names import check_printable, natural_key

_EXACT_WHOLES = 2**53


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


def read_categories(column: Distinct) -> Categories:
    spellings, parsed, is_known, counts = column.spellings, column.parsed, column.is_known, column.counts
    is_numeric = bool((np.abs(parsed.numbers[is_known]) < _EXACT_WHOLES).all())

    keys = parsed.numbers.tolist() if is_numeric else [natural_key(spelling) for spelling in spellings]
    commonest: dict[object, int] = {}
    for place in sorted(np.flatnonzero(is_known).tolist(), key=lambda at: (keys[at], -counts[at], spellings[at])):
        commonest.setdefault(keys[place], place)
    code_of = {key: code for code, key in enumerate(commonest)}
    codes = np.array([code_of[key] if known else -1 for key, known in zip(keys, is_known, strict=True)])
    names = [" ".join(spellings[place].split()) for place in commonest.values()]
    check_printable(column.place, names)
    if is_numeric:
        names = [re.sub(r"[.,]0*$", "", name) for name in names]
    numbers = [float(parsed.numbers[place]) for place in commonest.values()] if is_numeric else None
    has_numerals = bool((parsed.holds[is_known] & (Holds.NUMERAL | Holds.GARBLED)).any())
    return Categories(column.heading, names, codes[column.places], numbers, has_numerals)
