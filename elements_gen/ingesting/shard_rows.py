"""The second pass: the prepared images and their labels, in the order of their splits."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from PIL import Image

from ..dataset.card_files import PREVIEW_DOMAINS
from ..dataset.columns import image_column, list_column
from ..dataset.decoding import open_stored
from ..dataset.digests import Digests, row_id, sized_hash
from ..dataset.ingested_manifest import IngestedManifest
from ..dataset.ingested_preview import SHEET_COLUMNS, caption, sheet_of_samples, spread_rows
from ..dataset.manifest import ShardRecord
from ..dataset.row_ids import Part
from ..dataset.shards import Shard, cut_split, write_rows
from .annotations import Annotations
from .originals import Originals
from .prepared import Prepared


@dataclass(frozen=True)
class ShardRows:
    rows: Annotations
    label_sets: dict[str, np.ndarray]
    originals: Originals
    prepared: Prepared
    parts: dict[Part, np.ndarray]
    """The rows of the table that each split holds."""
    side: int

    def shards(self) -> list[Shard]:
        return [
            shard for part, rows in self.parts.items() for shard in cut_split(*part, len(rows), self._row_bytes(part))
        ]

    def write(self, shard: Shard, folder: Path) -> ShardRecord:
        part = Part(shard.domain, shard.split)
        make_table, label_sets = partial(self._table, part), list(self._label_sets(part))
        return write_rows(shard, folder, make_table, self._row_bytes(part), self.rows.classes.names, label_sets)

    def _row_bytes(self, part: Part) -> int:
        return int(self.prepared.records["length"][self.parts[part]].max())

    def _label_sets(self, part: Part) -> dict[str, np.ndarray]:
        return self.label_sets if part.domain == "task" else {}

    def _table(self, part: Part, places: range) -> tuple[pa.Table, Digests]:
        chosen = self.parts[part][places.start : places.stop]
        hashes = [sized_hash(hashed, self.side) for hashed in self.prepared.records["hashed"][chosen].tolist()]
        labels = {"label": self.rows.classes.values[chosen].astype(np.int64)}
        labels["concepts"] = self.rows.concepts.values[chosen]
        labels |= {f"concepts_{name}": values[chosen] for name, values in self._label_sets(part).items()}

        columns = {"id": pa.array([row_id(*part, *row) for row in zip(places, hashes, strict=True)])}
        contents = list(map(self.prepared.content, chosen))
        if self.originals.activation_width:
            columns["activations"] = list_column(np.frombuffer(b"".join(contents), "<f4").reshape(len(chosen), -1))
        else:
            columns["image"] = image_column(contents)
        for name, values in labels.items():
            columns[name] = pa.array(values) if name == "label" else list_column(values)
        files = self.originals.files
        columns["file"] = pa.array([files[row] if files else None for row in chosen], pa.string())
        columns["source_row"] = pa.array(chosen, pa.int64())
        return pa.table(columns), Digests.of(places, {"image": hashes}, labels)

    def preview(self, manifest: IngestedManifest) -> Image.Image:
        """Samples from the first split of each domain."""
        samples = {}
        for domain, splits in list(manifest.splits.items())[:PREVIEW_DOMAINS]:
            rows = self.parts[Part(domain, next(iter(splits)))]
            samples[domain] = [
                (
                    open_stored(self.prepared.content(row)),
                    caption(manifest, self.rows.classes.values[row], self.rows.concepts.values[row]),
                )
                for row in rows[spread_rows(SHEET_COLUMNS, len(rows))]
            ]
        return sheet_of_samples(samples)
