"""The pages' charts as matplotlib figures. Save one with `figure.savefig("name.pdf")`, or as SVG."""

from collections.abc import Callable, Iterable
from functools import partial

from matplotlib.figure import Figure

from elements_gen import ElementsError

from ..reports.report import Report
from ..reports.report_list import as_reports
from . import comparison_charts, model_charts
from .chart_kinds import Chart
from .charts import draw
from .names import row_names
from .seed_means import seed_means


def _means(reports: Report | Iterable[Report]) -> list[Report]:
    if not (means := seed_means(as_reports(reports))):
        raise ElementsError("Pass a report, or a list of one or more. `evaluate` makes them.")
    return [mean.model_copy(update={"name": name}) for mean, name in zip(means, row_names(means), strict=True)]


def _of_one(make: Callable[[Report], Chart | None], report: Report, key: str) -> Figure:
    if not isinstance(report, Report):
        raise ElementsError("This chart is of one report. Of several, pass one, such as `reports[0]`.")
    return _drawn(make(report), report, key)


def _drawn(chart: Chart | None, report: Report, key: str) -> Figure:
    """`key` is the metric behind the chart."""
    if chart is None:
        reason = report.metric(key).reason or "Its report holds no such detail."
        raise ElementsError(f"{report.name} has nothing to draw for this chart. {reason}")
    return draw(chart)


def plot_h_against_h_star(reports: Report | Iterable[Report]) -> Figure:
    """Draw each model's h beside its h*, with the 95% interval of h* as whiskers.

    `reports` are the models' reports. Those that differ in their seed alone are drawn as their mean.
    """
    means = _means(reports)
    return _drawn(comparison_charts.h_against_h_star(means), means[0], "h_star")


def plot_estimates_against_error(reports: Report | Iterable[Report]) -> Figure:
    """Draw each model's concept error beside the estimate without labels, and the bound.

    `reports` are the models' reports. Those that differ in their seed alone are drawn as their mean.
    """
    means = _means(reports)
    return _drawn(comparison_charts.estimates_against_error(means), means[0], "acc_task")


def plot_confusion(report: Report) -> Figure:
    """From one model's `report`, draw which concepts the model reads in place of which."""
    return _of_one(model_charts.confusion, report, "h_star")


def plot_responses(report: Report) -> Figure:
    """From one model's `report`, draw how each score moves when one concept of a scene is changed."""
    return _of_one(model_charts.responses, report, "sensitivity")


def plot_impurity(report: Report) -> Figure:
    """From one model's `report`, draw what each concept's output tells of the other concepts."""
    return _of_one(model_charts.impurity, report, "impurity")


def plot_invariance(report: Report) -> Figure:
    """From one model's `report`, draw how far each score moves with position, size and background."""
    return _of_one(model_charts.invariance, report, "invariance_position")


def plot_leakage(report: Report) -> Figure:
    """From one model's `report`, draw what each concept's output tells of the class beyond the concept itself."""
    return _of_one(model_charts.leakage, report, "leakage")


def plot_intervention_curve(report: Report) -> Figure:
    """From one model's `report`, draw class accuracy as an expert corrects more and more concepts."""
    return _of_one(model_charts.intervention_curve, report, "intervention")


def plot_matches(report: Report) -> Figure:
    """From one model's `report`, draw which of its unnamed columns was paired with each concept."""
    return _of_one(model_charts.matches, report, "dead_columns")


def plot_label_errors(report: Report, *, within: bool = True) -> Figure:
    """Draw how each concept's label errors correlate with the activations.

    Args:
        report: The report of a model that was trained on surrogate labels, or of `diagnose_labels`.
        within: Whether the concept's true value is held fixed, so that only systematic errors show.
    """
    return _of_one(partial(model_charts.label_errors, within=within), report, "rho_within" if within else "rho")
