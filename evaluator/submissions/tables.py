"""A table of numbers by id and column: scores, or labels."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from elements_gen import ElementsError, RowDataset
from elements_gen.common.errors import suggestion
from elements_gen.common.files import atomically
from elements_gen.tables.names import PREDICTED, check_concept_names, loose_name, match_names, plain_name

from ..metrics.undefined import Undefined
from .schema import SCORES
from .scorer import ClassPredictions, Images, Outputs, Scorer
from .table_rows import RowIndex

_BLOCK_ROWS = 1024


@dataclass(frozen=True)
class Table(Scorer):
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
                image = self.ids[start + row] if self.ids else f"row {start + row + 1}"
                raise ElementsError(
                    f"{self.source}: {self.columns[column]} of {image} is {block[row, column]:g}. Labels are 0 and 1, "
                    f"or else -1 and 1 throughout; leave the cell empty where one is unknown. {other_mend}".strip()
                )
        return self

    @property
    def concepts(self) -> list[str]:
        return self.columns

    @cached_property
    def index(self) -> RowIndex:
        return RowIndex(self.source, self.ids or [])

    def require_numbers_for(self, concepts: list[str]) -> None:
        """Refuse a table in which one of `concepts` is only a column of words, or of row numbers."""
        needed = set(map(loose_name, concepts)) - set(map(loose_name, [*self.columns, self.id_heading]))
        for names, content in ((self.remarks, "words"), (self.key_columns, "row numbers or names")):
            for name in names:
                if loose_name(name) in needed:
                    raise ElementsError(
                        f"{self.source}: the column {name} holds {content}. Give a number for each image."
                    )

    def check(self, data: RowDataset, aliases: Mapping[str, str]) -> list[str]:
        self.require_numbers_for([*data.label_space.concepts, *aliases])
        for ids in self.index.splits_reached(data):
            self.index.require_whole(ids)
        return self.notes

    def outputs(self, images: Images) -> Outputs:
        if images.ids is None:
            raise Undefined("A table of scores cannot be run on new images. Submit a projection, or use Python.")
        rows = self.index.rows_of(images.ids)
        if (rows < 0).any():
            raise Undefined(f"The submission has no scores for {images.name}.")
        scores = torch.tensor(self.values[rows], dtype=torch.float64)  # so that scores which differ do not tie
        return Outputs(scores, self._classes(rows))

    def _classes(self, rows: np.ndarray) -> ClassPredictions | None:
        if not self.predicted:
            return None
        numbers = {name: number for number, name in enumerate(dict.fromkeys(self.predicted))}
        indices = torch.tensor([numbers[self.predicted[row]] for row in rows])
        is_numbered = all(re.fullmatch(r"[\d.,]+", name) for name in numbers)
        return ClassPredictions(indices, list(numbers), is_numbered)

    def renamed(self, concepts: list[str]) -> "Table":
        return replace(self, columns=concepts)

    def fingerprint(self) -> bytes:
        """In whichever order its rows and columns stand."""
        return self.values[np.argsort(self.ids or [])][:, np.argsort(self.columns)].tobytes()

    def write(self, folder: Path) -> dict[str, Any]:
        self.write_parquet(folder / SCORES)
        return {"scores": SCORES}

    def write_parquet(self, path: Path) -> None:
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
