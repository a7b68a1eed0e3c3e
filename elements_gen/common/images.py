"""Finding and reading users' image files."""

import io
import os
import struct
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from .deep_files import deep_values
from .deep_images import Deep, PixelRange
from .errors import ElementsError, SettingError
from .files import is_desktop_litter

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif", ".avif"}
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "AVIF", "PPM", "JPEG2000")
MAX_JPEG_PIXELS = 400_000_000
"""A JPEG is decoded at a fraction of its size, so it may be larger than Pillow allows for other formats."""
UNREADABLE = (OSError, SyntaxError, ValueError, EOFError, Image.DecompressionBombError)
"""What Pillow raises for a file that is damaged or is no image."""

_pillows_limit = threading.Lock()
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""What sets an image of each EXIF orientation upright."""
_WHITE_IS_ZERO = 0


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


def opened(file: bytes) -> Image.Image:
    """An image file, not yet decoded."""
    with _pillows_limit:  # it has no way to state one for a single file
        usual = Image.MAX_IMAGE_PIXELS
        Image.MAX_IMAGE_PIXELS = None if file.startswith(b"\xff\xd8\xff") else usual
        try:
            image = Image.open(io.BytesIO(file), formats=FORMATS)
        finally:
            Image.MAX_IMAGE_PIXELS = usual
    if image.width * image.height > MAX_JPEG_PIXELS:
        raise ValueError(f"{image.width:,} by {image.height:,} is past the limit of {MAX_JPEG_PIXELS:,} pixels")
    return image


def turn_of(image: Image.Image) -> Image.Transpose | None:
    """No other tag is read, since sound photographs often have a mistyped one."""
    with suppress(*UNREADABLE, TypeError, IndexError, struct.error):
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        return _TURNS.get(orientation[0] if isinstance(orientation, bytes) else int(orientation))
    return None


def decoded(image: Image.Image) -> Image.Image | Deep:
    """The image upright: its values if it has more than 8 bits, and else in RGB with white behind any transparency."""
    from_white = getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO
    image.load()  # which already turns a TIFF
    if (turn := turn_of(image)) is not None:
        image = image.transpose(turn)
    if image.mode == "F" or image.mode.startswith("I"):
        return Deep(np.asarray(image), from_white)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def in_rgb(image: Image.Image | Deep, pixel_range: Callable[[], PixelRange]) -> Image.Image:
    """`pixel_range` is asked only for an image of more than 8 bits."""
    return Image.fromarray(image.in_8_bits(pixel_range())).convert("RGB") if isinstance(image, Deep) else image


def read_image(source: str | Path | bytes, at_least: int, name: str | None = None) -> Image.Image | Deep:
    """An image file, `decoded`. A large JPEG is decoded at a fraction of its size, down to `at_least` a side."""
    try:
        file = source if isinstance(source, bytes) else Path(source).read_bytes()
        if deep := deep_values(file):
            return deep
        image = opened(file)
        image.draft("RGB", (at_least, at_least))
        return decoded(image)
    except UNREADABLE as error:
        cause = "no known format" if isinstance(error, UnidentifiedImageError) else error
        raise ElementsError(f"{name or source!s} cannot be read as an image ({cause}). Replace or remove it.") from None


def extents_of(images: Iterable[Image.Image | Deep]) -> list[np.ndarray]:
    return [image.extent() for image in images if isinstance(image, Deep)]
