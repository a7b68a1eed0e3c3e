"""The named colours, and what an object's attributes make of them."""

import colorsys
from functools import lru_cache

import numpy as np

from ..common.fields import rgb

COLORS = {
    "red": "#ff0000",
    "green": "#00ff00",
    "blue": "#0000ff",
    "yellow": "#ffff00",
    "cyan": "#00ffff",
    "magenta": "#ff00ff",
}


def hsv(color: str) -> tuple[float, float, float]:
    return colorsys.rgb_to_hsv(*(channel / 255 for channel in rgb(color)))


@lru_cache(maxsize=64)
def _wheels(colors: tuple[str, ...]) -> np.ndarray:
    """Each colour turned by 0 to 359 degrees of hue: (colours, 360, 3)."""
    wheels = []
    for hue, saturation, value in map(hsv, colors):
        wheels.append([colorsys.hsv_to_rgb((hue + turn / 360) % 1, saturation, value) for turn in range(360)])
    return np.rint(np.array(wheels) * 255).astype(np.int64)


def ink(
    colors: tuple[str, ...], color: np.ndarray, hue: np.ndarray, contrast: np.ndarray, brightness: np.ndarray
) -> np.ndarray:
    """RGB (..., 3) of objects. `contrast` (0 is mid-grey) and `brightness` are in thousandths."""
    pure = _wheels(colors)[color, hue % 360]
    mixed = 128_000 + (pure - 128) * contrast[..., None]
    return (mixed * brightness[..., None] + 500_000) // 1_000_000


def blend(start: np.ndarray, end: np.ndarray | int, amount: np.ndarray | int) -> np.ndarray:
    """`amount` thousandths of the way from `start` to `end`, in whole levels."""
    return start + ((end - start) * amount + 500) // 1000


def is_dark(color: np.ndarray) -> np.ndarray:
    luma = color @ np.array([299, 587, 114])  # in thousandths of a level
    return luma < 128_000


def contrasting_level(color: np.ndarray) -> np.ndarray:
    """White (255) for each dark one of the colours (..., 3), and black (0) for the others."""
    return np.where(is_dark(color), 255, 0)


def thousandths(share: float) -> int:
    return round(share * 1000)
