"""A table as it was read, before anything is known of what its columns mean."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ..common.errors import ElementsError
from .cells import Holds, are_plain_letters, parse_cells
from .names import match_names, plain_name

_ROWS_MOVED_AT_ONCE = 1024


@dataclass(frozen=True)
class Cell:
    row: int
    text: str


@dataclass(frozen=True, eq=False)
class Column:
    heading: str
    position: int
    holds: Holds
    text: pa.ChunkedArray | None = None
    """The cells as written. Kept for columns of words, for those that may be ids, and for any that were asked for."""
    first_unread: Cell | None = None
    is_marked: np.ndarray | None = None
    """Where a column without text has a mark such as NA, which its numbers do not tell from a blank."""

    @property
    def name(self) -> str:
        """For messages."""
        return self.heading.strip() or f"column {self.position + 1}"

    @property
    def key_name(self) -> str:
        """The name that `RawTable.find` knows it by."""
        return self.heading.strip() or "index"

    @property
    def is_words(self) -> bool:
        return bool(self.holds & Holds.WORD) and not self.holds & Holds.VALUE

    def cells(self) -> list[str]:
        chunks = [] if self.text is None else self.text.chunks
        return [cell.strip() for chunk in chunks for cell in chunk.to_pylist()]

    def with_letters_as_words(self) -> "Column":
        """A column such as N and F, whose cells each looked like a truth, holds words."""
        if self.text is None or not self.holds & Holds.INITIAL or not are_plain_letters(self.text.unique().to_pylist()):
            return self
        first = next(Cell(row, cell) for row, cell in enumerate(self.cells()) if len(cell) == 1 and cell.isalpha())
        holds = self.holds & ~(Holds.TRUTH | Holds.INITIAL) | Holds.WORD
        return replace(self, holds=holds, first_unread=self.first_unread or first)


@dataclass(frozen=True)
class RawTable:
    source: str
    """The file's name, for messages."""
    columns: list[Column]
    numbers: np.ndarray
    """(rows, columns), with NaN where a cell holds no number. Columns that have text may be rounded here, so read it
    through `numbers_of` and `take_numbers`."""

    def __post_init__(self) -> None:
        if not len(self.numbers):
            raise ElementsError(f"{self.source} has no rows. It needs a header, and a row for each image.")
        headings = Counter(plain_name(column.heading) for column in self.columns)
        for heading, times in headings.items():
            if heading and times > 1:
                raise ElementsError(f"{self.source} has the column {heading} {times} times. Keep one.")

    def find(self, name: str) -> Column | None:
        """The column called `name`. A first column that has no heading is called `index`."""
        [position] = match_names([name], [column.heading for column in self.columns], self.source)
        if position is not None:
            return self.columns[position]
        if plain_name(name) == "index":
            unnamed = (column for column in self.columns if plain_name(column.heading) in ("", "__index_level_0__"))
            return next(unnamed, None)
        return None

    def numbers_of(self, column: Column) -> np.ndarray:
        """One column's numbers, as float64."""
        if column.text is None:
            return self.numbers[:, column.position].astype(np.float64)
        return np.concatenate([parse_cells(chunk).numbers for chunk in column.text.chunks])

    def take_numbers(self, columns: Sequence[Column], row_names: Sequence[str] | None = None) -> np.ndarray:
        """The numbers (rows, columns), with NaN in empty cells: float64, or float16 where that loses nothing.

        They are moved within the table's memory, so nothing may be read afterwards. `row_names` are for messages.
        """
        self._check_decimal_marks(columns)
        for column in columns:
            if cell := column.first_unread:
                row = row_names[cell.row] if row_names else f"row {cell.row + 1}"
                raise ElementsError(
                    f"{self.source}: {column.name} of {row} is {cell.text[:40]!r}, which is not a number. "
                    "Mend the cell, or remove the column."
                )
        numbers = self.numbers
        for column in columns:
            if column.text is not None:
                exact = self.numbers_of(column)
                if not np.array_equal(exact, numbers[:, column.position], equal_nan=True):
                    numbers = numbers.astype(np.float64, copy=False)
                    numbers[:, column.position] = exact
        positions = [column.position for column in columns]
        for start in range(0, len(numbers), _ROWS_MOVED_AT_ONCE):
            block = numbers[start : start + _ROWS_MOVED_AT_ONCE]
            block[:, : len(positions)] = block[:, positions]
        return numbers[:, : len(positions)]

    def _check_decimal_marks(self, columns: Sequence[Column]) -> None:
        holds = Holds(0)
        for column in columns:
            holds |= column.holds
        if holds & Holds.POINT and holds & (Holds.COMMA | Holds.GROUPED):
            raise ElementsError(
                f"{self.source} has both commas and points in its numbers. Save it with no thousands separator."
            )
        if holds & Holds.GROUPED and holds & Holds.PLAIN and not holds & Holds.COMMA:
            name = next(column.name for column in columns if column.holds & Holds.GROUPED)
            raise ElementsError(
                f"{self.source}: the commas in {name} may mark decimals or thousands. "
                "Save it with decimal points and no thousands separator."
            )
