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
