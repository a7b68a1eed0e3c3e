"""The files of a dataset folder. No byte of a shard is used that the manifest does not vouch for."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..common.errors import ElementsError, suggestion
from ..common.workers import progress
from .added_labels import AddedLabels, added_label_sets
from .checked_file import CheckedFile, FileHashes
from .columns import image_mode, matrix
from .decoding import decode_images
from .digests import IMAGE_COLUMNS, Digests, is_label_column, pixel_hash
from .manifest import CARD, Split
from .manifest_file import read_manifest
from .row_dataset import RowDataset

_BATCH_BYTES = 16 << 20


class FolderFiles(RowDataset):
    """A dataset's manifest and shards, whatever their columns mean."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.manifest = read_manifest(self.path)
        self.name, self.digest = self.manifest.name, self.manifest.digest
        self.image_size = self.manifest.image_size
        self._hashes: dict[str, FileHashes] = {}

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return str(self.path)

    @property
    def domains(self) -> list[str]:
        """The names of the domains, `task` first."""
        return list(self.manifest.splits)

    @property
    def added_labels(self) -> dict[str, AddedLabels]:
        """The label sets under `labels/` that were made for these images."""
        return added_label_sets(self.path, self.manifest)

    def has(self, domain: str, split: str) -> bool:
        """Whether the dataset has that domain, and the domain that split."""
        return split in self.manifest.splits.get(domain, ())

    def split(self, domain: str, split: str) -> Split:
        """A split's number of rows, its digests and its files. Raises `ElementsError` if there is no such split."""
        if domain not in self.manifest.splits:
            raise ElementsError(f"{self.path} has no domain {domain}. {suggestion(domain, self.domains)}")
        if not self.has(domain, split):
            place = "the scenario's `splits`" if self.manifest.command == "generate" else "the table's column of splits"
            raise ElementsError(f"{self.path} has no {split} split in {domain}. Add one to {place}.")
        return self.manifest.splits[domain][split]

    def shards(self, domain: str, split: str) -> Iterator[pq.ParquetFile]:
        """A split's files, each checked against the manifest. One is closed when the next is asked for."""
        for name in self.split(domain, split).files:
            with self._open(name) as shard:
                yield shard

    @contextmanager
    def _open(self, name: str) -> Iterator[pq.ParquetFile]:
        """A shard. Read it with `use_threads=False`: Arrow's threads would only queue for the interpreter."""
        path, record = self.path / name, self.manifest.files[name]
        try:
            file = path.open("rb")
        except FileNotFoundError:
            raise self._bad_shard(name, "is missing") from None
        with file:
            hashes = self._hashes.get(name) or FileHashes.of(file)
            if hashes.size != record.bytes:
                problem = f"is truncated or damaged: it has {hashes.size:,} bytes, not {record.bytes:,}"
                raise self._bad_shard(name, problem)
            if hashes.sha256 != record.sha256:
                raise self._bad_shard(name, "is damaged: it does not match its checksum")
            self._hashes[name] = hashes
            complaint = f"{path} has changed since the dataset was opened. Open the folder again."
            with pq.ParquetFile(CheckedFile(file, hashes, complaint), pre_buffer=False) as shard:
                yield shard

    def _bad_shard(self, name: str, problem: str) -> ElementsError:
        self._check_manifest()
        return ElementsError(f"{self.path / name} {problem}. {self._run_again} to write it, or download it again.")

    @property
    def _run_again(self) -> str:
        return f"Run `elements {self.manifest.command}` again"

    def _check_manifest(self) -> None:
        if read_manifest(self.path).derived_seal() != self.manifest.derived_seal():
            raise ElementsError(f"{self.path} has changed since the dataset was opened. Open the folder again.")

    def table(self, domain: str, split: str, columns: list[str]) -> pa.Table:
        """The named `columns` of all of a split's rows, in order."""
        return pa.concat_tables([shard.read(columns, use_threads=False) for shard in self.shards(domain, split)])

    def schema(self, domain: str) -> pa.Schema:
        """The columns of a domain, which are the same in all its splits."""
        with self._open(self.manifest.first_shard(domain)) as shard:
            return shard.schema_arrow

    @property
    def _rows_to_decode_at_once(self) -> int:
        return max(1, _BATCH_BYTES // (3 * self.image_size**2))

    def verify(self, *, pixels: bool = False) -> None:
        """Check every file against the manifest. Raises `ElementsError` at the first that differs.

        Args:
            pixels: Also decode every image, and work the digests out anew.
        """
        self._check_manifest()
        self._hashes.clear()
        if not (self.path / CARD).is_file():
            raise ElementsError(f"{self.path / CARD} is missing. {self._run_again} to write it.")
        with progress("Verifying", sum(record.rows for record in self.manifest.files.values())) as bar:
            for part, split in self.manifest.parts.items():
                first_row = 0
                for path, shard in zip(split.files, self.shards(*part), strict=True):
                    record = self.manifest.files[path]
                    if pixels and self._digests(shard, first_row) != record.digests:
                        raise ElementsError(f"{self.path / path} holds other pixels or labels than the manifest says.")
                    first_row += record.rows
                    bar.update(record.rows)
        for labels in self.added_labels.values():
            labels.table()

    def _digests(self, shard: pq.ParquetFile, first_row: int) -> Digests:
        total = Digests()
        for batch in shard.iter_batches(self._rows_to_decode_at_once, use_threads=False):
            table = pa.Table.from_batches([batch])
            rows = range(first_row, first_row + len(batch))
            list_columns = [name for name in table.column_names if is_label_column(name) and name != "label"]
            labels = {"label": table["label"].to_numpy()} | {name: matrix(table[name]) for name in list_columns}
            total += Digests.of(rows, self._image_hashes(table), labels)
            first_row = rows.stop
        return total

    def _image_hashes(self, table: pa.Table) -> dict[str, list[bytes]]:
        return {
            name: list(map(pixel_hash, decode_images(table[name], image_mode(name))))
            for name in IMAGE_COLUMNS
            if name in table.column_names
        }

    def _batches(self, domain: str, split: str, column: str, rows: np.ndarray | None) -> Iterator[pa.ChunkedArray]:
        """A column in order, a little at a time: all of it, or its ascending `rows`. Other groups are not read."""
        wanted = np.arange(self.split(domain, split).rows) if rows is None else np.asarray(rows)
        end = 0
        for shard in self.shards(domain, split):
            for group in range(shard.num_row_groups):
                start, end = end, end + shard.metadata.row_group(group).num_rows
                chosen = wanted[np.searchsorted(wanted, start) : np.searchsorted(wanted, end)] - start
                if len(chosen):
                    cells = shard.read_row_group(group, [column], use_threads=False)[column]
                    for first in range(0, len(chosen), self._rows_to_decode_at_once):
                        yield cells.take(chosen[first : first + self._rows_to_decode_at_once])
