"""The hashes that stand for rows: in their ids, and in a dataset's digests."""

from dataclasses import dataclass

import numpy as np
import xxhash

from .row_ids import RowId

_ID_HASH_BYTES = 4
IMAGE_COLUMNS = ("image", "mask", "counterfactual_image")


def pixel_hash(image: np.ndarray) -> bytes:
    return xxhash.xxh3_128_digest(np.ascontiguousarray(image).data)


def shaped_hash(image: np.ndarray) -> bytes:
    """As `pixel_hash`, for images whose shapes differ."""
    return xxhash.xxh3_128_digest(np.ascontiguousarray(image).data, seed=image.shape[0])


def sized_hash(hashed: bytes, image_size: int) -> bytes:
    """The hash of an ingested row. Backbones see other pixels at another `image_size`, so it covers that too."""
    return xxhash.xxh3_128_digest(hashed, seed=image_size)


def row_id(domain: str, split: str, index: int, hashed: bytes) -> str:
    return str(RowId(domain, split, index, hashed[:_ID_HASH_BYTES].hex()))


def has_pixels(identifier: str, image: np.ndarray) -> bool:
    """Whether `image` is the one that a row's id was made for."""
    parsed = RowId.parse(identifier)
    return parsed is not None and parsed.pixels == pixel_hash(image)[:_ID_HASH_BYTES].hex()


def is_label_column(name: str) -> bool:
    return name in ("label", "multilabel", "hidden_concepts", "counterfactual_concepts") or name.startswith("concepts")


@dataclass(frozen=True)
class Digests:
    """Sums of per-row hashes, each salted with the row's index, so that parts add up however they are cut."""

    pixels: int = 0
    content: int = 0
    """All images and labels."""

    def __add__(self, other: "Digests") -> "Digests":
        return Digests((self.pixels + other.pixels) % 2**128, (self.content + other.content) % 2**128)

    @classmethod
    def of(cls, rows: range, hashes: dict[str, list[bytes]], labels: dict[str, np.ndarray]) -> "Digests":
        """From the `pixel_hash`es of each image column, and the label columns."""
        parts = [np.frombuffer(b"".join(hashes[name]), dtype=np.uint8) for name in IMAGE_COLUMNS if name in hashes]
        parts += [labels[name].astype("<i2").view(np.uint8) for name in sorted(labels) if is_label_column(name)]
        records = np.concatenate([part.reshape(len(rows), -1) for part in parts], axis=1)
        row_hash = xxhash.xxh3_128_intdigest
        pixels = sum(row_hash(hashed, seed=index) for index, hashed in zip(rows, hashes["image"], strict=True))
        content = sum(row_hash(record.tobytes(), seed=index) for index, record in zip(rows, records, strict=True))
        return cls(pixels % 2**128, content % 2**128)
