"""The fields of the arrays that hold a scene's objects and its ground."""

import numpy as np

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
