"""Users' photos as backgrounds."""

import os
from functools import lru_cache
from pathlib import Path

import numpy as np
import xxhash
from PIL import Image, ImageOps

from .errors import ElementsError, SettingError
from .files import is_desktop_litter

MAX_PHOTOS = 20_000
_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif"}


def list_images(folder: Path, limit: int) -> list[Path]:
    """The images in and below `folder`, in a fixed order. Hidden files and other kinds of file are passed over."""
    found: list[Path] = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [
            name for name in folders if not name.startswith((".", "__MACOSX")) and not is_desktop_litter(name)
        ]
        found += [Path(parent, name) for name in files if name[0] != "." and Path(name).suffix.lower() in _SUFFIXES]
        if len(found) > limit:
            raise SettingError(f"holds more than the limit of {limit:,} images: {folder}.")
    if not found:
        raise SettingError(f"is not a folder with images in it: {folder}.")
    return sorted(found, key=Path.as_posix)


def list_photos(folder: Path) -> tuple[str, ...]:
    return tuple(map(str, list_images(folder, MAX_PHOTOS)))


def as_seen(image: Image.Image) -> Image.Image:
    """The image as a viewer shows it: upright, 8-bit RGB, with white behind any transparency."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def open_image(path: str | Path, at_least: int) -> Image.Image:
    """Read an image file. A large JPEG is decoded at a fraction of its size, but no smaller than `at_least`."""
    try:
        with Image.open(path) as image:
            image.draft("RGB", (at_least, at_least))
            return as_seen(image)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ElementsError(f"{path} cannot be read as an image ({error}). Replace or remove it.") from None


def sheet(path: str, side: int) -> np.ndarray:
    """The photo's central square, a quarter larger than the image so that crops differ."""
    # A cache of about 100 MB, whichever the side.
    return (_small_sheets if side <= 256 else _large_sheets)(path, side, Path(path).stat().st_mtime_ns)


def _read_sheet(path: str, side: int, _modified: int) -> np.ndarray:
    wide = side + side // 4
    return np.asarray(ImageOps.fit(open_image(path, wide), (wide, wide), Image.Resampling.BICUBIC))


_small_sheets = lru_cache(maxsize=320)(_read_sheet)
_large_sheets = lru_cache(maxsize=20)(_read_sheet)


def crop(path: str, side: int, seed: int) -> np.ndarray:
    left, top = seed % (side // 4 + 1), (seed >> 16) % (side // 4 + 1)
    return sheet(path, side)[top : top + side, left : left + side]


def fingerprint(path: str) -> str:
    """Names a photo by its content, so that a dataset need not reveal the user's file names."""
    return _fingerprint(path, Path(path).stat().st_mtime_ns)


@lru_cache(maxsize=4 * MAX_PHOTOS)
def _fingerprint(path: str, _modified: int) -> str:
    return xxhash.xxh3_64_hexdigest(Path(path).read_bytes())
