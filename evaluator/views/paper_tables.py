"""Tables for a paper: means over seeds, and the differences between two methods."""

from collections.abc import Iterable

from elements_gen import ElementsError
from elements_gen.common.errors import suggestion

from ..reports.comparison import Comparisons
from ..reports.records import Comparison
from ..reports.registry import definitions
from ..reports.report import Metric, Report
from ..reports.report_list import as_reports
from .names import row_labels
from .seed_means import SeedGroup, grouped
from .selection import telling_columns
from .text_tables import TextTable

_MAIN_METRICS = ("h", "h_star", "acc_task", "sim")


def to_latex(reports: Report | Iterable[Report], metrics: str | Iterable[str] | None = None, *, digits: int = 3) -> str:
    """A LaTeX table with a row for each method, and its mean ± sample standard deviation over seeds.

    Only seeds of one thing are averaged. Reports that differ in anything else, such as the dataset or the protocol,
    get rows of their own, and a column that says how. A dash is a metric that is null for some seed.

    Args:
        reports: One report or several.
        metrics: The keys of the columns. By default, the main metrics and your own.
        digits: The decimals of each figure.

    Returns:
        A `tabular`, which needs the package booktabs.
    """
    return means_table(as_reports(reports), metrics, digits).latex()


def checked_keys(reports: list[Report], metrics: str | Iterable[str]) -> list[str]:
    """The metrics that a user named, each once."""
    keys = [metrics] if isinstance(metrics, str) else list(dict.fromkeys(metrics))
    held = dict.fromkeys(key for report in reports for key in report.metrics)
    for key in keys:
        if key not in held and key not in definitions():
            raise ElementsError(f"{key} is no metric of these reports. {suggestion(str(key), held)}")
    return keys


def main_keys(reports: list[Report]) -> list[str]:
    """The few metrics that most papers print, and the user's own. Of a diagnostic, all that it has."""
    held = dict.fromkeys(key for run in reports for key, metric in run.metrics.items() if metric.value is not None)
    if not any("dataset" in report.provenance for report in reports):
        return list(held)
    own = [key for key in held if any(key in report.user_metrics for report in reports)]
    return [*telling_columns(reports, _MAIN_METRICS, len(held)), *own] or list(held)


def means_table(reports: list[Report], metrics: str | Iterable[str] | None = None, digits: int = 3) -> TextTable:
    if not reports:
        raise ElementsError("There are no reports to make a table of.")
    if not isinstance(digits, int) or not 0 <= digits <= 15:
        raise ElementsError(f"`digits` must be a whole number from 0 to 15, not {digits!r}.")
    groups = grouped(reports)
    columns = list(row_labels([group.first for group in groups]).items())
    left = range(len(columns))
    if any(len(group.runs) > 1 for group in groups):
        columns.append(("seeds", [str(len(group.runs)) for group in groups]))
    for key in main_keys(reports) if metrics is None else checked_keys(reports, metrics):
        columns.append((metric_title(reports, key), [_mean_text(group, key, digits) for group in groups]))
    return TextTable([title for title, _ in columns], list(zip(*(cells for _, cells in columns), strict=True)), left)


def metric_title(reports: list[Report], key: str) -> str:
    return next((report for report in reports if key in report.metrics), reports[0]).definition(key).title


def _mean_text(group: SeedGroup, key: str, digits: int) -> str:
    mean, deviation = group.mean(key), group.deviation(key)
    return mean.limit + mean.text(digits) + ("" if deviation is None else f" ± {deviation:.{digits}f}")


def comparison_table(comparisons: Comparisons) -> TextTable:
    rows = []
    for key, comparison in comparisons.items():
        definition, limits = comparisons.first[0].definition(key), comparisons.limits(key)
        first, second = (Metric(value=value).text() for value in (comparison["first"], comparison["second"]))
        interval = f"{comparison['low']:+.3f} to {comparison['high']:+.3f}" if "low" in comparison else ""
        outcome = "only limits" if any(limits) else _outcome(comparison, definition.better)
        figures = [limits[0] + first, limits[1] + second, f"{comparison['value']:+.3f}"]
        rows.append([definition.title, *figures, interval, outcome])
    return TextTable(["metric", "A", "B", "A − B", "95% interval", ""], rows, (0, 5))


def comparison_claim(comparisons: Comparisons) -> str:
    """What the intervals are evidence of."""
    first, second = len(comparisons.first), len(comparisons.second)
    if min(first, second) > 1:
        claim = f"With {first} and {second} seeds, they are evidence about the two methods."
    else:
        claim = "With a single run on a side, they are evidence about these two models, and not about their methods."
    return f"Intervals allow for the choice of test images. {claim}"


def _outcome(comparison: Comparison, better: str | None) -> str:
    if "low" not in comparison:
        return ""
    higher, lower = ("A", "B") if comparison["value"] > 0 else ("B", "A")
    if comparison["low"] <= 0 <= comparison["high"]:
        words = "not separated"
    elif better is None:
        words = f"{higher} higher"
    else:
        words = f"{higher if better == 'higher' else lower} better"
    return f"{words}, over seeds alone" if comparison["over"] == "seeds" else words
