"""Reading a dataset folder. Parquet is read directly, and no byte is used that the manifest does not vouch for."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from ..common.errors import ElementsError, suggestion
from ..common.fields import rgb
from ..common.workers import progress
from ..concepts.colors import is_dark
from ..labels.class_rules import NearestRow
from ..rendering.rendering import RENDERER_VERSION, Painting
from ..scenes.scenes import Scenes
from .added_labels import AddedLabels, added_label_sets
from .checked_file import CheckedFile, FileHashes
from .columns import matrix, read_scenes
from .manifest import CARD, Split, edited, read_manifest
from .row_dataset import LabelSpace, RowDataset
from .rows import IMAGE_COLUMNS, Digests, has_pixels, is_label_column, pixel_hash
from .unsealed import recipe_fits, rows_fit

_BATCH_BYTES = 16 << 20


def _decode(column: pa.Array | pa.ChunkedArray, mode: str = "RGB") -> np.ndarray:
    files = (column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column).field("bytes").to_pylist()
    return np.stack([np.asarray(Image.open(io.BytesIO(file), formats=["PNG"]).convert(mode)) for file in files])


class Dataset(RowDataset):
    """A complete dataset folder, as it was when it was opened.

    If the folder is regenerated meanwhile, a read gives the rows of the earlier manifest or raises `ElementsError`.

    Args:
        path: The folder that holds `manifest.json`.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.manifest = read_manifest(self.path)
        self.name = self.manifest.name
        self.vocabulary = self.manifest.vocabulary
        self.label_space = LabelSpace(
            self.vocabulary.concepts,
            self.vocabulary.classes,
            self.vocabulary.group_columns,
            NearestRow(self.vocabulary.carries),
        )
        self.image_size: int = self.manifest.scenario["image_size"]
        self.digest = self.manifest.digest
        self._hashes: dict[str, FileHashes] = {}
        if self.manifest.seal is None and not self._unsealed_scenario_fits():
            raise edited(self.path)

    def _unsealed_scenario_fits(self) -> bool:
        try:
            if not self.manifest.has_photos:
                return recipe_fits(self.manifest)
            for domain, splits in self.manifest.splits.items():
                with self._open(next(iter(splits.values())).files[0]) as shard:
                    if not rows_fit(self.manifest, domain, shard.read_row_group(0, use_threads=False)):
                        return False
        except ElementsError:
            raise
        except (KeyError, TypeError, ValueError, AttributeError):
            return False
        return True

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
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
            with self._open(name) as shard:
                yield shard

    @contextmanager
    def _open(self, name: str) -> Iterator[pq.ParquetFile]:
        """A shard. Read it with `use_threads=False`: Arrow's threads would only queue for the interpreter."""
        path, receipt = self.path / name, self.manifest.files[name]
        try:
            file = path.open("rb")
        except FileNotFoundError:
            raise self._bad_shard(name, "is missing") from None
        with file:
            hashes = self._hashes.get(name) or FileHashes.of(file)
            if hashes.size != receipt.bytes:
                problem = f"is truncated or damaged: it has {hashes.size:,} bytes, not {receipt.bytes:,}"
                raise self._bad_shard(name, problem)
            if hashes.sha256 != receipt.sha256:
                raise self._bad_shard(name, "is damaged: it does not match its checksum")
            self._hashes[name] = hashes
            complaint = f"{path} has changed since the dataset was opened. Open the folder again."
            with pq.ParquetFile(CheckedFile(file, hashes, complaint), pre_buffer=False) as shard:
                yield shard

    def _bad_shard(self, name: str, problem: str) -> ElementsError:
        self._check_manifest()
        return ElementsError(
            f"{self.path / name} {problem}. Run `elements generate` again to redraw it, or download it again."
        )

    def _check_manifest(self) -> None:
        if read_manifest(self.path).derived_seal() != self.manifest.derived_seal():
            raise ElementsError(f"{self.path} has changed since the dataset was opened. Open the folder again.")

    def table(self, domain: str, split: str, columns: list[str]) -> pa.Table:
        return pa.concat_tables([shard.read(columns, use_threads=False) for shard in self.shards(domain, split)])

    def schema(self, domain: str) -> pa.Schema:
        """The columns of `domain`, which are the same in all its splits."""
        with self._open(next(iter(self.manifest.splits[domain].values())).files[0]) as shard:
            return shard.schema_arrow

    def concepts(self, domain: str, split: str, labels: str | None = None) -> np.ndarray:
        """Concept labels (n, K), true or of a label set; -1 in rows that an added set does not cover."""
        if labels is not None and labels not in self.manifest.error_rates:
            added = self.added_labels.get(labels)
            if added is None:
                self._check_manifest()
                raise ElementsError(f"{self.path} has no label set {labels}. {suggestion(labels, self.label_sets)}")
            return added.concepts(self.ids(domain, split))
        if labels is not None and domain != "task":
            raise ElementsError(f"The label set {labels} belongs to the task domain, not to {domain}.")
        column = "concepts" if labels is None else f"concepts_{labels}"
        return matrix(self.table(domain, split, [column])[column])

    def label_scores(self, domain: str, split: str, labels: str) -> np.ndarray | None:
        added = self.added_labels.get(labels)
        return None if added is None else added.scores(self.ids(domain, split))

    def ids(self, domain: str, split: str) -> list[str]:
        return self.table(domain, split, ["id"])["id"].to_pylist()

    def classes(self, domain: str, split: str) -> np.ndarray:
        return self.table(domain, split, ["label"])["label"].to_numpy()

    def scored_cells(self, domain: str, split: str) -> np.ndarray:
        """In a probe domain, each row is an example of one concept alone."""
        if not self.manifest.settings(domain)["probe"]:
            return super().scored_cells(domain, split)
        probed = np.array(self.table(domain, split, ["probe"])["probe"].to_pylist())
        return probed[:, None] == np.array(self.vocabulary.concepts)

    def subgroups(self, domain: str, split: str) -> list[str]:
        """The kind of background, where the split has both light and dark ones."""
        colors = self.table(domain, split, ["scene"])["scene"].combine_chunks().field("background").to_pylist()
        dark = is_dark(np.array([rgb(color) for color in colors]))
        if dark.all() or not dark.any():
            return super().subgroups(domain, split)
        return np.where(dark, "on a dark ground", "on a light ground").tolist()

    def can_redraw(self, domain: str) -> bool:
        return self.manifest.renderer_version == RENDERER_VERSION and not self.manifest.stands_on_photos(domain)

    def share_scenes(self, first: str, second: str) -> bool:
        first_stream = self.manifest.settings(first)["scenes_of"] or first
        second_stream = self.manifest.settings(second)["scenes_of"] or second
        return first_stream == second_stream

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
        batch_rows = 1000 if redraw else max(1, _BATCH_BYTES // (3 * self.image_size**2))
        for shard in self.shards(domain, split):
            for batch in shard.iter_batches(batch_rows, columns=columns, use_threads=False):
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
        self._check_manifest()
        self._hashes.clear()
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
        for batch in shard.iter_batches(max(1, _BATCH_BYTES // (3 * self.image_size**2)), use_threads=False):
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
