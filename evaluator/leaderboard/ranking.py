"""Ranks that claim no more than seeds and test images can show."""

from collections.abc import Sequence

import numpy as np

from ..metrics.intervals import Estimate, difference


def ranks(credits: Sequence[np.ndarray]) -> list[int]:
    """The rank of each entry, from its h* on each seed and image (seeds, n).

    Going down by mean, an entry shares the rank of the current rank's leader unless the 95% interval of their
    difference excludes 0. Comparing with the leader keeps one noisy entry from chaining all ranks into one.
    """
    order = sorted(range(len(credits)), key=lambda entry: -credits[entry].mean())
    found, leader = [1] * len(credits), order[0] if order else 0
    for place, entry in enumerate(order[1:], start=2):
        if difference(credits[leader], credits[entry]).interval().low > 0:
            leader, found[entry] = entry, place
        found[entry] = found[leader]
    return found


def mean_interval(credits: np.ndarray) -> Estimate:
    """Mean h*, with an interval over both seeds and images."""
    value, low, high = difference(credits, np.zeros_like(credits[:1])).interval()
    return Estimate(value, max(0.0, low), min(1.0, high))
