"""The arrays that hold a scene's objects and its ground, and how a `Background` fills the latter."""

import numpy as np

from ..common.fields import rgb
from ..common.rng import Stream
from ..concepts.colors import thousandths
from ..concepts.looks import Background

# Shares are held in thousandths, so that no rounding of floats decides a pixel.
OBJECT_SHARES = ("brightness", "color_contrast", "texture_scale", "texture_contrast", "phase_x", "phase_y")
OBJECT_WHOLES = ("x", "y", "size", "body", "rotation", "hue_drift")
OBJECT = np.dtype([(name, np.int32) for name in ("type", *OBJECT_WHOLES, *OBJECT_SHARES)])

BACKGROUND_SHARES = ("strength", "noise", "blur")
BACKGROUND = np.dtype(
    [
        ("color", np.int32, 3),
        ("gradient", np.int32, 3),
        ("direction", np.int32),  # an index into DIRECTIONS
        ("clutter", np.int32),
        ("photo", np.int32),  # an index into Scenes.photos, or -1
        ("seed", np.int64),  # of the clutter, the photo's crop and the noise
        *((name, np.int32) for name in BACKGROUND_SHARES),
    ],
    align=True,
)
DIRECTIONS = (None, "down", "up", "right", "left")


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
