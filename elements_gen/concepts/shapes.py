"""The shapes. A new one needs only an entry in `SHAPES`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np


@dataclass(frozen=True)
class Shape:
    inside: Callable[[np.ndarray, np.ndarray, int], np.ndarray]
    """Whether (x, y) is inside the shape, in a box of `side` pixels.

    `x` and `y` count half pixels from the box's centre, y downwards. So the edges lie at ±side, and all is exact in
    integers.
    """
    phrase: str
    """How a labeller is asked for it."""
    when_turned: str | None = None
    """What it would be taken for if turned by 45 degrees. If given, scenarios may rotate it only a little."""


def with_article(name: str) -> str:
    """`arrow_head` as "an arrow head", for a concept of one's own that was given no phrase."""
    return f"{'an' if name[0] in 'aeiou' else 'a'} {name.replace('_', ' ')}"


def _square(x: np.ndarray, y: np.ndarray, side: int) -> np.ndarray:
    return (abs(x) < side) & (abs(y) < side)


def _circle(x: np.ndarray, y: np.ndarray, side: int) -> np.ndarray:
    return x * x + y * y <= side * side


def _triangle(x: np.ndarray, y: np.ndarray, side: int) -> np.ndarray:
    return 2 * abs(x) <= y + side + 1


def _plus(x: np.ndarray, y: np.ndarray, side: int) -> np.ndarray:
    return 4 * np.minimum(abs(x), abs(y)) <= side


def _cross(x: np.ndarray, y: np.ndarray, side: int) -> np.ndarray:
    return 4 * abs(abs(x) - abs(y)) <= side


SHAPES = {
    "square": Shape(_square, "a square"),
    "circle": Shape(_circle, "a circle"),
    "triangle": Shape(_triangle, "a triangle"),
    "plus": Shape(_plus, "a plus sign", when_turned="a cross"),
    "cross": Shape(_cross, "an x-shaped cross", when_turned="a plus"),
}


@lru_cache(maxsize=4096)
def runs(shape: Shape, side: int) -> np.ndarray:
    """The shape as horizontal runs (r, 3): row, first column, and the column after the last."""
    rows, columns = np.nonzero(np.diff(silhouette(shape, side), axis=1, prepend=False, append=False))
    return np.stack([rows[::2], columns[::2], columns[1::2]], axis=1).astype(np.int32)


def silhouette(shape: Shape, side: int) -> np.ndarray:
    """Whether each pixel of the box is inside the shape: (side, side)."""
    centres = 2 * np.arange(side) + 1 - side
    inside = shape.inside(centres[None, :], centres[:, None], side)
    return np.broadcast_to(inside, (side, side))
