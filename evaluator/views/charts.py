"""The reports' charts, as data URIs. No pyplot: nothing here touches a user's own figures or backend."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from ..reports.report import Report
from .html import png_uri
from .selection import weakest_concepts

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#6b7280"
COLORS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
MARKERS = "osD^vP*X"
MOST_CONCEPTS = 24
_LONGEST_NAME = 32
_POLICIES = {
    "intervention": "random order",
    "intervention_uncertain": "least certain first",
    "intervention_noisy": "80% expert",
}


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


def _uri(figure: Figure) -> str:
    raw, small = io.BytesIO(), io.BytesIO()
    figure.savefig(raw, format="png", dpi=130)
    Image.open(raw).convert("RGB").quantize(256, Image.Quantize.FASTOCTREE).save(small, "PNG")
    return png_uri(small.getvalue())


def _shown_concepts(report: Report) -> tuple[list[int], list[str]]:
    """The places and the tick labels of the concepts that a chart has room for."""
    places = {name: place for place, name in enumerate(report.concepts)}
    names = weakest_concepts(report, MOST_CONCEPTS)
    half = _LONGEST_NAME // 2
    short_names = [name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}" for name in names]
    return [places[name] for name in names], [literal(name) for name in short_names]


def _say_what_is_left_out(figure: Figure, report: Report) -> None:
    if len(report.concepts) > MOST_CONCEPTS:
        figure.suptitle(f"The {MOST_CONCEPTS} weakest of {len(report.concepts):,} concepts", size=10, color=GREY)


def h_against_h_star(reports: Sequence[Report]) -> str | None:
    shown = [report for report in reports if report.h_star.value is not None and report.h.value is not None]
    if not shown:
        return None
    figure, axes = canvas(7.5, 1.1 + 0.32 * len(shown))
    rows = np.arange(len(shown))
    h, star = (np.array([report.metrics[key].value for report in shown]) for key in ("h", "h_star"))
    reach = np.abs(np.array([[report.h_star.low, report.h_star.high] for report in shown], dtype=float).T - star)
    axes.hlines(rows, star, h, color="#d1d5db", linewidth=3)
    axes.plot(h, rows, "o", color=GREY, markerfacecolor="white", markersize=9, label="h: a fitted head")
    axes.errorbar(star, rows, xerr=reach, fmt="o", color=BLUE, markersize=5, label="h*: the true rule")
    if (ceiling := shown[0].ceiling.value or 1) < 1:
        axes.axvline(ceiling, color=ORANGE, linestyle="--", linewidth=1, label="ceiling: what the concepts allow")
    axes.set_yticks(rows, [literal(report.name) for report in shown])
    axes.set(xlim=(-0.02, 1.03), ylim=(len(shown) - 0.5, -0.5), xlabel="class accuracy")
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    return _uri(figure)


def estimates_against_error(reports: Sequence[Report]) -> str | None:
    shown = [report for report in reports if report.acc_task.value is not None]
    if not shown:
        return None
    figure, axes = canvas(7.5, 1.1 + 0.32 * len(shown))
    rows = np.arange(len(shown))
    accuracies, estimates, bounds = (
        np.array([report.metric(key).value for report in shown], dtype=float)
        for key in ("acc_task", "estimated_error", "bound")
    )
    axes.plot(1 - accuracies, rows, "o", color=GREY, markerfacecolor="white", markersize=9, label="true")
    axes.plot(estimates, rows, "o", color=BLUE, markersize=5, label="estimated")
    axes.plot(bounds, rows, "|", color=ORANGE, markersize=11, markeredgewidth=2, label="bound")
    axes.set_yticks(rows, [literal(report.name) for report in shown])
    axes.set(ylim=(len(shown) - 0.5, -0.5), xlabel="concept error on the test rows")
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    return _uri(figure)


def error_heat_maps(report: Report) -> str | None:
    """Plain ρ beside ρ within, on the 64 activations where either is largest."""
    maps = {"ρ": report.detail.get("rho"), "ρ within": report.detail.get("rho_within")}
    places, names = _shown_concepts(report)
    matrices = {title: np.array(matrix)[places] for title, matrix in maps.items() if matrix}
    if not matrices:
        return None
    strongest = np.argsort(-np.abs(np.concatenate(list(matrices.values()))).max(axis=0))[:64]
    figure, axes = canvas(9, 1.1 + 0.2 * len(names), 1, len(matrices), sharey=True, squeeze=False)
    for panel, (title, matrix) in zip(axes[0], matrices.items(), strict=True):
        image = panel.imshow(matrix[:, strongest], cmap="RdBu_r", vmin=-0.8, vmax=0.8, aspect="auto")
        panel.set(
            title=f"{title}: largest {np.abs(matrix).max():.2f}", xlabel="activations, strongest first", xticks=[]
        )
        panel.set_yticks(range(len(matrix)), names)
    figure.colorbar(image, ax=axes, pad=0.01)
    _say_what_is_left_out(figure, report)
    return _uri(figure)


def concept_matrix(report: Report, key: str, rows: str, columns: str, low: float = 0) -> str | None:
    if key not in report.detail:
        return None
    places, names = _shown_concepts(report)
    matrix = np.array(report.detail.get(key), dtype=float)[np.ix_(places, places)]
    figure, axes = canvas(2.2 + 0.36 * len(names), 1.7 + 0.33 * len(names))
    axes.imshow(matrix, cmap="Blues", vmin=low, vmax=1, aspect="auto")
    for (row, column), value in np.ndenumerate(matrix):
        if abs(value - low) >= 0.005:
            color = "white" if value > low + 0.6 * (1 - low) else "#111827"
            axes.text(column, row, f"{value:.2f}".replace("0.", "."), ha="center", va="center", size=7, color=color)
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel=columns, ylabel=rows)
    _say_what_is_left_out(figure, report)
    return _uri(figure)


def match_matrix(report: Report) -> str | None:
    """Unnamed columns by concepts, with the pairs ringed."""
    if "match_matrix" not in report.detail:
        return None
    (places, names), columns = _shown_concepts(report), report.detail["match_matrix"]
    pairs = [report.detail["match"].get(list(report.concepts)[place]) for place in places]
    paired = [pair["column"] for pair in pairs if pair]
    shown = list(dict.fromkeys([*paired, *columns]))[: MOST_CONCEPTS + 6]
    figure, axes = canvas(3.2 + 0.3 * len(names), 1.7 + 0.2 * len(shown))
    image = axes.imshow(
        np.array([columns[name] for name in shown])[:, places], cmap="RdBu", vmin=0, vmax=1, aspect="auto"
    )
    axes.plot([k for k, pair in enumerate(pairs) if pair], range(len(paired)), "o", color="white", mec="black")
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(shown)), map(literal, shown), size=8)
    axes.set(xlabel="concept", ylabel=f"the {len(shown)} strongest of {report.dead_columns.note('columns'):,} columns")
    figure.colorbar(image, ax=axes, label="AUROC")
    return _uri(figure)


def _bars(axes: Axes, report: Report, keys: dict[str, str]) -> None:
    places, names = _shown_concepts(report)
    rows, height = np.arange(len(names)), 0.8 / len(keys)
    for number, (key, label) in enumerate(keys.items()):
        values = np.array([row.get(key) or 0 for row in report.concepts.values()])[places]
        axes.barh(rows - 0.4 + (number + 0.5) * height, values, height, label=label, color=COLORS[number])
    axes.set_yticks(rows, names)
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlim=(0, max(0.3, axes.get_xlim()[1])))


def concept_bars(report: Report, keys: dict[str, str], label: str) -> str | None:
    keys = {key: name for key, name in keys.items() if report.metric(key).value is not None}
    if not keys:
        return None
    figure, axes = canvas(5.8, 1.3 + 0.3 * min(MOST_CONCEPTS, len(report.concepts)))
    _say_what_is_left_out(figure, report)
    _bars(axes, report, keys)
    axes.set_xlabel(label)
    if len(keys) > 1:
        figure.legend(loc="outside lower right", ncols=3, frameon=False)
    return _uri(figure)


def intervention_curve(report: Report) -> str | None:
    if "intervention" not in report.detail:
        return None
    figure, axes = canvas(5.8, 3.4)
    for number, (key, label) in enumerate(_POLICIES.items()):
        if curve := report.detail.get(key):
            marked = max(1, len(report.concepts) // 16)
            axes.plot(curve, label=label, markersize=4, markevery=marked, clip_on=False, **style(number))
    if (ceiling := report.ceiling.value or 1) < 1:
        axes.axhline(ceiling, color=GREY, linestyle="--", linewidth=1, label="ceiling")
    figure.legend(loc="outside upper center", ncols=4, frameon=False, fontsize=8)
    axes.set(ylim=(0, 1), xlabel="concepts corrected", ylabel="class accuracy")
    axes.xaxis.get_major_locator().set_params(integer=True)
    return _uri(figure)
