"""The images or activations of a dataset folder that `ingest` wrote."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import xxhash
from PIL import Image

from ..common.errors import ElementsError
from ..labels.class_rules import NearestRow
from .columns import matrix
from .decoding import decode_squashed, image_files, open_stored
from .digests import pixel_hash, shaped_hash, sized_hash
from .ingested_manifest import IngestedManifest
from .ingested_preview import caption, spread_rows
from .reader import Dataset
from .row_dataset import LabelSpace


class IngestedDataset(Dataset):
    """What `Dataset` gives for a folder that `ingest` wrote. `vocabulary` is another name for its `label_space`.

    Args:
        path: The folder that holds `manifest.json`.
    """

    manifest: IngestedManifest

    def __init__(self, path: str | Path) -> None:
        super().__init__(path)
        manifest = self.manifest
        columns = {concept: column for column, concept in enumerate(manifest.concepts)}
        groups = [[columns[concept] for concept in group] for group in manifest.groups.values()]
        rule = None
        if manifest.class_concepts:
            rule = NearestRow(np.array([list(row) for row in manifest.class_concepts]) == "1")
        self.label_space = LabelSpace(manifest.concepts, manifest.classes, groups, rule, manifest.phrases)
        self.vocabulary = self.label_space

    @property
    def has_images(self) -> bool:
        return self.manifest.has_images

    def has_classes(self, domain: str) -> bool:
        return bool(self.manifest.classes)

    def scored_cells(self, domain: str, split: str) -> np.ndarray:
        return self.concepts(domain, split) >= 0

    def files(self, domain: str, split: str) -> list[str | None]:
        """Read the names of a split's original files, to join results with a table of one's own.

        Args:
            domain: `task`, or the name of an auxiliary domain.
            split: One of the domain's splits.

        Returns:
            Each row's path within the folder of images, or None if it came from memory.
        """
        return self.table(domain, split, ["file"])["file"].to_pylist()

    def images(self, domain: str, split: str, rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """Read a split's images in order, each squashed to a square of `image_size`. Nothing is cropped.

        Args:
            domain: `task`, or the name of an auxiliary domain.
            split: One of the domain's splits.
            rows: Ascending indices of the rows that are wanted; all by default.

        Returns:
            Batches (n, side, side, 3) of uint8.
        """
        return (decode_squashed(column, self.image_size) for column in self._image_batches(domain, split, rows))

    def pictures(self, domain: str, split: str, rows: np.ndarray | None = None) -> Iterator[Image.Image]:
        columns = self._image_batches(domain, split, rows)
        return (open_stored(file).convert("RGB") for column in columns for file in image_files(column))

    def _image_batches(self, domain: str, split: str, rows: np.ndarray | None) -> Iterator[pa.ChunkedArray]:
        if not self.has_images:
            raise ElementsError(f"{self.path} holds activations, and no images. Ingest the images for this.")
        return self._batches(domain, split, "image", rows)

    def stored_activations(self, domain: str, split: str) -> np.ndarray:
        if self.has_images:
            return super().stored_activations(domain, split)
        return np.concatenate([matrix(column) for column in self._batches(domain, split, "activations", None)])

    def samples(self, domain: str, count: int) -> list[tuple[Image.Image, str]]:
        if not self.has_images:
            return []
        split = next(iter(self.manifest.splits[domain]))
        rows = spread_rows(count, self.split(domain, split).rows)
        labels = zip(self.classes(domain, split)[rows], self.concepts(domain, split)[rows], strict=True)
        captions = [caption(self.manifest, label, concepts) for label, concepts in labels]
        return list(zip(self.pictures(domain, split, rows), captions, strict=True))

    def _image_hashes(self, table: pa.Table) -> dict[str, list[bytes]]:
        if self.has_images:
            hashes = map(_stored_hash, image_files(table["image"]))
        else:
            hashes = map(pixel_hash, matrix(table["activations"]))
        return {"image": [sized_hash(hashed, self.image_size) for hashed in hashes]}


def _stored_hash(file: bytes) -> bytes:
    """JPEG decoders differ in their pixels and PNG encoders in their bytes. Each goes by what does not vary."""
    image = open_stored(file)
    image.load()
    return xxhash.xxh3_128_digest(file) if image.format == "JPEG" else shaped_hash(np.asarray(image))
