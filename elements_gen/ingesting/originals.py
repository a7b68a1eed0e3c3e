"""Users' images or activations, row by row, wherever they are held."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from PIL import Image

from ..common.deep_images import Deep
from ..common.errors import ElementsError
from ..common.images import decoded
from ..dataset.digests import shaped_hash
from .image_files import find_files

MAX_FILE_BYTES = 1 << 30
MAX_ACTIVATIONS = 1 << 20

Original = bytes | np.ndarray | Deep
"""An image file, pixels (height, width, 3) of uint8, activations (d,) of float32, or values of more than 8 bits."""


@dataclass(frozen=True)
class Originals:
    count: int
    read: Callable[[int], Original]
    files: list[str] | None = None
    """Relative names, which are stored with the rows."""
    activation_width: int | None = None

    def name(self, row: int) -> str:
        """For messages."""
        return self.files[row] if self.files else f"source_row {row}"

    def fingerprint(self, row: int) -> bytes:
        """A hash of the content, so that no time stamp has to be trusted."""
        original = self.read(row)
        if isinstance(original, Deep):
            return xxhash.xxh3_128_digest(
                shaped_hash(original.values) + f"{original.values.dtype} {original.counts_from_white}".encode()
            )
        return xxhash.xxh3_128_digest(original) if isinstance(original, bytes) else shaped_hash(original)


def files_in(folder: Path, names: list[str], source: str) -> Originals:
    """The files that the table `source` names."""
    files = find_files(folder, names, source)
    return Originals(len(files), lambda row: read_file(folder / files[row]), files)


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
                raise ElementsError(f"{path} is past the limit of {MAX_FILE_BYTES >> 30} GB for an image.")
            return file.read()
    except OSError as error:
        raise ElementsError(f"{path} cannot be read: {error.strerror}. Mend that, or remove its row.") from None


def images_in_memory(images: Any) -> Originals:
    """From an array or tensor of images, or a sequence of arrays, Pillow images or paths."""
    if not hasattr(images, "__len__") or not len(images):
        raise ElementsError("`images` must be a folder, an array, a list or a Hugging Face dataset, and not empty.")
    if hasattr(images, "iloc"):
        images = list(images)
    if all(isinstance(image, str | os.PathLike) for image in images):
        paths = [Path(os.path.abspath(path)) for path in images]  # noqa: PTH100 - links keep their names
        return files_in(Path(os.path.commonpath([path.parent for path in paths])), list(map(str, paths)), "images")
    return Originals(len(images), lambda row: _pixels(images[row], f"images[{row}]"))


def _pixels(image: Any, name: str) -> np.ndarray | Deep:
    if isinstance(image, Image.Image):
        try:
            seen = decoded(image)
            return seen if isinstance(seen, Deep) else np.asarray(seen)
        except (OSError, ValueError) as error:
            raise ElementsError(f"{name} cannot be read ({error}). Replace or remove it.") from None
    pixels = as_array(image)
    if pixels.ndim == 3 and pixels.shape[2] not in (1, 3, 4) and pixels.shape[0] in (1, 3, 4):
        pixels = pixels.transpose(1, 2, 0)
    if not pixels.size or pixels.ndim not in (2, 3) or pixels.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ElementsError(
            f"{name} has the shape {pixels.shape}. An image is (height, width), perhaps with 1, 3 or 4 channels. "
            "Pass activations as `activations`."
        )
    if pixels.dtype in (np.uint16, np.int16) and pixels.shape[2:] != (4,):
        return Deep(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
    if pixels.dtype.kind in "fb" and pixels.min() >= 0 and pixels.max() <= 1:
        pixels = np.rint(pixels * 255.0)
    elif pixels.dtype.kind not in "iu" or pixels.min() < 0 or pixels.max() > 255:
        raise ElementsError(
            f"{name} must hold whole numbers up to 255, 16-bit ones, or floats from 0 to 1. Undo any normalising."
        )
    pixels = pixels.astype(np.uint8)
    if pixels.shape[2:] == (3,):
        return pixels
    return np.asarray(decoded(Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)))


def as_array(values: Any) -> np.ndarray:
    """Also from a tensor, on any device."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() else values
    try:
        return np.asarray(values)
    except ValueError:
        raise ElementsError("An array was expected, but its rows differ in length.") from None


def ready_activations(activations: Any) -> Originals:
    values = as_array(activations)
    if values.ndim != 2 or values.dtype.kind not in "fiub" or not values.size or values.shape[1] > MAX_ACTIVATIONS:
        raise ElementsError(
            f"`activations` must be numbers of the shape (rows, at most {MAX_ACTIVATIONS:,}), not {values.shape}."
        )

    def read(row: int) -> np.ndarray:
        with np.errstate(over="ignore"):
            numbers = values[row].astype("<f4")
        if not np.isfinite(numbers).all():
            raise ElementsError(f"activations[{row}] holds NaN or infinity. Mend or remove the row.")
        return numbers

    return Originals(len(values), read, activation_width=values.shape[1])
