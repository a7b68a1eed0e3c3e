"""PNG files from palette indices or RGB.

Pillow's encoder holds the GIL and spends half its time outside zlib, so the chunks are framed here.
"""

import struct
import zlib
from functools import cache

import numpy as np

from .rendering import Painting

_GREY, _RGB, _PALETTE = 0, 2, 3


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


@cache
def _frame(side: int, kind: int) -> tuple[bytes, bytes]:
    header = _chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, kind, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header, _chunk(b"IEND", b"")


def _file(side: int, kind: int, data: bytes, palette: bytes = b"") -> bytes:
    start, end = _frame(side, kind)
    return b"".join([start, palette, _chunk(b"IDAT", data), end])


def encode_planes(planes: np.ndarray, palettes: np.ndarray | None = None) -> list[bytes]:
    """Palette images from indices (n, side, side), or grey ones if there are no `palettes`."""
    count, side = planes.shape[:2]
    lines = np.zeros((count, side, side + 1), dtype=np.uint8)  # each line starts with its filter: none
    lines[:, :, 1:] = planes
    packed = [zlib.compress(image.data, 1) for image in lines]
    if palettes is None:
        return [_file(side, _GREY, data) for data in packed]
    return [
        _file(side, _PALETTE, data, _chunk(b"PLTE", palette.tobytes()))
        for data, palette in zip(packed, palettes, strict=True)
    ]


def encode_rgb(image: np.ndarray) -> bytes:
    side = len(image)
    flat = image.reshape(side, -1)
    lines = np.full((side, 1 + 3 * side), 2, dtype=np.uint8)  # filter 2: the difference from the line above
    lines[:, 1:] = flat
    lines[1:, 1:] -= flat[:-1]
    compressor = zlib.compressobj(1, strategy=zlib.Z_RLE)
    return _file(side, _RGB, compressor.compress(lines.data) + compressor.flush())


def encode(painting: Painting, part: slice, pixels: np.ndarray) -> list[bytes]:
    """The slice's `pixels` as PNG, with a palette wherever that is exact."""
    indexed = painting.indexed[part]
    if indexed.all():
        return encode_planes(painting.indices(part), painting.palettes[part])
    palette_files = iter(encode_planes(painting.indices(part)[indexed], painting.palettes[part][indexed]))
    return [
        next(palette_files) if has_palette else encode_rgb(image)
        for has_palette, image in zip(indexed, pixels, strict=True)
    ]
