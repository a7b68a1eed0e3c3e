"""Ranks that claim no more than seeds and test images can show. Each entry is its h* by seed and image (seeds, n)."""

from collections.abc import Sequence

import numpy as np

from ..metrics.intervals import Estimate, difference
from ..metrics.ranks import shared_ranks


def ranks(entries: Sequence[np.ndarray]) -> list[int]:
    """The rank of each entry. It shares its leader's unless the 95% interval of their difference excludes 0."""

    def is_clearly_better(leader: int, follower: int) -> bool:
        return difference(entries[leader], entries[follower]).interval().low > 0

    best_first = sorted(range(len(entries)), key=lambda number: -entries[number].mean())
    rank_of = dict(zip(best_first, shared_ranks(best_first, is_clearly_better), strict=True))
    return [rank_of[number] for number in range(len(entries))]


def mean_interval(entry: np.ndarray) -> Estimate:
    """Mean h*, with an interval over both seeds and images."""
    value, low, high = difference(entry, np.zeros_like(entry[:1])).interval()
    return Estimate(value, max(0.0, low), min(1.0, high))
