"""The limits within which an object still shows its concepts, and whether shapes of one's own keep to them.

These checks only accept or refuse. No pixel depends on their floats.
"""

import itertools
from functools import lru_cache

import numpy as np

from .shapes import Shape, silhouette
from .textures import TEXTURES, gap_pixels, periods, shows_texture
from .vocabulary import Vocabulary

MIN_BODY = 10
"""Pixels. Below this, circles, squares, pluses and crosses start to coincide."""
MIN_BACKGROUND_CONTRAST = 32
"""Levels of 255, in the channel that differs most, between an object and its background."""
MIN_CONTRAST = 10
"""Likewise between two colours, and between a texture and its gaps."""
MAX_HUE_DRIFT = 30
"""Degrees. Half the way between two neighbouring named colours."""
MAX_TURN = 22
"""Degrees. Less than half the turn that makes a plus a cross."""
MIN_SHAPE_PIXELS = 25
"""Of a shape of one's own. The smallest plus has 36."""
MIN_DIFFERING_SHARE = 0.06
"""Of the area of two shapes. A hexagon and a circle differ in 7%, and a square and a circle in 17%."""
MIN_DIFFERING_PIXELS = 8
"""Between two shapes at their smallest size. The smallest circle and square differ in 13."""
MIN_SIZE_GAP = 2
"""Pixels between the sides of two concepts that are sizes."""
MIN_CLUTTER_GAP = 10
"""Strokes between two concepts that differ only in their clutter."""

_FINE_SIDE = 160
_SOLID_SHARE = 0.6
"""Of a shape's pixels, the share that must lie in parts that are wide enough."""
_CONNECTED_SHARE = 0.9
"""Of a shape's pixels, the share that must hang together. The tip of a spike may come off."""
_INK_SHARE = 0.15
"""Of a shape's pixels, the share that a texture's gaps must leave."""


@lru_cache(maxsize=4096)
def shape_problem(
    vocabulary: Vocabulary, side: int, turn: int, texture_scale: int, blur: float
) -> tuple[str, str] | None:
    """The first own shape that is illegible and what is wrong with it, as the rest of a sentence.

    `side` and `blur` are in pixels, and `texture_scale` in thousandths. `turn` is the most degrees by which one
    object is turned against another.
    """
    patterned = [name for name in vocabulary.textures if name != "solid"]
    width = max(2, round(2 * blur), side // 6 if patterned else 0)
    for name, shape in vocabulary.own_shapes:
        if _is_too_thin(shape, side, width):
            return name, (
                f"is too thin to be made out at {side} px: it needs {MIN_SHAPE_PIXELS} pixels that hang together, "
                f"most of them in parts {width} px wide. Widen it, or raise size or image_size."
            )
        for texture in patterned:
            if not _shows(shape, texture, side, texture_scale):
                return name, (
                    f"is too thin to show {texture} at {side} px. Widen it, lower texture_scale, or drop that texture."
                )
    return _likeness(vocabulary, side, turn, blur)


def _is_too_thin(shape: Shape, side: int, width: int) -> bool:
    from scipy import ndimage  # slow to import, and only shapes of one's own need it

    pixels = silhouette(shape, side)
    area = pixels.sum()
    if area < MIN_SHAPE_PIXELS:
        return True
    wide_parts = ndimage.grey_opening(pixels.astype(np.uint8), size=(width, width), mode="constant")
    pieces, _ = ndimage.label(pixels, np.ones((3, 3)))
    return wide_parts.sum() < _SOLID_SHARE * area or np.bincount(pieces[pixels]).max() < _CONNECTED_SHARE * area


def _shows(shape: Shape, texture_name: str, side: int, scale: int) -> bool:
    """Whether the shape has both gaps and ink at every phase at which it is painted."""
    texture = TEXTURES[texture_name]
    gaps = gap_pixels(shape, texture, side, int(periods([texture], 0, side, scale)))
    gaps = gaps[shows_texture(gaps)]
    return gaps.min() > 0 and gaps.max() <= (1 - _INK_SHARE) * silhouette(shape, side).sum()


def _likeness(vocabulary: Vocabulary, side: int, turn: int, blur: float) -> tuple[str, str] | None:
    outlines = vocabulary.outlines
    for (name, shape), (rival_name, rival) in itertools.product(reversed(vocabulary.own_shapes), outlines.items()):
        if name == rival_name:
            continue
        share, degrees = _least_difference(shape, rival, min(turn, 180))
        pixels = share * min(silhouette(shape, side).sum(), silhouette(rival, side).sum())
        turned = f" when one is turned by {degrees} degrees" if degrees else ""
        mend = "Change its corners, or lower rotation" if degrees else "Change its corners"
        if share < MIN_DIFFERING_SHARE:
            return name, (
                f"is too like {rival_name}{turned}: they differ in {share:.0%} of their area, and "
                f"{MIN_DIFFERING_SHARE:.0%} are needed. {mend}."
            )
        if pixels < (needed := MIN_DIFFERING_PIXELS * max(1, blur)):
            return name, (
                f"is too like {rival_name} at {side} px{turned}: they differ in about {pixels:.0f} pixels, and "
                f"{needed:.0f} are needed. {mend}, or raise size or image_size."
            )
    return None


@lru_cache(maxsize=4096)
def _least_difference(shape: Shape, rival: Shape, turn: int) -> tuple[float, int]:
    """The least share of two shapes' union that only one covers, and the turn in degrees that gives it."""
    degrees = np.array(sorted(range(-turn, turn + 1), key=abs))
    turned, upright = _turned_copies(shape, turn), _turned_copies(rival, 0)
    shares = np.bitwise_count(turned ^ upright).sum(axis=1) / np.bitwise_count(turned | upright).sum(axis=1).clip(1)
    best = shares[degrees + turn].argmin()
    return float(shares[degrees[best] + turn]), abs(int(degrees[best]))


@lru_cache(maxsize=128)
def _turned_copies(shape: Shape, turn: int) -> np.ndarray:
    """The shape at each degree from -turn to turn, as packed bits. Its area and centre are those of every other shape.

    So a shape that is only a smaller or shifted copy of another counts as the same.
    """
    pixels = np.pad(silhouette(shape, _FINE_SIDE), 1)
    centre = np.argwhere(pixels).mean(axis=0) + 0.5
    steps = np.linspace(-2, 2, 160) * np.sqrt(pixels.sum())
    y, x = steps[:, None], steps[None, :]
    copies = []
    for angle in np.radians(range(-turn, turn + 1)):
        rows = (centre[0] + y * np.cos(angle) + x * np.sin(angle)).astype(int).clip(0, len(pixels) - 1)
        columns = (centre[1] + x * np.cos(angle) - y * np.sin(angle)).astype(int).clip(0, len(pixels) - 1)
        copies.append(np.packbits(pixels[rows, columns]))
    return np.array(copies)
