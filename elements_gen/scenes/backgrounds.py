"""Drawing the ground of scenes from a `Background`."""

import numpy as np

from ..common.fields import rgb
from ..common.rng import Stream
from ..concepts.colors import thousandths
from ..concepts.looks import Background
from .arrays import DIRECTIONS


def with_background(ground: np.ndarray, settings: Background, stream: Stream, rows: np.ndarray) -> np.ndarray:
    """A copy of `ground` (n,) with the colour, gradient and clutter of `settings`, drawn for `rows` of `stream`."""
    ground = ground.copy()
    colors = np.array([rgb(color) for color in settings.color])
    ground["color"] = colors[stream.integers("ground", rows, 0, len(colors) - 1)[:, 0]]
    ground["gradient"] = rgb(settings.gradient or "#000000")
    directions = (1, len(DIRECTIONS) - 1) if settings.gradient else (0, 0)
    ground["direction"] = stream.integers("direction", rows, *directions)[:, 0]
    ground["clutter"] = settings.clutter
    ground["strength"] = thousandths(settings.strength)
    return ground
