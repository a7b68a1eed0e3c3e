"""Charts as matplotlib figures. No pyplot: nothing here touches a user's own figures or backend."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from .chart_kinds import BLUE, COLORS, GREY, MARKERS, ORANGE, Chart, Curves, Dots, HeatMap

__all__ = ["BLUE", "COLORS", "GREY", "MARKERS", "ORANGE", "canvas", "draw", "literal", "style"]

_SHADES = LinearSegmentedColormap.from_list("signed", [ORANGE, "white", BLUE])
_CEILING: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1, "label": "ceiling"}


def literal(text: str) -> str:
    """Users' words, which matplotlib must not read as mathematics."""
    return text.replace("$", r"\$")


def canvas(width: float, height: float, rows: int = 1, columns: int = 1, **options: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = figure.subplots(rows, columns, **options)
    for panel in figure.axes:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def style(number: int) -> dict[str, Any]:
    return {"color": COLORS[number % 8], "marker": MARKERS[(number + number // 8) % 8]}


def _dots(chart: Dots) -> tuple[Figure, Axes]:
    figure, axes = canvas(6.5, 1.5 + 0.28 * len(chart.rows))
    for number, series in enumerate(chart.series):
        values = np.array(series.values, dtype=float)
        look = style(number) | ({"markerfacecolor": "none", "markersize": 8} if number else {"markersize": 5})
        axes.plot(values, range(len(values)), linestyle="", label=series.label, clip_on=False, **look)
        if whiskers := series.whiskers():
            axes.hlines(*zip(*whiskers, strict=True), color=COLORS[number])
    if chart.ceiling is not None:
        axes.axvline(chart.ceiling, **_CEILING)
    axes.set_yticks(range(len(chart.rows)), map(literal, chart.rows))
    low, high = chart.limits
    axes.set(xlim=(low - 0.02, high + 0.02), ylim=(len(chart.rows) - 0.5, -0.5))
    axes.grid(alpha=0.25)
    return figure, axes


def _curves(chart: Curves) -> tuple[Figure, Axes]:
    figure, axes = canvas(6, 3.6)
    for number, series in enumerate(chart.series):
        look = style(number) | {"markersize": 4, "markevery": max(1, chart.steps // 16)}
        axes.plot(np.array(series.values, dtype=float), label=series.label, clip_on=False, **look)
    if chart.ceiling is not None:
        axes.axhline(chart.ceiling, **_CEILING)
    axes.set_ylim(0, 1)
    axes.xaxis.get_major_locator().set_params(integer=True)
    return figure, axes


def _heat_map(chart: HeatMap) -> tuple[Figure, Axes]:
    cell_width, cell_height = (0.36, 0.33) if chart.has_figures else (0.2, 0.22)
    figure, axes = canvas(max(5.5, 3.2 + cell_width * len(chart.columns)), 2.2 + cell_height * len(chart.rows))
    strengths = np.linspace(chart.strength(chart.low), chart.strength(chart.high), 64)
    shades = LinearSegmentedColormap.from_list("part", _SHADES((strengths + 1) / 2))
    image = axes.imshow(chart.values, cmap=shades, vmin=chart.low, vmax=chart.high, aspect="auto")
    for (row, column), value in np.ndenumerate(chart.values):
        if words := chart.cell_text(value):
            color = "white" if np.isfinite(value) and chart.strength(value) > 0.7 else "black"
            axes.text(column, row, words, ha="center", va="center", size=7, color=color)
    for row, column in chart.marked:
        axes.plot(column, row, "s", markerfacecolor="none", color="black", markersize=11)
    axes.set_xticks(range(len(chart.columns)), map(literal, chart.columns), rotation=90)
    axes.set_yticks(range(len(chart.rows)), map(literal, chart.rows))
    figure.colorbar(image, ax=axes, label=chart.bar_label)
    return figure, axes


def draw(chart: Chart) -> Figure:
    """The chart without its title and caption, which a paper sets itself."""
    if isinstance(chart, HeatMap):
        figure, axes = _heat_map(chart)
    else:
        assert isinstance(chart, Dots | Curves)
        figure, axes = _dots(chart) if isinstance(chart, Dots) else _curves(chart)
        figure.legend(loc="outside upper center", ncols=4, frameon=False, fontsize=9)
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
    if chart.left_out:
        figure.supxlabel("\n".join(chart.left_out), size=8, color=GREY)
    return figure
