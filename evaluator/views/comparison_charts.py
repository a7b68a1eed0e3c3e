"""What each chart of several models shows, and its caption. A function gives None if no report has the figures."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..reports.report import Report
from ..reports.verdict import some
from .chart_kinds import Dots, Series, short
from .names import display_name
from .selection import ceiling_below_one

MOST_MODELS = 40


def _series(reports: Sequence[Report], key: str, label: str, has_whiskers: bool) -> Series:
    metrics = [report.metric(key) for report in reports]
    intervals = [None if one.low is None or one.high is None else (one.low, one.high) for one in metrics]
    return Series(label, [metric.value for metric in metrics], intervals if has_whiskers else ())


def _model_dots(reports: Sequence[Report], labels: dict[str, str], **words: Any) -> Dots | None:
    """The first of the metrics in `labels` has whiskers, and a model that lacks it is left out."""
    first = next(iter(labels))
    defined = [report for report in reports if report.metric(first).value is not None]
    shown, left_out = defined[:MOST_MODELS], []
    if not shown:
        return None
    if lacking := len(reports) - len(defined):
        left_out.append(f"Left out for lack of a figure: {lacking:,} of {len(reports):,} models.")
    if len(shown) < len(defined):
        left_out.append(f"Only the first {len(shown)} of {len(defined):,} models.")
    series = [_series(shown, key, label, has_whiskers=key == first) for key, label in labels.items()]
    if any(None in one.values for one in series):
        left_out.append("Undefined figures have no point.")
    rows = [short(display_name(report)) for report in shown]
    return Dots(rows=rows, series=series, y_label="model", left_out=left_out, **words)


def h_against_h_star(reports: Sequence[Report]) -> Dots | None:
    is_multilabel = any(report.h_star.remarks.get("multilabel") for report in reports)
    return _model_dots(
        reports,
        {"h_star": "h*: the true rule", "h": "h: a fitted head"},
        title="h against h*",
        caption="Where h lies far above h*, a model is accurate although its scores do not mean their concepts. "
        "Whiskers are the 95% intervals of h*.",
        x_label="mean balanced accuracy over labels" if is_multilabel else "class accuracy",
        ceiling=ceiling_below_one(reports[0]) if reports else None,
    )


def interventions(reports: Sequence[Report]) -> Dots | None:
    return _model_dots(
        reports,
        {"intervention": "mean under intervention", "h_own": "own head, uncorrected"},
        title="Accuracy under intervention",
        caption="The mean is over none to all groups of concepts corrected. Whiskers are its 95% intervals.",
        x_label="class accuracy",
        ceiling=ceiling_below_one(reports[0]) if reports else None,
    )


def estimates_against_error(reports: Sequence[Report]) -> Dots | None:
    chart = _model_dots(
        reports,
        {"acc_task": "true", "estimated_error": "estimated", "bound": "bound"},
        title="Error without task labels",
        caption="The estimate reads only a model's scores on the test images, so it cannot see errors that a model "
        "makes with confidence. The bound needs labels in the domain that the model was trained on.",
        x_label="concept error on the test rows, by threshold",
        least_reach=0.4,
    )
    if chart is None:
        return None
    accuracies, *others = chart.series
    errors = Series(accuracies.label, [1 - value for _, value in accuracies.points()])
    floors = [short(display_name(report)) for report in reports if report.estimated_error.limit]
    left_out = [f"The estimate is only a floor for {some(floors, 2)}."] if floors else []
    return replace(chart, series=[errors, *others], left_out=[*chart.left_out, *left_out])
