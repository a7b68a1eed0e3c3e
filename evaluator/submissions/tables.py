"""A table of numbers by id and column: scores, or labels."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from elements_gen import ElementsError, atomically, suggestion

from .schema import plain_name

PREDICTED = "predicted_class"


@dataclass(frozen=True)
class Table:
    source: str
    """The file's name, for messages."""
    ids: list[str] | None
    columns: list[str]
    values: np.ndarray
    """(n, columns) float64, NaN in empty cells."""
    predicted: list[str] | None = None
    row_numbers: list[str] | None = None
    """A data frame's index, if one was saved."""
    remarks: tuple[str, ...] = ()
    """The columns that hold words and no number, which are passed over."""

    def __post_init__(self) -> None:
        for kind, names in (("column", list(map(plain_name, self.columns))), ("id", self.ids or [])):
            if len(set(names)) < len(names):
                [(name, times)] = Counter(names).most_common(1)
                raise ElementsError(f"{self.source} has the {kind} {name} {times} times. Keep one.")

    def place(self, row: int, column: int) -> str:
        return f"{self.columns[column]} of {self.ids[row] if self.ids else f'row {row + 1}'}"

    def column(self, name: str) -> int:
        names = list(map(plain_name, self.columns))
        if plain_name(name) not in names:
            raise ElementsError(f"{self.source} has no column {name}. {suggestion(name, names[:50])}")
        return names.index(plain_name(name))

    @property
    def notes(self) -> list[str]:
        return [f"Passed over in {Path(self.source).name} for holding no number: {', '.join(self.remarks)}."] * bool(
            self.remarks
        )

    def as_labels(self) -> "Table":
        """Checked to hold 0, 1 and empty cells alone."""
        if len(bad := np.argwhere(~np.isnan(self.values) & (self.values != 0) & (self.values != 1))):
            raise ElementsError(
                f"{self.source}: {self.place(*bad[0])} is {self.values[tuple(bad[0])]:g}. "
                "A label is 0 or 1; leave the cell empty where it is unknown."
            )
        return self

    def with_columns_swapped(self, one: str, other: str) -> "Table":
        order = list(range(len(self.columns)))
        order[self.column(one)], order[self.column(other)] = self.column(other), self.column(one)
        return replace(self, values=self.values[:, order])

    def write(self, path: Path) -> None:
        columns = {"id": self.ids} | dict(zip(self.columns, self.values.T, strict=True))
        with atomically(path) as partial:
            pq.write_table(pa.table(columns | ({PREDICTED: self.predicted} if self.predicted else {})), partial)
