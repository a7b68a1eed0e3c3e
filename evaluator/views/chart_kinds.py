"""A chart as plain data. `svg` draws it for a page, and `charts` as a matplotlib figure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#6b7280"
COLORS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
MARKERS = "osD^vP*X"
_LONGEST_NAME = 40


def short(name: str) -> str:
    """A name that fits beside an axis."""
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"


@dataclass(frozen=True)
class Series:
    label: str
    values: Sequence[float | None]
    """None is not drawn."""
    intervals: Sequence[tuple[float, float] | None] = ()

    def points(self) -> list[tuple[int, float]]:
        return [(place, value) for place, value in enumerate(self.values) if value is not None]

    def whiskers(self) -> list[tuple[int, float, float]]:
        return [(place, *interval) for place, interval in enumerate(self.intervals) if interval]


@dataclass(frozen=True, kw_only=True)
class Chart:
    title: str
    caption: str
    x_label: str
    y_label: str
    left_out: Sequence[str] = ()
    """Sentences that are drawn within the chart, so that a saved copy has them too."""


@dataclass(frozen=True, kw_only=True)
class Dots(Chart):
    """A named row for each thing, with a point for each series."""

    rows: Sequence[str]
    series: Sequence[Series]
    ceiling: float | None = None
    least_reach: float = 1

    @property
    def limits(self) -> tuple[float, float]:
        values = [value for series in self.series for _, value in series.points()]
        return min(0, *values), max(self.least_reach, *values)


@dataclass(frozen=True, kw_only=True)
class Curves(Chart):
    """Shares from 0 to 1, at the steps 0, 1, 2 and so on."""

    series: Sequence[Series]
    ceiling: float | None = None

    @property
    def steps(self) -> int:
        return max(1, *(len(series.values) - 1 for series in self.series))


@dataclass(frozen=True, kw_only=True)
class HeatMap(Chart):
    rows: Sequence[str]
    columns: Sequence[str]
    values: np.ndarray
    """NaN is undefined."""
    bar_label: str
    low: float = 0
    neutral: float = 0
    """The value that has no colour. Higher ones are blue, and lower ones orange."""
    high: float = 1
    has_figures: bool = True
    marked: Sequence[tuple[int, int]] = ()

    def strength(self, value: float) -> float:
        """From -1 at `low` through 0 at `neutral` to 1 at `high`."""
        reach = max(self.high - self.neutral, self.neutral - self.low)
        return max(-1, min(1, (value - self.neutral) / reach))

    def cell_text(self, value: float) -> str:
        if math.isnan(value):
            return "–"
        if not self.has_figures or abs(value - self.neutral) < 0.005:
            return ""
        return f"{value:.2f}".replace("0.", ".") if abs(value) < 1 else f"{value:.2f}"
