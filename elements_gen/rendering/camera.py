"""What happens to a finished image: blur, then noise. Both are exact integer arithmetic."""

import math
from decimal import Context, Decimal, localcontext
from functools import lru_cache

import numpy as np
from numba import njit

_ONE = 4096


@lru_cache(maxsize=64)
def gaussian(blur: int) -> np.ndarray:
    """Taps that sum to 4096, for a deviation in thousandths of a pixel. Decimal's exp is the same everywhere."""
    reach = math.ceil(3 * blur / 1000)
    with localcontext(Context(prec=20)):
        heights = [(-((Decimal(1000 * step) / blur) ** 2) / 2).exp() for step in range(-reach, reach + 1)]
        total = sum(heights)
        taps = np.array([round(height * _ONE / total) for height in heights], dtype=np.uint32)
    taps[reach] = _ONE - int(taps.sum() - taps[reach])
    return taps


@njit(cache=True, nogil=True)
def blur(image: np.ndarray, taps: np.ndarray) -> None:
    """Blur `image` (side, side, 3) in place, repeating its edges."""
    side, reach = len(image), len(taps) // 2
    source = image.reshape(side, side * 3).copy()
    padded = np.empty((side + 2 * reach) * 3, dtype=np.uint32)
    total = np.empty(side * 3, dtype=np.uint32)
    middle = padded[reach * 3 : (reach + side) * 3]
    for y in range(side):
        middle[:] = 0
        for tap in range(len(taps)):
            line, weight = source[min(max(y + tap - reach, 0), side - 1)], taps[tap]
            for i in range(side * 3):
                middle[i] += line[i] * weight
        for i in range(reach * 3):
            padded[i] = middle[i % 3]
            padded[(reach + side) * 3 + i] = middle[side * 3 - 3 + i % 3]
        total[:] = _ONE * _ONE // 2
        for tap in range(len(taps)):
            shifted, weight = padded[tap * 3 :], taps[tap]
            for i in range(side * 3):
                total[i] += shifted[i] * weight
        out = image[y].reshape(-1)
        for i in range(side * 3):
            out[i] = total[i] >> 24


@njit(cache=True, nogil=True)
def add_noise(image: np.ndarray, noise: int, seed: int) -> None:
    """Add noise with a deviation of `noise` thousandths of 255, in place. It depends on the seed and place alone.

    The sum of eight random bytes is nearly Gaussian, with mean 1020 and deviation 209.02.
    """
    values = image.reshape(-1)
    gain = noise * 255 * 65536 // 209_020
    base, lanes = np.uint64(seed) << np.uint64(32), np.uint64(0x00FF00FF00FF00FF)
    for i in range(len(values)):
        state = (base + np.uint64(i)) * np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        state ^= state >> np.uint64(31)
        pairs = (state & lanes) + ((state >> np.uint64(8)) & lanes)
        total = np.int64((pairs * np.uint64(0x0001000100010001)) >> np.uint64(48))
        change = ((total - 1020) * gain + 32768) >> 16
        values[i] = min(max(values[i] + change, 0), 255)
