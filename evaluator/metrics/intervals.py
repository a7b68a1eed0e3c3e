"""95% intervals for accuracies and for differences that images and seeds make uncertain, and ranks that heed them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy.special import stdtrit

from .limits import Estimate, Uncertain, mean_of_cells, proportion

T = TypeVar("T")
Z = 1.959963984540054
"""A normal variable lies within this many deviations of its mean 95% of the time."""


def accuracy(correct: np.ndarray) -> Estimate:
    """The mean of the columns' means of `correct` (n,) or (n, K), which lie from 0 to 1 or are NaN."""
    return mean_of_cells(correct).interval()


def paired_difference(differences: np.ndarray) -> Uncertain:
    """The same for the `differences` of two sets of answers, which lie from -1 to 1."""
    return mean_of_cells((differences + 1) / 2).through(lambda mean: 2 * mean - 1)


def of_average_precision(precisions: np.ndarray, positives: np.ndarray) -> Uncertain:
    """As a share of the positives (Boyd et al., 2013), but of half of them: high-scoring negatives vary as much."""
    return proportion(precisions * positives / 2, positives / 2)


def student_quantile(level: float, freedom: float) -> float:
    """The t for which P(|T| < t) = `level`, for Student's T. Its degrees of `freedom` need not be whole."""
    return float(stdtrit(freedom, (1 + level) / 2))


@dataclass(frozen=True)
class Difference:
    """Two figures, and how uncertain the gap between them is."""

    first: float
    second: float
    error: float
    """The standard error of `value`."""
    freedom: float
    """The degrees of freedom of `error`."""

    @property
    def value(self) -> float:
        return self.first - self.second

    def interval(self, level: float = 0.95) -> Estimate:
        """`value`, with Student's interval of this coverage."""
        half_width = student_quantile(level, self.freedom) * self.error
        return Estimate(self.value, self.value - half_width, self.value + half_width)


Variance = tuple[float, float]
"""One independent part of a difference's variance, and its degrees of freedom."""


def over_images(first: np.ndarray, second: np.ndarray, paired: bool) -> list[Variance]:
    """The variance of a difference that comes from the choice of test images, from each side's figures (seeds, n).

    It has one part if both sides saw the same images, and so are `paired`. Otherwise it has one for each side.
    """
    first_means, second_means = first.mean(axis=0), second.mean(axis=0)
    if paired:
        return [_variance_of_mean(first_means - second_means)]
    return [_variance_of_mean(first_means), _variance_of_mean(second_means)]


def _variance_of_mean(figures: np.ndarray) -> Variance:
    """One image's worth is added, as in Agresti and Min's interval, so a few identical results never look certain."""
    image_count = len(figures)
    sum_of_squares = figures.var() * image_count + 1
    return sum_of_squares / image_count**2, max(1, image_count - 1)


def over_seeds(*sides: np.ndarray, new_training_set: bool = False) -> list[Variance]:
    """The variance that comes from the choice of training rows: one part for each side with several seeds.

    Each of `sides` holds a figure for each seed, which trains on a new resample of the training rows. More seeds pin
    down the result on this training set, but do not shrink how much it would change on another. That change counts if
    the claim is about a `new_training_set`.
    """
    parts: list[Variance] = []
    for figures in sides:
        seed_count = len(figures)
        if seed_count < 2:
            continue
        share = 1 / seed_count
        if new_training_set:
            share += 1
        parts.append((figures.var(ddof=1) * share, seed_count - 1))
    return parts


def combined(first: float, second: float, parts: list[Variance]) -> Difference:
    """The difference of two figures from the independent `parts` of its variance, with Welch's degrees of freedom."""
    variance = sum(part for part, _ in parts)
    freedom = 1.0
    if variance > 1e-30:
        freedom = variance**2 / sum(part**2 / part_freedom for part, part_freedom in parts)
    return Difference(float(first), float(second), math.sqrt(variance), float(freedom))


def difference(first: np.ndarray, second: np.ndarray) -> Difference:
    """The difference between the means of two sides' figures (seeds, n), on the same images and training set."""
    image_parts = over_images(first, second, paired=True)
    seed_parts = over_seeds(first.mean(axis=1), second.mean(axis=1))
    return combined(first.mean(), second.mean(), image_parts + seed_parts)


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
