"""What each chart of one model shows, and its caption. A function gives None if the report lacks the figures."""

from typing import Any

import numpy as np

from ..reports.report import Report
from .chart_kinds import Chart, Curves, Dots, HeatMap, Series, short
from .selection import ceiling_below_one, weakest_concepts

MOST_CONCEPTS = 24
_MOST_ACTIVATIONS = 32
_DRIFTS = {f"invariance_{name}": name for name in ("position", "size", "background")}
_POLICIES = {
    "intervention": "random order",
    "intervention_uncertain": "least certain first",
    "intervention_noisy": "80% expert",
}


def _shown_concepts(report: Report) -> tuple[list[int], list[str], list[str]]:
    """The places and the labels of the concepts that a chart has room for, and what that leaves out."""
    places = {name: place for place, name in enumerate(report.concepts)}
    names = weakest_concepts(report, MOST_CONCEPTS)
    left_out = [f"Only the {len(names)} weakest of {len(places):,} concepts."] if len(names) < len(places) else []
    return [places[name] for name in names], [short(name) for name in names], left_out


def _concept_matrix(report: Report, key: str, neutral: float = 0, **words: Any) -> HeatMap | None:
    if key not in report.detail:
        return None
    places, names, left_out = _shown_concepts(report)
    values = np.array(report.detail.get(key), dtype=float)[np.ix_(places, places)]
    left_out.append(f"An empty cell is {neutral:g}." + (" A dash is undefined." if np.isnan(values).any() else ""))
    low, high = np.nanmin(values, initial=neutral), np.nanmax(values, initial=1)
    return HeatMap(
        rows=names, columns=names, values=values, low=low, neutral=neutral, high=high, left_out=left_out, **words
    )


def _concept_dots(report: Report, keys: dict[str, str], **words: Any) -> Dots | None:
    places, names, left_out = _shown_concepts(report)
    rows = list(report.concepts.values())
    series = [Series(label, [rows[place].get(key) for place in places]) for key, label in keys.items()]
    if not any(one.points() for one in series):
        return None
    if any(None in one.values for one in series):
        left_out.append("Undefined figures have no point.")
    return Dots(rows=names, series=series, y_label="concept", least_reach=0.4, left_out=left_out, **words)


def confusion(report: Report) -> HeatMap | None:
    return _concept_matrix(
        report,
        "confusion",
        title="Which concepts are confused",
        caption="Of the images that have a row's concept, the share on which the column's concept has the top score "
        "of their group. A faithful model is all diagonal.",
        x_label="read as",
        y_label="true concept",
        bar_label="share of the row's images",
    )


def responses(report: Report) -> HeatMap | None:
    return _concept_matrix(
        report,
        "responses",
        title="Sensitivity and cross-talk",
        caption="Scenes are drawn again with the row's concept changed to another of its group. The diagonal is the "
        "drop of its own score, at best 1. The scores of other groups should not move.",
        x_label="score that moves",
        y_label="concept changed in the scene",
        bar_label="mean move (1 is from absent to present)",
    )


def impurity(report: Report) -> HeatMap | None:
    return _concept_matrix(
        report,
        "purity",
        neutral=0.5,
        title="What each output tells of other concepts",
        caption="At 0.5 an output tells nothing. Even the true concepts lie above that within a group, and across "
        "groups wherever concepts go together in the test images. Impurity is the distance from their own matrix.",
        x_label="concept that is predicted",
        y_label="from this concept's output",
        bar_label="AUROC, either way round",
    )


def invariance(report: Report) -> Dots | None:
    return _concept_dots(
        report,
        _DRIFTS,
        title="Invariance",
        caption="Scenes are drawn again with only their positions, sizes or ground changed. No score should move.",
        x_label="mean move (1 is from absent to present)",
    )


def leakage(report: Report) -> Dots | None:
    return _concept_dots(
        report,
        {"leakage": "leakage"},
        title="Concept-task leakage",
        caption="What each concept's output tells of the class beyond the concept itself. Soft scores seldom give 0.",
        x_label="share of the class's entropy",
    )


def intervention_curve(report: Report) -> Curves | None:
    curves: dict[str, Any] = {label: report.detail.get(key) for key, label in _POLICIES.items()}
    series = [Series(label, curve) for label, curve in curves.items() if curve]
    if not series:
        return None
    step = "concepts" if report.protocol < 3 else "groups of concepts"
    steps = "" if step == "concepts" else " A step corrects a whole exclusive group, or one free concept."
    return Curves(
        title="Intervention curve",
        caption="Class accuracy as an expert corrects concepts, through the model's own head if it hands one over, "
        "and otherwise through a fitted one. It can fall if the head relies on what the scores leak." + steps,
        x_label=f"{step} corrected",
        y_label="class accuracy",
        series=series,
        ceiling=ceiling_below_one(report),
        left_out=["Measured at 32 even steps, and joined by straight lines."] if len(series[0].values) > 33 else [],
    )


def matches(report: Report) -> HeatMap | None:
    if "match_matrix" not in report.detail:
        return None
    (places, names, left_out), columns = _shown_concepts(report), report.detail["match_matrix"]
    pairs = [report.detail["match"].get(list(report.concepts)[place]) for place in places]
    paired = {place: pair["column"] for place, pair in enumerate(pairs) if pair}
    shown = list(dict.fromkeys([*paired.values(), *columns]))[: MOST_CONCEPTS + 6]
    if len(shown) < (count := report.dead_columns.remarks.get("columns", 0)):
        left_out.append(f"Only {len(shown)} of {count:,} columns: the paired and the strongest.")
    return HeatMap(
        title="Which column stands for which concept",
        caption="A frame marks the column that each concept was paired with. Orange columns are low where the "
        "concept is present.",
        x_label="concept",
        y_label="the model's column",
        bar_label="AUROC",
        rows=[short(name) for name in shown],
        columns=names,
        values=np.array([columns[name] for name in shown], dtype=float)[:, places],
        neutral=0.5,
        has_figures=False,
        marked=[(shown.index(column), place) for place, column in paired.items()],
        left_out=left_out,
    )


def label_errors(report: Report, within: bool) -> HeatMap | None:
    """Both kinds show the same activations: those where either correlation is largest."""
    places, names, left_out = _shown_concepts(report)
    stored = {False: report.detail.get("rho"), True: report.detail.get("rho_within")}
    matrices = {kind: np.array(matrix, dtype=float)[places] for kind, matrix in stored.items() if matrix}
    if within not in matrices:
        return None
    largest = np.nan_to_num(np.abs(np.concatenate(list(matrices.values())))).max(axis=0)
    strongest = np.argsort(-largest, kind="stable")[:_MOST_ACTIVATIONS]
    if len(strongest) < len(largest):
        left_out.append(f"Only the {len(strongest)} most correlated of {len(largest):,} activations.")
    name = "ρ within" if within else "ρ"
    labels = f" of {report.provenance['labels']}" if report.provenance.get("labels") else ""
    meaning = (
        "The concept itself is held fixed here, so strong colour marks systematic errors."
        if within
        else "Random errors colour this map too, because they follow the concept itself."
    )
    return HeatMap(
        title=f"Label errors{labels} against activations: {name}",
        caption=f"Each cell correlates a concept's label errors with one activation. {meaning}",
        x_label="activation, strongest first",
        y_label="concept",
        bar_label=name,
        rows=names,
        columns=[str(number) for number in strongest],
        values=matrices[within][:, strongest],
        low=-1,
        has_figures=False,
        left_out=left_out,
    )


def label_error_charts(report: Report) -> list[HeatMap]:
    return [chart for within in (False, True) if (chart := label_errors(report, within))]


def every_chart(report: Report) -> list[Chart]:
    makers = (matches, confusion, responses, impurity, invariance, leakage, intervention_curve)
    return [*(chart for make in makers if (chart := make(report))), *label_error_charts(report)]
