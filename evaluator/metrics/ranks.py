"""Ranks that claim no more than the data can show."""

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def shared_ranks(best_first: Sequence[T], is_clearly_better: Callable[[T, T], bool]) -> list[int]:
    """The rank of each item. One shares the rank of the current rank's leader, unless that is clearly better.

    Comparing with the leader keeps one noisy item from chaining all ranks into one.
    """
    ranks: list[int] = []
    leader = 0
    for place, item in enumerate(best_first):
        if place and is_clearly_better(best_first[leader], item):
            leader = place
        ranks.append(leader + 1)
    return ranks
