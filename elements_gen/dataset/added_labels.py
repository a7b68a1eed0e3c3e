"""Label sets added to a finished dataset, in `labels/<name>/`. They join by id and leave the digest alone."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from ..common.errors import ElementsError
from ..common.files import atomically, checksum, is_desktop_litter, write_text
from .columns import list_column, matrix
from .manifest import Manifest
from .row_ids import RowId

RECORD, TABLE = "about.json", "labels.parquet"


class LabelSetRecord(BaseModel):
    format: Literal[1] = 1
    concepts: list[str]
    pixel_digests: dict[str, str]
    """Of each split that the set reaches, as `<domain>/<split>`."""
    sha256: str
    source: dict[str, Any]
    """Who made the labels and how."""

    def text(self) -> str:
        return json.dumps(self.model_dump(), indent=1) + "\n"


@dataclass(frozen=True)
class AddedLabels:
    folder: Path
    record: LabelSetRecord

    def table(self) -> pa.Table:
        """`id`, `concepts`, and the raw `scores` behind them."""
        path = self.folder / TABLE
        content = path.read_bytes() if path.is_file() else b""
        if hashlib.sha256(content).hexdigest() != self.record.sha256:
            raise ElementsError(f"{path} is missing or does not match its checksum. Run `elements label` again.")
        return pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)

    def concepts(self, ids: list[str]) -> np.ndarray:
        """(n, K), with -1 in the rows that were not labelled."""
        return self._joined("concepts", ids, -1)

    def scores(self, ids: list[str]) -> np.ndarray:
        """(n, K), with NaN in the rows that were not labelled."""
        return self._joined("scores", ids, np.nan)

    def _joined(self, column: str, ids: list[str], gap: float) -> np.ndarray:
        table = self.table()
        place = {identifier: row for row, identifier in enumerate(table["id"].to_pylist())}
        padded = np.pad(matrix(table[column]), ((0, 1), (0, 0)), constant_values=gap)
        return padded[[place.get(identifier, -1) for identifier in ids]]


def _pixel_digests(manifest: Manifest) -> dict[str, str]:
    return {str(part): split.pixel_digest for part, split in manifest.parts.items()}


def _part_of(identifier: str) -> str:
    row_id = RowId.parse(identifier)
    if row_id is None:
        raise ElementsError(f"{identifier} is not the id of a row. Take the ids from the dataset's `id` column.")
    return str(row_id.part)


def added_label_sets(dataset: Path, manifest: Manifest) -> dict[str, AddedLabels]:
    """Sets left from other images stay on disk, since they cost hours, but are not offered."""
    sets = {}
    for path in sorted(dataset.glob(f"labels/*/{RECORD}")):
        if is_desktop_litter(path.parent.name):
            continue
        try:
            record = LabelSetRecord.model_validate(json.loads(path.read_bytes()))
        except ValueError:
            raise ElementsError(f"{path} is damaged. Run `elements label` again, or remove its folder.") from None
        if record.concepts == manifest.concepts and record.pixel_digests.items() <= _pixel_digests(manifest).items():
            sets[path.parent.name] = AddedLabels(path.parent, record)
    return {name: labels for name, labels in sets.items() if name not in manifest.error_rates}


def write_added_labels(
    folder: Path, manifest: Manifest, ids: list[str], concepts: np.ndarray, scores: np.ndarray, source: dict[str, Any]
) -> None:
    """Write or replace the label set in `folder`: the labels (n, K) of the rows `ids`, and their raw scores."""
    parts = sorted({_part_of(identifier) for identifier in ids})
    columns = {"concepts": list_column(concepts.astype(np.int8)), "scores": list_column(scores.astype(np.float32))}
    (folder / RECORD).unlink(missing_ok=True)
    with atomically(folder / TABLE) as partial:
        pq.write_table(pa.table({"id": ids} | columns), partial)
    digests = _pixel_digests(manifest)
    record = LabelSetRecord(
        concepts=manifest.concepts,
        pixel_digests={part: digests[part] for part in parts},
        sha256=checksum(folder / TABLE),
        source=source,
    )
    write_text(folder / RECORD, record.text())
