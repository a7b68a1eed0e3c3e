"""From an original to the file that a shard holds: upright, in RGB, uncropped, and without metadata."""

import io
import re
from typing import NamedTuple

import numpy as np
import xxhash
from PIL import Image

from ..common.deep_files import deep_values
from ..common.deep_images import Deep, PixelRange
from ..common.images import decoded, opened, turn_of
from ..dataset.digests import pixel_hash, shaped_hash
from .copies import sketch
from .originals import Original

_QUALITY = 95
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
"""A JPEG marker that starts a segment or ends the image."""
_END, _COMMENT, _SCAN, _APPLICATION = 0xD9, 0xFE, 0xDA, range(0xE0, 0xF0)
_YCBCR_CHANNELS = [1, 2, 3]


class Stored(NamedTuple):
    content: bytes
    hashed: bytes
    """What the row's id and digests are made from."""
    identity: bytes
    """The hash of the decoded original, by which its copies are known."""
    sides: tuple[int, int]
    """Of the original, the shorter first."""
    sketch: np.ndarray | float = 0
    encoding: int = 0
    """A number for the original's size, format and quality."""
    is_draft: bool = False
    """The original was decoded at a fraction of its size, so `identity` equals only that of another such draft."""


def store(original: Original, side: int, pixel_range: PixelRange | None = None) -> Stored | Deep:
    """An image whose shorter side is above `side` is shrunk to that, as JPEG. Any other keeps its very pixels.

    One of more than 8 bits needs a `pixel_range`. Without one, its values come back.
    """
    if isinstance(original, np.ndarray) and original.ndim == 1:
        return Stored(original.tobytes(), pixel_hash(original), pixel_hash(original), (0, 0))
    if isinstance(original, bytes):
        original = deep_values(original) or original
    if isinstance(original, Deep):
        return original if pixel_range is None else store(original.in_8_bits(pixel_range), side)
    image = _opened(original)
    sides = min(image.size), max(image.size)
    encoding = xxhash.xxh32_intdigest(repr([sides, image.format, getattr(image, "quantization", None)]).encode())
    is_plain_jpeg = _is_plain_jpeg(image)
    image.draft("RGB", (side, side))
    is_draft = min(image.size) != sides[0]
    seen = image if is_plain_jpeg else decoded(image)
    if isinstance(seen, Deep):
        return store(seen, side, pixel_range)
    identity = shaped_hash(np.asarray(seen))
    if sides[0] > side:
        longer = round(sides[1] * side / sides[0])
        size = (side, longer) if seen.width < seen.height else (longer, side)
        seen = seen.resize(size, Image.Resampling.BICUBIC, reducing_gap=3)
        content = _encoded(seen, "JPEG", quality=_QUALITY, subsampling=0)
    elif is_plain_jpeg and isinstance(original, bytes):
        content = _without_metadata(original)
    else:
        return Stored(_encoded(seen, "PNG", compress_level=3), identity, identity, sides, sketch(seen), encoding)
    return Stored(content, xxhash.xxh3_128_digest(content), identity, sides, sketch(seen), encoding, is_draft)


def whole_identity(original: Original) -> bytes:
    """The `identity` that the original has when it is decoded in full."""
    assert not isinstance(original, Deep)
    return shaped_hash(np.asarray(decoded(_opened(original))))


def _opened(original: bytes | np.ndarray) -> Image.Image:
    return Image.fromarray(original) if isinstance(original, np.ndarray) else opened(original)


def _is_plain_jpeg(image: Image.Image) -> bool:
    """Whether it is a JPEG file that shows the same upright RGB image without its metadata."""
    channels = [channel[0] for channel in getattr(image, "layer", ())]
    is_ycbcr = channels == _YCBCR_CHANNELS and image.info.get("adobe_transform", 1) == 1
    return is_ycbcr and turn_of(image) is None


def _encoded(image: Image.Image, kind: str, **options: int) -> bytes:
    image.info.clear()  # Pillow would save its comment and its colour profile
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def _without_metadata(jpeg: bytes) -> bytes:
    """The same compressed image without comments, application segments such as EXIF, or anything after its end."""
    kept = [b"\xff\xd8"]
    marker = _MARKER.search(jpeg)
    while marker and (kind := marker[0][1]) != _END:
        end = marker.end() + int.from_bytes(jpeg[marker.end() : marker.end() + 2], "big")
        following = _MARKER.search(jpeg, end)
        if kind == _SCAN:
            end = following.start() if following else len(jpeg)
        if kind != _COMMENT and kind not in _APPLICATION:
            kept.append(jpeg[marker.start() : end])
        marker = following
    return b"".join([*kept, b"\xff\xd9"])
