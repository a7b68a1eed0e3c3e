"""A column as its distinct cells, so that each spelling is read once."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..common.errors import ElementsError
from .cells import Holds, Parsed, are_plain_letters, parse_cells
from .names import plain_name
from .raw_table import Column, RawTable


@dataclass(frozen=True)
class Distinct:
    source: str
    heading: str
    spellings: list[str]
    """A blank is the empty string, and so stands apart from marks such as NA."""
    places: np.ndarray
    """Each row's place in `spellings`."""
    unknown_marks: tuple[str, ...] = ()
    """Besides those that `parse_cells` knows."""

    @property
    def place(self) -> str:
        """For messages."""
        return f"{self.source}: {self.heading}"

    @cached_property
    def parsed(self) -> Parsed:
        """Letters such as N and F are words here, since the column shows that they are no truths."""
        parsed = parse_cells(pa.array(self.spellings, pa.string()))
        if not are_plain_letters(cell for cell in self.spellings if plain_name(cell) not in self.unknown_marks):
            return parsed
        is_letter = (parsed.holds & Holds.INITIAL) > 0
        holds = np.where(is_letter, np.uint8(Holds.WORD), parsed.holds)
        return Parsed(np.where(is_letter, np.nan, parsed.numbers), holds)

    @cached_property
    def is_known(self) -> np.ndarray:
        marks = parse_cells(pa.array(self.unknown_marks, pa.string()))
        is_mark = np.isin(self.parsed.numbers, marks.numbers[(marks.holds & Holds.INITIAL) == 0])
        is_mark |= [plain_name(cell) in self.unknown_marks for cell in self.spellings]
        return (self.parsed.holds > 0) & ~is_mark

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.places, minlength=len(self.spellings))

    @property
    def known(self) -> list[str]:
        return [cell for cell, is_known in zip(self.spellings, self.is_known, strict=True) if is_known]

    def respelt(self, spellings: dict[str, str]) -> "Distinct":
        return replace(self, spellings=[spellings.get(cell, cell) for cell in self.spellings])

    def quote(self, cell: str) -> str:
        """A cell and the first row that has it, for messages."""
        return f"{cell[:60]!r} in row {int((self.places == self.spellings.index(cell)).argmax()) + 1}"


def distinct_cells(raw: RawTable, column: Column) -> Distinct:
    if column.text is not None:
        encoded = pc.utf8_trim_whitespace(column.text).combine_chunks().dictionary_encode()
        return Distinct(raw.source, column.name, encoded.dictionary.to_pylist(), encoded.indices.to_numpy())
    if cell := column.first_unread:
        raise ElementsError(
            f"{raw.source}: {column.name} holds numbers or yes and no, but {cell.text[:40]!r} in row {cell.row + 1}. "
            "Mend the cell, or name the concepts with --concepts."
        )
    numbers, places = np.unique(raw.numbers_of(column), return_inverse=True)
    spellings = ["" if np.isnan(number) else str(number) for number in numbers.tolist()]
    if column.is_marked is not None:
        used, places = np.unique(np.where(column.is_marked, len(spellings), places), return_inverse=True)
        spellings = np.array([*spellings, "NA"])[used].tolist()
    return Distinct(raw.source, column.name, spellings, places)


def distinct_labels(raw: RawTable, column: Column, unknown: str | None = None) -> Distinct:
    """Among labels, the word "unknown" marks an unknown one, and so does `unknown`."""
    marks = ("unknown",) if unknown is None else ("unknown", plain_name(unknown))
    return replace(distinct_cells(raw, column), unknown_marks=marks)
