"""Confidence limits that hold on few rows, on rare events, and where errors bunch in a few images.

A mean of bounded values gets the limits of Gaffke (2005): each comes from the data with one more row that counts wholly
against it. Their Dirichlet distribution is matched by a Beta one, which for 0s and 1s is Clopper and Pearson's exactly.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri, stdtrit

Limits = tuple[np.ndarray, np.ndarray]


class Estimate(NamedTuple):
    """A value and the ends of its interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Uncertain:
    """One figure, or an array of them, with NaN where there is none."""

    value: np.ndarray
    _limits: Callable[[float, float], Limits]

    def limits(self, risk: float = 0.025, times: float = 1) -> Limits:
        """The lower and the upper limit, each wrong with at most this `risk`, if there were `times` as many rows."""
        with np.errstate(divide="ignore", invalid="ignore"):
            low, high = self._limits(risk, times)
        return np.minimum(low, self.value), np.maximum(high, self.value)

    def interval(self) -> Estimate:
        """Of one figure, at 95%."""
        return Estimate(float(self.value), *map(float, self.limits()))

    def through(self, rising: Callable[[np.ndarray], np.ndarray]) -> "Uncertain":
        """A function of the figure, which must rise with it."""

        def limits(risk: float, times: float) -> Limits:
            low, high = self.limits(risk, times)
            return rising(low), rising(high)

        return Uncertain(rising(self.value), limits)

    def widened(self, below: Any = 0, above: Any = 0, within: tuple[float, float] = (0, 1)) -> "Uncertain":
        """With room for a bias: the truth may lie this much further `below` or `above`."""

        def limits(risk: float, times: float) -> Limits:
            low, high = self.limits(risk, times)
            return np.maximum(low - below, within[0]), np.minimum(high + above, within[1])

        return Uncertain(self.value, limits)

    def lowest(self) -> Estimate:
        """The lowest of several figures, with a 95% interval that allows for its having been picked."""
        count = int((~np.isnan(self.value)).sum())
        low, high = self.limits()[0], self.limits(0.025 / count)[1]
        return Estimate(float(np.nanmin(self.value)), float(np.nanmin(low)), float(np.nanmin(high)))


def bounded_mean(value: Any, variance: Any, weight: Any, seen: tuple[float, float] = (0, 1)) -> Uncertain:
    """A mean from 0 to 1, with its `variance` over rows, and the share of it that the heaviest row has.

    `seen` are the lowest and the highest row. Where rows are alike, they give the added one the long tail that it has.
    """
    value, variance, weight = (np.asarray(part, dtype=np.float64) for part in (value, variance, weight))

    def limits(risk: float, times: float) -> Limits:
        low = _lower_limit(value, variance / times, weight / times, seen[1], risk)
        return low, 1 - _lower_limit(1 - value, variance / times, weight / times, 1 - seen[0], risk)

    return Uncertain(value, limits)


def _lower_limit(value: np.ndarray, variance: np.ndarray, weight: np.ndarray, top: float, risk: float) -> np.ndarray:
    mean = value / (1 + weight)  # with one more row, which is 0
    spread = (variance + weight * (value - mean) ** 2 + (weight * mean) ** 2) / (1 + weight) / (1 + 2 * weight)
    rows = np.maximum(mean * (top - mean) / spread - 1, 1e-3)
    limit = top * betaincinv(mean / top * rows, (1 - mean / top) * rows, risk)
    return np.where(np.minimum(value, top) < 1e-12, 0, limit)


def by_student(value: Any, standard_error: Any, freedom: float) -> Uncertain:
    value, standard_error = (np.asarray(part, dtype=np.float64) for part in (value, standard_error))

    def limits(risk: float, times: float) -> Limits:
        reach = stdtrit(freedom, 1 - risk) * standard_error / math.sqrt(times)
        return value - reach, value + reach

    return Uncertain(value, limits)


def proportion(count: Any, total: Any) -> Uncertain:
    with np.errstate(divide="ignore", invalid="ignore"):
        share = np.divide(count, total)
        return bounded_mean(share, share * (1 - share) / total, np.divide(1, total))


def mean_of_cells(cells: np.ndarray) -> Uncertain:
    """The mean of the columns' means of `cells` (n,) or (n, K), which lie from 0 to 1 and are NaN where not scored.

    Rows are what is drawn, so the cells of one image count for less than K trials as far as they fail together.
    """
    cells = cells.reshape(len(cells), -1).astype(np.float64)
    cells = cells[:, ~np.isnan(cells).all(axis=0)]
    scored = ~np.isnan(cells)
    counts = scored.sum(axis=0)
    value = math.fsum(math.fsum(column[~np.isnan(column)]) / n for column, n in zip(cells.T, counts, strict=True))
    value, weights = value / len(counts), scored / counts / len(counts)
    influences, row_weights = np.nansum((cells - value) * weights, axis=1), weights.sum(axis=1)
    rows = (value + influences[row_weights > 0] / row_weights[row_weights > 0]).clip(0, 1)
    return bounded_mean(value, np.square(influences).sum(), row_weights.max(), (rows.min(), rows.max()))


def halfway(first: Uncertain, second: Uncertain) -> Uncertain:
    """The mean of two independent figures, whose distances to their limits add in squares (Zou and Donner, 2008).

    That alone never reaches 0 or 1, however small the risk. So the limits also allow for both being off by as much.
    """
    value = (first.value + second.value) / 2

    def limits(risk: float, times: float) -> Limits:
        pairs = zip(first.limits(risk, times), second.limits(risk, times), strict=True)
        below, above = (np.hypot(one - first.value, other - second.value) / 2 for one, other in pairs)
        each = ndtr(ndtri(risk) / math.sqrt(2))
        low, high = np.mean([first.limits(each, times), second.limits(each, times)], axis=0)
        return np.minimum(value - below, low), np.maximum(value + above, high)

    return Uncertain(value, limits)


def share_of(cells: np.ndarray, possible: np.ndarray) -> Uncertain:
    """The mean of `cells` as a share of that of `possible`. It is NaN if there are no cells, or nothing is possible.

    Where `possible` is NaN, it is taken to be what it is elsewhere, and at most 1.
    """
    is_unpaired = ~np.isnan(cells) & np.isnan(possible)
    if not is_unpaired.any():
        return _paired_share(cells, possible)
    rest, weight = mean_of_cells(cells[is_unpaired]), is_unpaired.sum() / (~np.isnan(cells)).sum()
    paired = _paired_share(np.where(is_unpaired, np.nan, cells), possible)
    if np.isnan(paired.value):
        return Uncertain(rest.value, lambda risk, times: (rest.limits(risk, times)[0], np.array(np.inf)))
    most = mean_of_cells(np.where(np.isnan(cells), np.nan, possible))

    def limits(risk: float, times: float) -> Limits:
        ends = zip(paired.limits(risk, times), rest.limits(risk, times), most.limits(risk, times)[::-1], strict=True)
        low, high = ((1 - weight) * of_paired + weight * of_rest / of_most for of_paired, of_rest, of_most in ends)
        return low, high

    return Uncertain((1 - weight) * paired.value + weight * rest.value / most.value, limits)


def _paired_share(cells: np.ndarray, possible: np.ndarray) -> Uncertain:
    possible = np.where(np.isnan(cells), np.nan, possible)
    if not np.nansum(possible):
        return proportion(0, 0)
    if np.nanmin(possible) == 1:
        return mean_of_cells(cells)
    most = float(mean_of_cells(possible).value)
    ratio = float(mean_of_cells(cells).value) / most
    gaps = mean_of_cells((cells - ratio * possible + ratio) / (1 + ratio))  # from -ratio to 1, moved to lie from 0 to 1
    return gaps.through(lambda gap: ratio + (gap - gaps.value) * (1 + ratio) / most)


def stacked(figures: list[Uncertain]) -> Uncertain:
    """Single figures as one array."""

    def limits(risk: float, times: float) -> Limits:
        low, high = np.array([figure.limits(risk, times) for figure in figures]).reshape(-1, 2).T
        return low, high

    return Uncertain(np.array([figure.value for figure in figures]), limits)
