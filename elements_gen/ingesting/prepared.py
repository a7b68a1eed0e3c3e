"""The first pass: every original is read once, in the table's order, and kept on disk until the splits are known.

Images are kept in chunks that are named after their content. So a run goes on where it was cut off, even if some rows
or labels were mended meanwhile.
"""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from pathlib import Path
from typing import TypeVar

import numpy as np
import xxhash
from PIL import UnidentifiedImageError

from ..common.deep_images import Deep, PixelRange, common_range, require_contrast
from ..common.errors import ElementsError
from ..common.files import atomically
from ..common.images import UNREADABLE
from ..common.workers import progress
from ..dataset.ingested_manifest import INGEST_VERSION
from .annotations import listed
from .copies import SKETCH_LENGTH, pairs_of_copies
from .originals import Originals
from .splitting import linked
from .stored_images import store, whole_identity

T = TypeVar("T")

_CHUNK_ROWS = 64
_RECORD = np.dtype(
    [
        *[("start", "<i8"), ("length", "<i8"), ("hashed", "V16"), ("identity", "V16"), ("sides", "<i4", 2)],
        *[("sketch", "<f2", SKETCH_LENGTH), ("encoding", "<u4"), ("draft", "?"), ("deep", "?"), ("extent", "<f8", 4)],
    ]
)
"""Where a row is in its chunk, and then the fields of `Stored`. A `deep` row has only its `extent`, as yet."""


def _each(pool: Executor, work: Callable[[range], T], parts: list[range], description: str) -> Iterator[T]:
    with progress(description, sum(map(len, parts))) as bar:
        for part, result in zip(parts, pool.map(work, parts), strict=True):
            bar.update(len(part))
            yield result


def _hashes(pool: Executor, hash_row: Callable[[int], bytes], count: int, description: str) -> np.ndarray:
    parts = [range(count)[start : start + _CHUNK_ROWS] for start in range(0, count, _CHUNK_ROWS)]
    joined = b"".join(_each(pool, lambda rows: b"".join(map(hash_row, rows)), parts, description))
    return np.frombuffer(joined, "V16")


def fingerprints(originals: Originals, pool: Executor) -> np.ndarray:
    """A hash of each original, as 16 bytes."""
    return _hashes(pool, originals.fingerprint, originals.count, "Checking")


class Prepared:
    """The stored form of every row. `records` describes each, and `content` reads it."""

    def __init__(
        self,
        originals: Originals,
        hashes: np.ndarray,
        side: int,
        pixel_range: PixelRange | None,
        folder: Path,
        pool: Executor,
    ) -> None:
        self._originals, self._hashes, self._side, self._folder = originals, hashes, side, folder
        folder.mkdir(exist_ok=True)
        # A chunk starts where the content says, so that taking a row out changes only one chunk.
        is_start = hashes.view(np.uint8)[::16] % _CHUNK_ROWS == 0
        is_start[0] = True
        self._chunk_of_row = np.cumsum(is_start) - 1
        starts = np.flatnonzero(is_start).tolist()
        chunks = list(itertools.starmap(range, itertools.pairwise([*starts, len(hashes)])))
        self._paths: dict[int, Path] = {}
        self.records = np.zeros(len(hashes), _RECORD)
        self.pixel_range: PixelRange | None = None
        """If any image has more than 8 bits. Those are read twice, since the first reading finds it."""
        self._prepare_all(chunks, pool, "Reading")
        if (is_deep := self.records["deep"].copy()).any():
            extents = self.records["extent"][is_deep]
            self.pixel_range = require_contrast(
                extents, pixel_range or common_range(extents), 0.9, "Mend --pixel-range."
            )
            self._prepare_all([rows for rows in chunks if is_deep[rows.start : rows.stop].any()], pool, "Scaling")
        elif pixel_range:
            raise ElementsError("--pixel-range is for images of more than 8 bits, and there are none. Leave it out.")

    def _prepare_all(self, chunks: list[range], pool: Executor, description: str) -> None:
        self._paths |= {int(self._chunk_of_row[rows.start]): self._path(rows) for rows in chunks}
        failures = []
        for rows, (records, failed) in zip(chunks, _each(pool, self._prepare, chunks, description), strict=True):
            self.records[rows.start : rows.stop] = records
            failures += failed
        if failures:
            raise ElementsError(
                f"{len(failures):,} of {len(self._hashes):,} files cannot be read as images: {listed(failures)}. "
                "Replace them or remove their rows, and run it again: the others are kept."
            )

    def _path(self, rows: range) -> Path:
        name = xxhash.xxh3_128_hexdigest(
            self._hashes[rows.start : rows.stop].tobytes() + repr(self.pixel_range).encode()
        )
        return self._folder / f"{INGEST_VERSION}-{self._side}-{name}"

    def _prepare(self, rows: range) -> tuple[np.ndarray, list[str]]:
        """A chunk's records, and its files that cannot be read. The chunk's file ends in the records."""
        path, records, failures = self._path(rows), np.zeros(len(rows), _RECORD), []
        if (kept := _kept_records(path, len(rows))) is not None:
            return kept, []
        with atomically(path) as partial, partial.open("wb") as file:
            for place, row in enumerate(rows):
                original = self._originals.read(row)
                try:
                    stored = store(original, self._side, self.pixel_range)
                except UNREADABLE as error:
                    cause = "no known format" if isinstance(error, UnidentifiedImageError) else error
                    failures.append(f"{self._originals.name(row)} ({cause})")
                    continue
                if isinstance(stored, Deep):
                    records["deep"][place], records["extent"][place] = True, stored.extent()
                else:
                    records[place] = (file.tell(), len(stored.content), *stored[1:], False, 0)
                    file.write(stored.content)
            if not failures:
                file.write(records.tobytes() + xxhash.xxh3_64_digest(records.tobytes()))
        return records, failures

    def content(self, row: int) -> bytes:
        record = self.records[row]
        with self._paths[int(self._chunk_of_row[row])].open("rb", buffering=0) as file:
            file.seek(int(record["start"]))
            return file.read(int(record["length"]))

    def identities(self, pool: Executor) -> np.ndarray:
        """A number for each row, which is the same for identical images.

        A JPEG file that was decoded as a draft is decoded in full only if an image of another kind has its size.
        """
        identity, is_draft = self.records["identity"].copy(), self.records["draft"]
        sizes = self.records["sides"].astype(np.int64) @ [1 << 32, 1]
        rows = np.flatnonzero(is_draft & np.isin(sizes, sizes[~is_draft])).tolist()
        read = self._originals.read
        identity[rows] = _hashes(pool, lambda place: whole_identity(read(rows[place])), len(rows), "Comparing")
        return np.unique(identity, return_inverse=True)[1]

    def families(self, identities: np.ndarray) -> np.ndarray:
        """A number for each row, which is the same for identical images and for their resized or saved copies."""
        firsts = self.records[np.unique(identities, return_index=True)[1]]
        return linked(identities, pairs_of_copies(firsts["sketch"], firsts["encoding"]))


def _kept_records(path: Path, count: int) -> np.ndarray | None:
    """The records of a chunk that an earlier run finished, as its closing checksum shows."""
    if not path.exists():
        return None
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - count * _RECORD.itemsize - 8))
        ending = file.read()
    return np.frombuffer(ending[:-8], _RECORD) if xxhash.xxh3_64_digest(ending[:-8]) == ending[-8:] else None
