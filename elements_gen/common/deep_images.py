"""Images of more than 8 bits. One range of values, from black to white, serves all the images of a dataset."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .errors import ElementsError

PixelRange = tuple[float, float]
_TAIL = 0.5
"""The percentage of an image's values, at either end, that may be strays."""
_LEAST_SHARE = 1 / 16
"""Of the range, which the values that are no strays must fill."""
_MOST_FLAT = 0.05
_WHITE_IN_16_BITS = 65535
_MOST_SAMPLED = 1 << 16


class Deep(NamedTuple):
    values: np.ndarray
    """(height, width), or with 3 channels."""
    counts_from_white: bool = False

    def extent(self) -> np.ndarray:
        """Its least and greatest value, and the same without strays. They are NaN if no value is finite."""
        finite = self.values[np.isfinite(self.values)].astype(np.float64)
        if not finite.size:
            return np.full(4, np.nan)
        low, high = finite.min(), finite.max()
        between = finite[(finite > low) & (finite < high)]  # a mark for no data may fill any share of the image
        usual = between if between.size else finite
        return np.array(
            [low, high, *np.percentile(usual[:: math.ceil(usual.size / _MOST_SAMPLED)], [_TAIL, 100 - _TAIL])]
        )

    def in_8_bits(self, pixel_range: PixelRange) -> np.ndarray:
        """Values beyond the range are cut off, and NaN counts as its lower end."""
        low, high = pixel_range
        levels = np.rint(np.nan_to_num((self.values.astype(np.float64) - low) / (high - low)).clip(0, 1) * 255)
        return (255 - levels if self.counts_from_white else levels).astype(np.uint8)


def common_range(extents: Sequence[np.ndarray] | np.ndarray, mend: str = "Pass --pixel-range LOW,HIGH.") -> PixelRange:
    """From the least to the greatest value of all images. It is refused if a few strays would leave the rest flat."""
    known = np.asarray(extents)[~np.isnan(extents).any(axis=1)]
    if not len(known) or known[:, 0].min() == known[:, 1].max():
        raise ElementsError(f"The images of more than 8 bits hold one value or none, so they give no range. {mend}")
    low, high = float(known[:, 0].min()), float(known[:, 1].max())
    usual_low, usual_high = (
        np.percentile(known[:, 2], 10, method="lower"),
        np.percentile(known[:, 3], 90, method="higher"),
    )
    if usual_high - usual_low < _LEAST_SHARE * (high - low):
        raise ElementsError(
            f"The images' values run from {low:g} to {high:g}, but nearly all lie from {usual_low:g} to "
            f"{usual_high:g}. The rest may be faults, or the very thing to see. Which are black and white? {mend}"
        )
    if low >= 0 and high <= _WHITE_IN_16_BITS < 2 * (high - low):  # an ordinary 16-bit picture, as a viewer shows it
        low, high = 0, _WHITE_IN_16_BITS
    return require_contrast(known, (low, high), _MOST_FLAT, f"They may be in different units. {mend}")


def require_contrast(extents: np.ndarray, pixel_range: PixelRange, most_flat: float, mend: str) -> PixelRange:
    """The range, unless it leaves more than the share `most_flat` of the images without their contrast."""
    (low, high), ends = pixel_range, extents[:, :2]
    is_flat = (np.ptp(ends.clip(low, high), axis=1) < (high - low) / 255) & (ends[:, 0] < ends[:, 1])
    if is_flat.mean() > most_flat:
        first = ends[is_flat][0]
        raise ElementsError(
            f"With {low:g} as black and {high:g} as white, {is_flat.sum():,} of {len(ends):,} images would be flat, "
            f"such as one whose values run from {first[0]:g} to {first[1]:g}. {mend}"
        )
    return pixel_range


def checked_range(given: Any) -> PixelRange | None:
    """From two numbers, or text such as `0,4095`."""
    if given is None:
        return None
    try:
        low, high = map(float, given.split(",") if isinstance(given, str) else given)
    except (TypeError, ValueError):
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise ElementsError("--pixel-range takes the values of black and of white, the lower first, as in 0,4095.")
    return low, high
