"""PNG and TIFF files of more than 8 bits. Pillow refuses some of those, and keeps only the upper byte of others."""

import io
import math
import struct

import numpy as np

from .deep_images import Deep

MAX_PIXELS = 178_000_000
_PNG, _TIFFS = b"\x89PNG", (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = 0, 1, 2
_ORIENTATION, _NO_DATA = 274, 42113


def deep_values(file: bytes) -> Deep | None:
    """None for any other file. Raises `ValueError` for one that is damaged, or is not one grey or RGB image."""
    try:
        if file.startswith(_PNG) and file[24:25] == bytes([16]):
            return _of_png(file)
        return _of_tiff(file) if file.startswith(_TIFFS) else None
    except (RuntimeError, LookupError, TypeError, struct.error) as error:  # the decoders' own
        raise ValueError(str(error)) from None


def _require_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(f"{width:,} by {height:,} is past the limit of {MAX_PIXELS:,} pixels")


def _without_alpha(values: np.ndarray) -> np.ndarray:
    return values if values.ndim == 2 else values[..., 0] if values.shape[2] < 3 else values[..., :3]


def _of_png(file: bytes) -> Deep:
    from imagecodecs import png_decode

    _require_size(*struct.unpack(">II", file[16:24]))
    return Deep(_without_alpha(png_decode(file)))


def _of_tiff(file: bytes) -> Deep | None:
    from tifffile import TiffFile

    with TiffFile(io.BytesIO(file)) as tiff:
        page = tiff.pages.first
        if (count := math.prod(tiff.series[0].shape) // math.prod(page.shape)) > 1:
            raise ValueError(f"it is a stack of {count} images; save one of them, or their projection")
        if page.dtype is None or (page.dtype.kind in "ub" and page.dtype.itemsize == 1):
            return None
        _require_size(page.imagewidth, page.imagelength)
        has_colors = page.samplesperpixel <= (4 if page.photometric == _RGB else 3)
        if page.photometric not in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB) or not has_colors or page.dtype.kind == "c":
            raise ValueError(f"its {page.samplesperpixel} channels of {page.dtype} are neither grey nor RGB")
        values = page.asarray()
        values = _without_alpha(np.moveaxis(values, page.axes.index("S"), -1) if "S" in page.axes else values)
        if _NO_DATA in page.tags:
            values = np.where(values == page.nodata, np.nan, values)
        return Deep(_upright(values, page.tags.valueof(_ORIENTATION, 1)), page.photometric == _WHITE_IS_ZERO)


def _upright(values: np.ndarray, orientation: int) -> np.ndarray:
    """Orientations 5 to 8 are 1 to 4 with rows and columns exchanged."""
    values = values.swapaxes(0, 1) if orientation > 4 else values
    return np.flip(values, ((), (1,), (0, 1), (0,))[(orientation - 1) % 4])
