"""The limits within which an object still shows its concepts."""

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
