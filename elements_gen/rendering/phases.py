"""Where a texture's tile may start on an object. At some phases the spots would all miss a cross's thin arms.

A phase is a pixel of the tile, numbered y · period + x.
"""

from functools import lru_cache

import numpy as np

from ..concepts.shapes import Shape
from ..concepts.textures import Texture, gap_pixels, shows_texture


@lru_cache(maxsize=16_384)
def visible_phases(shape: Shape, texture: Texture, body: int, period: int) -> np.ndarray | None:
    """For each phase, the first from there on that shows the texture. None if all do."""
    gaps = gap_pixels(shape, texture, body, period)
    showing = np.flatnonzero(shows_texture(gaps))
    if len(showing) == len(gaps):
        return None
    following = np.searchsorted(showing, np.arange(len(gaps))) % len(showing)
    return showing[following].astype(np.int32)
