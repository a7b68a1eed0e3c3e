"""Where a texture's tile may start on an object. At some phases the spots would all miss a cross's thin arms.

A phase is a pixel of the tile, numbered y · period + x.
"""

from functools import lru_cache

import numpy as np

from ..concepts.shapes import Shape, silhouette
from ..concepts.textures import Texture, tile


@lru_cache(maxsize=16_384)
def visible_phases(shape: Shape, texture: Texture, body: int, period: int) -> np.ndarray | None:
    """For each phase, the first from there on that shows the texture. None if all do.

    A phase shows it if the object gets at least a third of the gap pixels that it gets on average.
    """
    gaps = _gap_pixels(shape, texture, body, period)
    showing = np.flatnonzero(3 * gaps * len(gaps) >= gaps.sum())
    if len(showing) == len(gaps):
        return None
    following = np.searchsorted(showing, np.arange(len(gaps))) % len(showing)
    return showing[following].astype(np.int32)


def _gap_pixels(shape: Shape, texture: Texture, body: int, period: int) -> np.ndarray:
    """How many of the object's pixels are gaps at each phase: the tile correlated with the shape folded onto it."""
    y, x = np.nonzero(silhouette(shape, body))
    pixel_of_tile = y % period * period + x % period
    folded = np.bincount(pixel_of_tile, minlength=period**2).reshape(period, period)
    spectrum = np.fft.rfft2(folded).conj() * np.fft.rfft2(tile(texture, period).astype(np.float64))
    counts = np.fft.irfft2(spectrum, folded.shape)
    return np.rint(counts).astype(np.int64).ravel()  # whole numbers, so exact
