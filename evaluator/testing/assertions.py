"""Greater, less and equivalent, each at the 5% level over both test images and training sets."""

import math

import numpy as np

from elements_gen import ElementsError, suggestion

from ..metrics.intervals import Difference, Z, combined, over_images, over_seeds
from ..reports.comparison import OF_THE_DATA, Runs, listed, per_image, same_images
from ..reports.report import METRICS, Report

LEVEL = 0.90
"""Of the two-sided interval, so that each of its ends is a one-sided test at 5%."""
MIN_SEEDS, MIN_IMAGES = 3, 30


class Refuted(AssertionError):
    """The data speak against the claim."""


class Inconclusive(AssertionError):
    """The data can neither support nor refute the claim."""


def _values(reports: list[Report], metric: str) -> np.ndarray:
    for report in reports:
        if report.metrics[metric].value is None:
            raise Inconclusive(f"Inconclusive: {report.name} has no {metric}. {report.metrics[metric].reason}")
    return np.array([report.metrics[metric].value for report in reports])


def _difference(one: list[Report], other: list[Report] | float, metric: str) -> Difference:
    """Paired over images where the sides share them, and over seeds where they share those."""
    sides = [one, other] if isinstance(other, list) else [one]
    values = [_values(side, metric) for side in sides]
    seeds = [[report.provenance.get("seed") for report in side] for side in sides]
    varying = [values[0] - values[1]] if len(sides) == 2 and seeds[0] == seeds[1] else values
    parts = over_seeds(*varying, new_training_set=True)
    if all(metric in report.per_image for side in sides for report in side):
        first = per_image(one, metric)
        second = per_image(other, metric) if isinstance(other, list) else np.zeros_like(first)
        parts += over_images(first, second, paired=not isinstance(other, list) or same_images(one, other))
    else:  # an accuracy on other rows than the test's has an interval of its own
        own = [side[0].metrics[metric] for side in sides]
        parts += [((((m.high or 0) - (m.low or 0)) / (2 * Z)) ** 2, MIN_IMAGES) for m in own]
    return combined(values[0].mean(), values[1].mean() if isinstance(other, list) else other, parts)


def _describe(side: list[Report] | float, mean: float) -> str:
    if not isinstance(side, list):
        return f"the constant {mean:.4f}"
    about = side[0].provenance
    seeds = [report.provenance.get("seed") for report in side]
    return f"{side[0].name} on {about['on']}: {mean:.4f} ({about['test_rows']:,} images, seeds {seeds})"


def _test(first: Runs, second: Runs | float, metric: str, claim: str, low: float, high: float) -> Difference:
    """The claim is that first − second lies between `low` and `high`."""
    __tracebackhide__ = True
    if metric not in METRICS:
        raise ElementsError(f"{metric} is not a metric. {suggestion(str(metric), METRICS)} Pass a margin as margin=.")
    if isinstance(first, int | float):
        raise ElementsError("The reports come first, and a constant second.")
    one = listed(first)
    other = float(second) if isinstance(second, int | float) else listed(second)
    sides = [one, other] if isinstance(other, list) else [one]
    found = _difference(one, other, metric)
    _, lowest, highest = found.interval(LEVEL)
    figures = (
        f"{metric}: {claim}\n  first:  {_describe(one, found.first)}\n  second: {_describe(other, found.second)}\n"
        f"  difference {found.value:+.4f}, {LEVEL:.0%} interval {lowest:+.4f} to {highest:+.4f}"
    )
    for side in sides:
        seeds = {report.provenance.get("seed") for report in side}
        if len(seeds) < MIN_SEEDS or side[0].provenance["test_rows"] < MIN_IMAGES:
            raise Inconclusive(
                f"Inconclusive: a side needs {MIN_SEEDS} distinct seeds and {MIN_IMAGES} images. {figures}"
            )
    if metric in OF_THE_DATA or not found.error:
        raise Inconclusive(
            f"Inconclusive: seeds do not show how {metric} varies. Compare its values yourself. {figures}"
        )
    if lowest > low and highest < high:
        return found
    if highest < low or lowest > high:
        raise Refuted(f"Refuted. {figures}")
    raise Inconclusive(f"Inconclusive: use more seeds, test images or training rows. {figures}")


def assert_greater(first: Runs, second: Runs | float, metric: str = "h_star", *, margin: float = 0) -> Difference:
    """That `first` exceeds `second`, which may be a constant, by more than `margin`."""
    __tracebackhide__ = True
    return _test(first, second, metric, f"first > second + {margin:g}", margin, math.inf)


def assert_less(first: Runs, second: Runs | float, metric: str = "h_star", *, margin: float = 0) -> Difference:
    """That `first` falls short of `second`, which may be a constant, by more than `margin`."""
    __tracebackhide__ = True
    return _test(first, second, metric, f"first < second - {margin:g}", -math.inf, -margin)


def assert_equivalent(first: Runs, second: Runs | float, metric: str = "h_star", *, margin: float) -> Difference:
    """That the two differ by less than `margin` either way: two one-sided tests."""
    __tracebackhide__ = True
    if not margin > 0:
        raise ElementsError("Equivalence needs a margin above 0: the largest difference that would not matter.")
    return _test(first, second, metric, f"first and second within {margin:g}", -margin, margin)
