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


def difference(first: np.ndarray, second: np.ndarray, *, paired: bool = True) -> Difference:
    """Compare two sets of per-image figures (seeds, n), on the same images if `paired`.

    The variance over images and each side's variance over seeds add, with Welch's degrees of freedom. One image's
    worth is added either way, as in Agresti and Min's interval, so that a few identical results never look certain.
    """
    images = [first.mean(axis=0) - second.mean(axis=0)] if paired else [first.mean(axis=0), second.mean(axis=0)]
    parts = [((one.var() * len(one) + 1) / len(one) ** 2, max(1, len(one) - 1)) for one in images]
    parts += [(one.mean(axis=1).var(ddof=1) / len(one), len(one) - 1) for one in (first, second) if len(one) > 1]
    variance = sum(part for part, _ in parts)
    freedom = variance**2 / sum(part**2 / degrees for part, degrees in parts)
    return Difference(float(first.mean()), float(second.mean()), math.sqrt(variance), float(freedom))
