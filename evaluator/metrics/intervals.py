"""95% intervals for accuracies, and for differences that both images and seeds make uncertain."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

Z = 1.959963984540054


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def accuracy(credit: np.ndarray) -> Estimate:
    """The mean over columns of each column's mean, for `credit` (n,) or (n, K) in [0, 1] with NaN where unscored.

    The interval is Wilson's, at the number of independent trials that would give the observed variance. For 0s and
    1s that is n; the K cells of one image count for less than K trials as far as they fail together.
    """
    credit = credit.reshape(len(credit), -1).astype(np.float64)
    known = ~np.isnan(credit)
    credit, known = credit[:, known.any(axis=0)], known[:, known.any(axis=0)]
    means = np.array([math.fsum(column[there]) / there.sum() for column, there in zip(credit.T, known.T, strict=True)])
    value = math.fsum(means) / len(means)
    variance = np.square(np.nansum((credit - means) / known.sum(axis=0), axis=1) / len(means)).sum()
    trials = min(value * (1 - value) / variance, known.sum()) if variance > 1e-20 else known.any(axis=1).sum()
    centre = (value + Z**2 / (2 * trials)) / (1 + Z**2 / trials)
    reach = Z * math.sqrt(max(0, value * (1 - value)) / trials + (Z / trials) ** 2 / 4) / (1 + Z**2 / trials)
    return Estimate(value, float(max(0, min(value, centre - reach))), float(min(1, max(value, centre + reach))))


def student_quantile(level: float, freedom: float) -> float:
    """The t for which P(|T| < t) = `level`. With T = √ν tan θ, the density of θ is in proportion to cos^(ν−1) θ."""
    angles = np.linspace(0, min(np.pi / 2, 12 / math.sqrt(freedom)), 20_001)
    mass = np.cumsum(np.cos((angles[1:] + angles[:-1]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(level, mass / mass[-1], angles[1:]))


@dataclass(frozen=True)
class Difference:
    first: float
    second: float
    error: float
    """The standard error of `value`."""
    freedom: float

    @property
    def value(self) -> float:
        return self.first - self.second

    def interval(self, level: float = 0.95) -> Estimate:
        reach = student_quantile(level, self.freedom) * self.error
        return Estimate(self.value, self.value - reach, self.value + reach)


Variance = tuple[float, float]
"""One independent part of a difference's variance, and its degrees of freedom."""


def over_images(first: np.ndarray, second: np.ndarray, paired: bool) -> list[Variance]:
    """From per-image figures (seeds, n), on the same images if `paired`.

    One image's worth is added, as in Agresti and Min's interval, so that a few identical results never look certain.
    """
    images = [first.mean(axis=0) - second.mean(axis=0)] if paired else [first.mean(axis=0), second.mean(axis=0)]
    return [((one.var() * len(one) + 1) / len(one) ** 2, max(1, len(one) - 1)) for one in images]


def over_seeds(*sides: np.ndarray, new_training_set: bool = False) -> list[Variance]:
    """From each side's figure for each seed.

    Seeds resample one training set, so they differ as fresh training sets would. More seeds pin down the result on
    this set, but for a claim about a `new_training_set` their variance stays in full.
    """
    return [(one.var(ddof=1) * (new_training_set + 1 / len(one)), len(one) - 1) for one in sides if len(one) > 1]


def combined(first: float, second: float, parts: list[Variance]) -> Difference:
    """With Welch's degrees of freedom."""
    variance = sum(part for part, _ in parts)
    freedom = variance**2 / sum(part**2 / degrees for part, degrees in parts) if variance > 1e-30 else 1
    return Difference(float(first), float(second), math.sqrt(variance), float(freedom))


def difference(first: np.ndarray, second: np.ndarray) -> Difference:
    """Between per-image figures (seeds, n) on the same test images, for one fixed training set."""
    seeds = over_seeds(first.mean(axis=1), second.mean(axis=1))
    return combined(first.mean(), second.mean(), over_images(first, second, paired=True) + seeds)
