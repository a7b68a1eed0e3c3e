"""Greater, less and equivalent, each at the 5% level over both test images and training sets."""

import math

import numpy as np

from elements_gen import ElementsError
from elements_gen.common.errors import suggestion

from ..metrics.intervals import Difference, combined, over_seeds
from ..reports.comparison import Runs, means_the_same, over_rows
from ..reports.registry import definitions
from ..reports.report import Report
from ..reports.seeds import seed_of, seeds_of_one

LEVEL = 0.90
"""Of the two-sided interval, so that each of its ends is a one-sided test at 5%."""
MIN_SEEDS, MIN_IMAGES = 3, 30

Side = list[Report]


class Refuted(AssertionError):
    """The data speak against the claim."""


class Inconclusive(AssertionError):
    """The data can neither support nor refute the claim."""


def _values(side: Side, metric: str) -> np.ndarray:
    for report in side:
        if report.metric(metric).value is None:
            raise Inconclusive(f"Inconclusive: {report.name} has no {metric}. {report.metric(metric).reason}")
    return np.array([report.metric(metric).value for report in side])


def _seeds(side: Side) -> list[int | None]:
    return [seed_of(report) for report in side]


def _difference(sides: list[Side], constant: float, metric: str) -> Difference:
    """Between the two sides, or between the only one and `constant`. It is paired over seeds where they share them."""
    values = [_values(side, metric) for side in sides]
    are_paired = len(sides) == 2 and _seeds(sides[0]) == _seeds(sides[1])
    varying = [values[0] - values[1]] if are_paired else values
    variances = over_seeds(*varying, new_training_set=True) + over_rows(sides, metric)
    return combined(values[0].mean(), values[1].mean() if len(sides) == 2 else constant, variances)


def _describe(side: Side, mean: float) -> str:
    provenance = side[0].provenance
    if "on" not in provenance:  # a diagnostic of the user's own data
        return f"{side[0].name}: {mean:.4f}"
    return (
        f"{side[0].name} on {provenance['on']}: {mean:.4f} ({provenance['test_rows']:,} images, seeds {_seeds(side)})"
    )


def _check_metric(metric: str, reports: list[Report]) -> None:
    known = [*definitions(), *reports[0].metrics]
    if metric not in known:
        raise ElementsError(f"{metric} is not a metric. {suggestion(str(metric), known)} Pass a margin as margin=.")
    if not means_the_same(metric, reports):
        raise ElementsError(f"{metric} means different things in these reports' protocols. Score the older again.")


def _test(first: Runs, second: Runs | float, metric: str, claim: str, low: float, high: float) -> Difference:
    """The claim is that first − second lies between `low` and `high`."""
    __tracebackhide__ = True
    if isinstance(first, int | float):
        raise ElementsError("The reports come first, and a constant second.")
    if isinstance(second, int | float):
        sides, constant = [seeds_of_one(first)], float(second)
    else:
        sides, constant = [seeds_of_one(first), seeds_of_one(second)], 0.0
    _check_metric(metric, [report for side in sides for report in side])
    difference = _difference(sides, constant, metric)
    _, lowest, highest = difference.interval(LEVEL)
    second_text = _describe(sides[1], difference.second) if len(sides) == 2 else f"the constant {constant:.4f}"
    figures = (
        f"{metric}: {claim}\n  first:  {_describe(sides[0], difference.first)}\n  second: {second_text}\n"
        f"  difference {difference.value:+.4f}, {LEVEL:.0%} interval {lowest:+.4f} to {highest:+.4f}"
    )
    of_the_data = sides[0][0].definition(metric).of_the_data
    for side in sides:
        has_seeds = of_the_data or len(set(_seeds(side))) >= MIN_SEEDS  # all seeds share the data's figure
        if not has_seeds or side[0].provenance.get("test_rows", MIN_IMAGES) < MIN_IMAGES:
            raise Inconclusive(
                f"Inconclusive: a side needs {MIN_SEEDS} distinct seeds and {MIN_IMAGES} images. {figures}"
            )
    lacks_interval = of_the_data and any(side[0].metric(metric).low is None for side in sides)
    if lacks_interval or not difference.error:
        raise Inconclusive(f"Inconclusive: nothing shows how {metric} varies. Compare its values yourself. {figures}")
    if lowest > low and highest < high:
        return difference
    if highest < low or lowest > high:
        raise Refuted(f"Refuted. {figures}")
    raise Inconclusive(f"Inconclusive: use more seeds, test images or training rows. {figures}")


def assert_greater(first: Runs, second: Runs | float, metric: str = "h_star", *, margin: float = 0) -> Difference:
    """Claim that `first` exceeds `second`.

    Args:
        first: A report for each seed.
        second: The same, or a constant.
        metric: The metric's key.
        margin: By more than this.

    Returns:
        The difference, if the data support the claim. Otherwise it raises `Refuted` or `Inconclusive`.
    """
    __tracebackhide__ = True
    return _test(first, second, metric, f"first > second + {margin:g}", margin, math.inf)


def assert_less(first: Runs, second: Runs | float, metric: str = "h_star", *, margin: float = 0) -> Difference:
    """Claim that `first` falls short of `second`.

    Args:
        first: A report for each seed.
        second: The same, or a constant.
        metric: The metric's key.
        margin: By more than this.

    Returns:
        The difference, if the data support the claim. Otherwise it raises `Refuted` or `Inconclusive`.
    """
    __tracebackhide__ = True
    return _test(first, second, metric, f"first < second - {margin:g}", -math.inf, -margin)


def assert_equivalent(first: Runs, second: Runs | float, metric: str = "h_star", *, margin: float) -> Difference:
    """Claim that the two hardly differ, by two one-sided tests.

    Args:
        first: A report for each seed.
        second: The same, or a constant.
        metric: The metric's key.
        margin: The largest difference, either way, that would not matter.

    Returns:
        The difference, if the data support the claim. Otherwise it raises `Refuted` or `Inconclusive`.
    """
    __tracebackhide__ = True
    if not margin > 0:
        raise ElementsError("Equivalence needs a margin above 0: the largest difference that would not matter.")
    return _test(first, second, metric, f"first and second within {margin:g}", -margin, margin)
