"""From a column of PNG files to pixels."""

import io

import numpy as np
import pyarrow as pa
from PIL import Image

from ..common.workers import cores, executor

_MAX_THREADS = 8
_THREADED_FILE_BYTES = 6000
"""Pillow frees the interpreter only while it unpacks. On files smaller than this, threads mostly queue."""


def decode_images(column: pa.ChunkedArray, mode: str = "RGB") -> np.ndarray:
    """The column's images, which have one size, as one array in Pillow's `mode`."""
    files = column.combine_chunks().field("bytes").to_pylist()
    first = _decode(files[0], mode)
    images = np.empty((len(files), *first.shape), dtype=first.dtype)
    images[0] = first

    def fill(rows: range) -> None:
        for row in rows:
            images[row] = _decode(files[row], mode)

    remaining = range(1, len(files))
    mean_bytes = sum(map(len, files)) / len(files)
    if mean_bytes < _THREADED_FILE_BYTES:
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
