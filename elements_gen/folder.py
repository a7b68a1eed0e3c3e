"""Reading a dataset folder. Parquet is read directly, and no shard is used before its checksum has matched."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from .added_labels import AddedLabels, added_label_sets
from .columns import matrix, read_scenes
from .errors import ElementsError, suggestion
from .files import checksum
from .manifest import CARD, Split, read_manifest
from .rendering import RENDERER_VERSION, Painting
from .rows import IMAGE_COLUMNS, Digests, has_pixels, is_label_column, pixel_hash
from .scenes import Scenes
from .workers import progress

_BATCH_BYTES = 16 << 20


def _decode(column: pa.Array | pa.ChunkedArray, mode: str = "RGB") -> np.ndarray:
    files = (column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column).field("bytes").to_pylist()
    return np.stack([np.asarray(Image.open(io.BytesIO(file), formats=["PNG"]).convert(mode)) for file in files])


class Dataset:
    """A complete dataset folder."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.manifest = read_manifest(self.path)
        self.vocabulary = self.manifest.vocabulary
        self.image_size: int = self.manifest.scenario["image_size"]
        self.digest = self.manifest.digest
        self._checked: set[str] = set()

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"Dataset({str(self.path)!r})"

    @property
    def domains(self) -> list[str]:
        return list(self.manifest.splits)

    @property
    def added_labels(self) -> dict[str, AddedLabels]:
        """The label sets under `labels/` that were made for these images."""
        return added_label_sets(self.path, self.manifest)

    @property
    def label_sets(self) -> list[str]:
        return [*self.manifest.error_rates, *self.added_labels]

    def has(self, domain: str, split: str) -> bool:
        return split in self.manifest.splits.get(domain, ())

    def split(self, domain: str, split: str) -> Split:
        if domain not in self.manifest.splits:
            raise ElementsError(f"{self.path} has no domain {domain}. {suggestion(domain, self.domains)}")
        if not self.has(domain, split):
            raise ElementsError(f"{self.path} has no {split} split in {domain}. Add one to the scenario's `splits`.")
        return self.manifest.splits[domain][split]

    def shards(self, domain: str, split: str) -> Iterator[pq.ParquetFile]:
        for name in self.split(domain, split).files:
            self._check(name)
            with pq.ParquetFile(self.path / name) as file:
                yield file

    def _check(self, name: str) -> None:
        path, receipt = self.path / name, self.manifest.files[name]
        if name in self._checked:
            return
        if not path.is_file():
            problem = "is missing"
        elif path.stat().st_size != receipt.bytes:
            problem = f"is truncated or damaged: it has {path.stat().st_size:,} bytes, not {receipt.bytes:,}"
        elif checksum(path) != receipt.sha256:
            problem = "is damaged: it does not match its checksum"
        else:
            self._checked.add(name)
            return
        raise ElementsError(f"{path} {problem}. Run `elements generate` again to redraw it, or download it again.")

    def table(self, domain: str, split: str, columns: list[str]) -> pa.Table:
        return pa.concat_tables(shard.read(columns) for shard in self.shards(domain, split))

    def concepts(self, domain: str, split: str, labels: str | None = None) -> np.ndarray:
        """Concept labels (n, K), true or of a label set; -1 in rows that an added set does not cover."""
        if labels is not None and labels not in self.label_sets:
            raise ElementsError(f"{self.path} has no label set {labels}. {suggestion(labels, self.label_sets)}")
        if labels is not None and labels not in self.manifest.error_rates:
            return self.added_labels[labels].concepts(self.table(domain, split, ["id"])["id"].to_pylist())
        if labels is not None and domain != "task":
            raise ElementsError(f"The label set {labels} belongs to the task domain, not to {domain}.")
        column = "concepts" if labels is None else f"concepts_{labels}"
        return matrix(self.table(domain, split, [column])[column])

    def can_redraw(self, domain: str) -> bool:
        settings = self.manifest.settings(domain)
        looks = [settings, *(tie["look"] for tie in settings["ties"])]
        photos = any(look.get("background", {}).get("photos") for look in looks)
        return self.manifest.renderer_version == RENDERER_VERSION and not photos

    def scenes(self, domain: str, split: str) -> Scenes:
        return read_scenes(self.table(domain, split, ["objects", "scene"]), self.vocabulary, self.image_size)

    def images(
        self, domain: str, split: str, rows: np.ndarray | None = None, *, redraw: bool = True
    ) -> Iterator[np.ndarray]:
        """Batches (n, side, side, 3) of the split's images in order, or of its ascending `rows`.

        They are drawn again where that gives the same pixels, which is far quicker than decoding PNG. Either way
        each is checked against the hash in its id.
        """
        redraw, first = redraw and self.can_redraw(domain), 0
        columns = ["id", "objects", "scene"] if redraw else ["id", "image"]
        for shard in self.shards(domain, split):
            for batch in shard.iter_batches(
                1000 if redraw else max(1, _BATCH_BYTES // (3 * self.image_size**2)), columns=columns
            ):
                table, start, first = pa.Table.from_batches([batch]), first, first + len(batch)
                if rows is not None:
                    table = table.take(rows[(rows >= start) & (rows < first)] - start)
                if len(table):
                    yield from self._checked_images(table, redraw)

    def _checked_images(self, table: pa.Table, redraw: bool) -> Iterator[np.ndarray]:
        ids = iter(table["id"].to_pylist())
        if redraw:
            painting = Painting(read_scenes(table, self.vocabulary, self.image_size))
            batches = map(painting.pixels, painting.slices())
        else:
            batches = map(_decode, [table["image"]])
        for images in batches:
            for image, identifier in zip(images, ids, strict=False):
                if not has_pixels(identifier, image):
                    raise ElementsError(
                        f"{self.path}: the pixels of {identifier} do not match its id. Generate it again."
                    )
            yield images

    def verify(self, *, pixels: bool = False) -> None:
        """Check every file against the manifest. With `pixels`, decode every image and work the digests out anew."""
        if not (self.path / CARD).is_file():
            raise ElementsError(f"{self.path / CARD} is missing. Run `elements generate` again to write it.")
        with progress("Verifying", sum(receipt.rows for receipt in self.manifest.files.values())) as bar:
            for domain, splits in self.manifest.splits.items():
                for name, split in splits.items():
                    first = 0
                    for path, shard in zip(split.files, self.shards(domain, name), strict=True):
                        if pixels and self._digests(shard, first) != self.manifest.files[path].digests:
                            raise ElementsError(
                                f"{self.path / path} holds other pixels or labels than the manifest says."
                            )
                        first += self.manifest.files[path].rows
                        bar.update(self.manifest.files[path].rows)
        for labels in self.added_labels.values():
            labels.table()

    def _digests(self, shard: pq.ParquetFile, first: int) -> Digests:
        total = Digests()
        for batch in shard.iter_batches(max(1, _BATCH_BYTES // (3 * self.image_size**2))):
            table, rows = pa.Table.from_batches([batch]), range(first, first + len(batch))
            hashes = {
                name: list(map(pixel_hash, _decode(table[name], "L" if name == "mask" else "RGB")))
                for name in IMAGE_COLUMNS
                if name in table.column_names
            }
            lists = [name for name in table.column_names if is_label_column(name) and name != "label"]
            labels = {"label": table["label"].to_numpy()} | {name: matrix(table[name]) for name in lists}
            total, first = total + Digests.of(rows, hashes, labels), rows.stop
        return total
