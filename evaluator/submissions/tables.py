"""A table of numbers by id and column: scores, or labels."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from elements_gen import ElementsError, atomically, loose_name, match_names, plain_name, suggestion

PREDICTED = "predicted_class"
_BLOCK_ROWS = 1024


@dataclass(frozen=True)
class Table:
    source: str
    """The file's name, for messages."""
    ids: list[str] | None
    columns: list[str]
    values: np.ndarray
    """(n, columns) floats, NaN in empty cells. They are narrower than float64 only where that loses nothing."""
    predicted: list[str] | None = None
    row_numbers: list[str] | None = None
    """A data frame's index, if one was saved in place of ids."""
    remarks: tuple[str, ...] = ()
    """The columns that hold words and no number, which are passed over."""
    key_columns: tuple[str, ...] = ()
    """The columns that tell the rows apart, and so are no concepts."""
    id_heading: str = "id"
    """The name of the column that holds the ids, or else the row numbers."""

    def __post_init__(self) -> None:
        for kind, names in (("column", list(map(plain_name, self.columns))), ("id", self.ids or [])):
            for name, following in itertools.pairwise(sorted(names)):
                if name == following:
                    raise ElementsError(f"{self.source} has the {kind} {name} {names.count(name)} times. Keep one.")

    def place(self, row: int, column: int) -> str:
        return f"{self.columns[column]} of {self.ids[row] if self.ids else f'row {row + 1}'}"

    def positions(self, names: Sequence[str]) -> list[int]:
        """The column of each of `names`, whatever its case and separators."""
        found = []
        for name, position in zip(names, match_names(names, self.columns, self.source), strict=True):
            if position is None:
                headings = [plain_name(heading) for heading in self.columns[:50]]
                raise ElementsError(f"{self.source} has no column {name}. {suggestion(name, headings)}")
            found.append(position)
        return found

    @property
    def notes(self) -> list[str]:
        if not self.remarks:
            return []
        return [f"Passed over in {Path(self.source).name} for holding no number: {', '.join(self.remarks)}."]

    def as_labels(self, other_mend: str = "") -> "Table":
        """The table with 0, 1 and NaN alone. Any other value is refused, with `other_mend` as further advice."""
        if is_plus_or_minus_one(self.values):
            return replace(self, values=np.maximum(self.values, 0))
        for start, block in _blocks(self.values):
            if len(wrong := np.argwhere(~np.isnan(block) & (block != 0) & (block != 1))):
                row, column = wrong[0]
                raise ElementsError(
                    f"{self.source}: {self.place(start + row, column)} is {block[row, column]:g}. Labels are 0 and 1, "
                    f"or else -1 and 1 throughout; leave the cell empty where one is unknown. {other_mend}".strip()
                )
        return self

    def with_columns_swapped(self, first: str, second: str) -> "Table":
        [first_position], [second_position] = self.positions([first]), self.positions([second])
        order = list(range(len(self.columns)))
        order[first_position], order[second_position] = second_position, first_position
        return replace(self, values=self.values[:, order])

    def write(self, path: Path) -> None:
        """Save as Parquet, which `read_table` reads back the same."""
        if self.ids is None:
            raise ElementsError(f"{self.source} cannot be saved without ids.")
        check_concept_names(self.source, self.columns)
        columns = {"id": pa.array(self.ids, pa.string())}
        for name, column in zip(self.columns, self.values.T, strict=True):
            columns[name] = pa.array(column.astype(np.float64))
        if self.predicted:
            columns[PREDICTED] = pa.array(self.predicted, pa.string())
        with atomically(path) as partial:
            pq.write_table(pa.table(columns), partial)


def _blocks(values: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Some rows at a time with the number of the first, so that a check takes little memory."""
    for start in range(0, len(values), _BLOCK_ROWS):
        yield start, values[start : start + _BLOCK_ROWS].astype(np.float64)


def is_plus_or_minus_one(labels: np.ndarray) -> bool:
    """Whether `labels` (n, K) write absence as -1. Beside a 0, a -1 could as well mean unknown."""
    has_minus_one = False
    for _, block in _blocks(labels):
        if not ((np.abs(block) == 1) | np.isnan(block)).all():
            return False
        has_minus_one |= bool((block == -1).any())
    return has_minus_one


def check_concept_names(source: str, names: Sequence[str]) -> None:
    """Refuse names that a table would read back as something other than a concept."""
    for name in names:
        if plain_name(name) in ("", "id") or loose_name(name) == loose_name(PREDICTED):
            raise ElementsError(f"{source}: a table cannot hold a concept called {name!r}. Rename it.")
