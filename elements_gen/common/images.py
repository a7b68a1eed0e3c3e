"""Finding and reading users' image files."""

import os
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from .errors import ElementsError, SettingError
from .files import is_desktop_litter

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif"}


def list_images(folder: Path, limit: int) -> list[Path]:
    """The images in and below a folder, in the same order on every machine. Hidden files are passed over."""
    images: list[Path] = []
    for parent, subfolders, files in os.walk(folder):
        subfolders[:] = [name for name in subfolders if not _is_hidden_folder(name)]
        images += [Path(parent, name) for name in files if _is_image(name)]
        if len(images) > limit:
            raise SettingError(f"holds more than the limit of {limit:,} images: {folder}.")
    if not images:
        raise SettingError(f"is not a folder with images in it: {folder}.")
    return sorted(images, key=Path.as_posix)


def _is_hidden_folder(name: str) -> bool:
    return name.startswith((".", "__MACOSX")) or is_desktop_litter(name)


def _is_image(name: str) -> bool:
    return not name.startswith(".") and Path(name).suffix.lower() in IMAGE_SUFFIXES


def as_seen(image: Image.Image) -> Image.Image:
    """The image as a viewer shows it: upright, in 8-bit RGB, with white behind any transparency."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def open_image(path: str | Path, at_least: int) -> Image.Image:
    """Read an image file `as_seen`. A large JPEG is decoded at a fraction of its size, down to `at_least` a side."""
    try:
        with Image.open(path) as image:
            image.draft("RGB", (at_least, at_least))
            return as_seen(image)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ElementsError(f"{path} cannot be read as an image ({error}). Replace or remove it.") from None
