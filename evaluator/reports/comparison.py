"""Paired differences between models that were scored on the same images."""

from collections.abc import Sequence

import numpy as np

from elements_gen import ElementsError
from elements_gen.common.lazy import DISPLAYS

from ..metrics.intervals import Variance, Z, combined, over_images, over_seeds
from .records import Comparison
from .report import Report
from .seeds import seeds_of_one

Runs = Report | Sequence[Report]
"""One report, or one for each seed of a method."""
_FREEDOM_OF_AN_INTERVAL = 30


def same_images(first: list[Report], second: list[Report]) -> bool:
    return first[0].provenance.get("test_digest") == second[0].provenance.get("test_digest")


def means_the_same(key: str, reports: list[Report]) -> bool:
    """Whether the metric has one meaning under all the protocols of `reports`."""
    is_one_protocol = len({report.protocol for report in reports}) == 1
    return is_one_protocol or not any(report.is_outdated(key) for report in reports)


def per_image(runs: list[Report], key: str) -> np.ndarray:
    """(seeds, n)."""
    return np.stack([report.images(key) for report in runs])


def over_rows(sides: list[list[Report]], metric: str) -> list[Variance]:
    """The variance that one side's figure, or the difference of two, owes to the rows. Shared images are paired."""
    stored = [side[0].metric(metric).variance_over_rows() for side in sides]
    if None not in stored:
        return [variance for variance in stored if variance]
    if all(metric in report.per_image for side in sides for report in side):
        first = per_image(sides[0], metric)
        if len(sides) == 1:
            return over_images(first, np.zeros_like(first), paired=True)
        return over_images(first, per_image(sides[1], metric), paired=same_images(*sides))
    variances: list[Variance] = []
    for side in sides:  # without a figure for each image, the side's own interval must do
        figure = side[0].metric(metric)
        standard_error = ((figure.high or 0) - (figure.low or 0)) / (2 * Z)
        variances.append((standard_error**2, _FREEDOM_OF_AN_INTERVAL))
    return variances


class Comparisons(dict[str, Comparison]):
    """A dictionary of differences by metric. Jupyter shows it as a table and a figure."""

    first: list[Report]
    second: list[Report]

    def limits(self, key: str) -> list[str]:
        """For each side, ≥ or ≤ if its figure is only a limit, and otherwise nothing."""
        return [max(report.metric(key).limit for report in side) for side in (self.first, self.second)]

    def __repr__(self) -> str:
        shown = [key for key in ("h_star", "h") if key in self] or list(self)[:2]
        parts = [f"{self.first[0].name!r} - {self.second[0].name!r}"]
        parts += [f"{key}={self[key]['value']:+.3f}" for key in shown]
        return f"Comparisons({', '.join(parts)}, {len(self) - len(shown)} more metrics)"

    def _repr_html_(self) -> str:
        return DISPLAYS["comparison"](self)


def compare(first: Runs, second: Runs) -> Comparisons:
    """The difference between two models, or two methods, in each metric that both have.

    Args:
        first: A report, or one for each seed of a method.
        second: The same for the other side, on the same test images.

    Returns:
        A dictionary by metric: `first`, `second`, and their difference `value`. `low` and `high` are its 95% interval;
        `over` says what that allows for. `about` says whether it is evidence of these two models, of their methods,
        or of their training data. A metric whose meaning differs between the reports' protocols is left out.
    """
    first_runs, second_runs = seeds_of_one(first), seeds_of_one(second)
    if not same_images(first_runs, second_runs):
        raise ElementsError("These reports are on different test images. Score both on one dataset and domain.")
    reports = first_runs + second_runs
    comparisons = Comparisons(
        (key, _compare_metric(key, first_runs, second_runs))
        for key in reports[0].metrics
        if all(report.metric(key).value is not None for report in reports) and means_the_same(key, reports)
    )
    comparisons.first, comparisons.second = first_runs, second_runs
    return comparisons


def _compare_metric(key: str, first: list[Report], second: list[Report]) -> Comparison:
    first_values = np.array([report.metrics[key].value for report in first])
    second_values = np.array([report.metrics[key].value for report in second])
    first_mean, second_mean = float(first_values.mean()), float(second_values.mean())
    comparison = Comparison(first=first_mean, second=second_mean, value=first_mean - second_mean)

    has_seeds = min(len(first), len(second)) > 1
    comparison["about"] = "the two methods" if has_seeds else "these two models"
    if first[0].definition(key).of_the_data:
        comparison["about"] = "the training data"
        variances = [side[0].metrics[key].variance_over_rows() for side in (first, second)]
        if variances[0] is None or variances[1] is None:
            return comparison
        interval = combined(first_mean, second_mean, [variances[0], variances[1]]).interval()
        over = "rows"
    elif variances_of_rows := [variance for variance in over_rows([first, second], key) if variance[0]]:
        interval = combined(
            first_mean, second_mean, variances_of_rows + over_seeds(first_values, second_values)
        ).interval()
        over = "images and seeds" if has_seeds else "images"
    elif has_seeds and max(np.ptp(first_values), np.ptp(second_values)) > 0:  # seeds that all agree show no spread
        interval = combined(first_mean, second_mean, over_seeds(first_values, second_values)).interval()
        over = "seeds"
    else:
        return comparison
    return comparison | Comparison(low=interval.low, high=interval.high, over=over)
