"""Where a texture's tile may start on an object. At some phases the spots would all miss a cross's thin arms."""

from functools import lru_cache

import numpy as np

from ..concepts import shapes, textures


@lru_cache(maxsize=16_384)
def _replacements(shape: int, texture: int, body: int, period: int) -> np.ndarray | None:
    """For each phase, as y · period + x, the first from there on that shows the texture. None if all do.

    A phase shows it if the object gets at least a third of the gap pixels that it gets on average.
    """
    inside = np.zeros((body, body + 1), dtype=np.int64)
    rows, starts, ends = shapes.runs(shape, body).T
    inside[rows, starts], inside[rows, ends] = 1, -1
    y, x = np.nonzero(inside.cumsum(axis=1))
    folded = np.bincount(y % period * period + x % period, minlength=period**2).reshape(period, period)
    spectrum = np.fft.rfft2(folded).conj() * np.fft.rfft2(textures.tile(texture, period).astype(np.float64))
    gaps = np.rint(np.fft.irfft2(spectrum, folded.shape)).astype(np.int64).ravel()  # whole numbers, so exact
    shown = np.flatnonzero(3 * gaps * len(gaps) >= gaps.sum())
    if len(shown) == len(gaps):
        return None
    return shown[np.searchsorted(shown, np.arange(len(gaps))) % len(shown)].astype(np.int32)


def visible_phases(
    shape: np.ndarray, texture: np.ndarray, body: np.ndarray, period: np.ndarray, phase: np.ndarray
) -> np.ndarray:
    """`phase` (y · period + x for each object), moved on wherever it would leave the object all but solid."""
    keys = ((period * 2048 + body) * 16 + texture) * 16 + shape
    phase = phase.copy()
    for key in np.unique(keys).tolist():
        replacements = _replacements(key % 16, key // 16 % 16, key // 256 % 2048, key // 256 // 2048)
        if replacements is not None:
            phase[keys == key] = replacements[phase[keys == key]]
    return phase
