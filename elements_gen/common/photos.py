"""Users' photos as backgrounds."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import xxhash
from PIL import Image, ImageOps

from .deep_images import PixelRange, common_range
from .images import extents_of, in_rgb, list_images, read_image

MAX_PHOTOS = 20_000


def list_photos(folder: Path) -> tuple[str, ...]:
    return tuple(map(str, list_images(folder, MAX_PHOTOS)))


def central_square(path: str, side: int) -> np.ndarray:
    """The photo's central square, a quarter larger than the image so that crops differ."""
    # A cache of about 100 MB, whichever the side.
    read = _small_squares if side <= 256 else _large_squares
    return read(path, side, Path(path).stat().st_mtime_ns)


def _read_square(path: str, side: int, _modified: int) -> np.ndarray:
    wide = side + side // 4
    image = in_rgb(read_image(path, wide), lambda: _range_of(Path(path).parent))
    return np.asarray(ImageOps.fit(image, (wide, wide), Image.Resampling.BICUBIC))


def _range_of(folder: Path) -> PixelRange:
    """That of the folder's photos of more than 8 bits."""
    return _common_range(tuple((path, Path(path).stat().st_mtime_ns) for path in list_photos(folder)))


@lru_cache(maxsize=8)
def _common_range(photos: tuple[tuple[str, int], ...]) -> PixelRange:
    extents = extents_of(read_image(path, 1) for path, _ in photos)
    return common_range(extents, f"Save the photos of {Path(photos[0][0]).parent} with 8 bits.")


_small_squares = lru_cache(maxsize=320)(_read_square)
_large_squares = lru_cache(maxsize=20)(_read_square)


def crop(path: str, side: int, seed: int) -> np.ndarray:
    offsets = side // 4 + 1
    left = seed % offsets
    top = (seed >> 16) % offsets
    return central_square(path, side)[top : top + side, left : left + side]


def fingerprint(path: str) -> str:
    """Names a photo by its content, so that a dataset need not reveal the user's file names."""
    return _fingerprint(path, Path(path).stat().st_mtime_ns)


@lru_cache(maxsize=4 * MAX_PHOTOS)
def _fingerprint(path: str, _modified: int) -> str:
    return xxhash.xxh3_64_hexdigest(Path(path).read_bytes())
