"""The shapes. Each says which pixels of a box of side `s` are inside.

`x` and `y` count half pixels from the box's centre, y downwards, so the edges lie at ±s and all is exact in integers.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

# Numba's cache holds no shape: the painter is handed `runs`.
SHAPES: dict[str, Callable[[np.ndarray, np.ndarray, int], np.ndarray]] = {
    "square": lambda x, y, s: (abs(x) < s) & (abs(y) < s),
    "circle": lambda x, y, s: x * x + y * y <= s * s,
    "triangle": lambda x, y, s: 2 * abs(x) <= y + s + 1,
    "plus": lambda x, y, s: 4 * np.minimum(abs(x), abs(y)) <= s,
    "cross": lambda x, y, s: 4 * abs(abs(x) - abs(y)) <= s,
}


@lru_cache(maxsize=4096)
def runs(shape: int, side: int) -> np.ndarray:
    """The shape as horizontal runs (r, 3): row, first column, and the column after the last."""
    centres = 2 * np.arange(side) + 1 - side
    inside = list(SHAPES.values())[shape](centres[None, :], centres[:, None], side)
    rows, columns = np.nonzero(np.diff(inside, axis=1, prepend=False, append=False))
    return np.stack([rows[::2], columns[::2], columns[1::2]], axis=1).astype(np.int32)
