"""Every metric, built in or the user's. Reports, views, comparisons and the leaderboard's check all read this."""

import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from elements_gen import ElementsError

from .built_in import BUILT_IN, Better, Definition

PROTOCOL = 3
"""Raised with any change to what a metric means. That metric's `changed_in` then names the new number."""

MetricFunction = TypeVar("MetricFunction", bound=Callable[[Any], Any])

_KEY_PATTERN = r"[a-z][a-z0-9_]{0,63}"
_REPORT_FIELDS = (
    *("format", "name", "metrics", "verdict", "notes", "concepts", "detail", "per_image", "provenance"),
    *("user_metrics", "metric", "definition", "protocol", "systematic", "images", "save", "load"),
)

_declared: dict[str, Definition] = dict(BUILT_IN)


def definitions() -> Mapping[str, Definition]:
    """Every declared metric by its key, in the order in which reports show them."""
    return _declared


def metric(
    title: str | None = None,
    meaning: str | None = None,
    *,
    key: str | None = None,
    better: Better | None = None,
    short_title: str | None = None,
    tolerance: float = 0.005,
    origin: str = "the user",
    of_the_data: bool = False,
    changed_in: int = 1,
    concept_columns: Mapping[str, str] | None = None,
) -> Callable[[MetricFunction], MetricFunction]:
    """Declare a metric, which every later report then holds. Use it as a decorator.

    The function takes an `Evaluation`. It returns a number, a figure for each test image, or a `Measurement`, and
    raises `Undefined` where it has no value.

    Args:
        title: What tables call it. By default, its key.
        meaning: One line on what it measures. By default, the first line of the function's docstring.
        key: Its name in reports and assertions. By default, the function's name.
        better: "higher" or "lower", or None if neither is.
        short_title: For the heading of a narrow column.
        tolerance: How far the leaderboard's check lets a recomputed figure differ.
        origin: Who defined it.
        of_the_data: Whether it describes the training data, so that all seeds of a method share one figure.
        changed_in: The protocol in which its meaning last changed.
        concept_columns: The titles, by key, of its figures for each concept that tables show. By default, its own.

    Returns:
        The decorator, which leaves the function as it is.
    """
    if callable(title):
        raise ElementsError("`metric` takes arguments, so write @metric() and not @metric.")
    if better not in ("higher", "lower", None):
        raise ElementsError(f"better must be 'higher', 'lower' or None, not {better!r}.")

    def declare(function: MetricFunction) -> MetricFunction:
        name = key or function.__name__
        _require_free(name)
        _declared[name] = Definition(
            key=name,
            title=title or name,
            narrow_title=short_title,
            meaning=meaning or (function.__doc__ or "").strip().partition("\n")[0].removesuffix("."),
            better=better,
            tolerance=tolerance,
            origin=origin,
            of_the_data=of_the_data,
            changed_in=changed_in,
            columns=concept_columns,
            function=function,
        )
        return function

    return declare


def remove_metric(key: str) -> None:
    """Take back a metric of your own, so that later reports do not hold it.

    Args:
        key: The metric's key.
    """
    _require_free(key)
    _declared.pop(key, None)


def _require_free(key: str) -> None:
    """A user's metric may be declared again, as when a notebook's cell runs twice."""
    if not re.fullmatch(_KEY_PATTERN, key):
        raise ElementsError(f"{key} cannot be a metric's key. Pass a `key` of lower-case letters, digits and _.")
    if key in _REPORT_FIELDS:
        raise ElementsError(f"{key} names a part of every report. Choose another key.")
    if key in BUILT_IN:
        raise ElementsError(f"{key} is a built-in metric. Choose another key.")
