"""From a column of image files to pixels."""

import io
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
from PIL import Image

from ..common.workers import cores, executor

_MAX_THREADS = 8
_THREADED_FILE_BYTES = 6000
"""Pillow frees the interpreter only while it unpacks. On files smaller than this, threads mostly queue."""
_THREADED_SIDE = 96
"""It frees it while it resizes too, which from this side on is worth threads for a file of any size."""


def decode_images(column: pa.ChunkedArray, mode: str = "RGB") -> np.ndarray:
    """The column's PNG images, which have one size, as one array in Pillow's `mode`."""
    return _decode_all(image_files(column), partial(_decode, mode=mode), _THREADED_FILE_BYTES)


def decode_squashed(column: pa.ChunkedArray, side: int) -> np.ndarray:
    """The column's PNG and JPEG images of any shape, each resized to fill (side, side, 3)."""
    threaded_bytes = 0 if side >= _THREADED_SIDE else _THREADED_FILE_BYTES
    return _decode_all(image_files(column), partial(_squashed, side=side), threaded_bytes)


def image_files(column: pa.ChunkedArray) -> list[bytes]:
    return column.combine_chunks().field("bytes").to_pylist()


def open_stored(file: bytes) -> Image.Image:
    """An ingested image, which is decoded when its pixels are first used."""
    return Image.open(io.BytesIO(file), formats=["JPEG", "PNG"])


def _squashed(file: bytes, side: int) -> np.ndarray:
    return np.asarray(open_stored(file).resize((side, side), Image.Resampling.BICUBIC))


def _decode_all(files: list[bytes], decode: Callable[[bytes], np.ndarray], threaded_bytes: int) -> np.ndarray:
    first = decode(files[0])
    images = np.empty((len(files), *first.shape), dtype=first.dtype)
    images[0] = first

    def fill(rows: range) -> None:
        for row in rows:
            images[row] = decode(files[row])

    remaining = range(1, len(files))
    mean_bytes = sum(map(len, files)) / len(files)
    if mean_bytes < threaded_bytes:
        fill(remaining)
        return images
    threads = min(cores(), _MAX_THREADS)
    with executor(threads) as pool:
        jobs = [pool.submit(fill, remaining[thread::threads]) for thread in range(threads)]
        for job in jobs:
            job.result()
    return images


def _decode(file: bytes, mode: str) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(file), formats=["PNG"]).convert(mode))
