"""What Jupyter shows of a report, a list of reports and a comparison."""

import io
from collections.abc import Sequence

from matplotlib.figure import Figure

from ..reports.comparison import Comparisons
from ..reports.report import Metric, Report
from ..reports.report_list import Reports
from .charts import BLUE, GREY, canvas, literal
from .concept_tables import concept_columns, concept_table, weakest_first
from .failures import confusions
from .grid_chart import plot_grid
from .html import png_uri, render
from .names import by_value, display_name
from .paper_tables import comparison_claim, comparison_table, main_keys, means_table
from .seed_means import grouped, mean_report
from .terminal import MOST_CONCEPTS, concept_lines, metrics_table, undefined
from .text_tables import TextTable
from .verdict_words import headline, shortfall, verdict_lines

_MOST_ROWS = 60
_MOST_DRAWN = 40
_SHARES = ("h", "h_star", "h_star_calibrated", "h_star_worst", "acc_task", "acc_aux", "auroc", "estimated_h_star")
"""Metrics from 0 to 1, which can share an axis."""


def report_html(report: Report) -> str:
    provenance, title = report.provenance, display_name(report)
    if "dataset" in provenance:
        title += f" on {provenance['dataset']}, {by_value(report, 'on')}"
    parts: list[str | TextTable] = [*verdict_lines(report), *report.notes]
    if ranked := report.ranked_sets():
        return _fragment(title, [*parts, means_table(ranked)])
    columns, _ = concept_columns(report)
    if columns.titles:
        weakest = concept_table(report, weakest_first(report)[:MOST_CONCEPTS], columns)
        parts += [*concept_lines(report), weakest, columns.caption, confusions(report)]
    main = main_keys([report])
    folded: list[str | TextTable] = [metrics_table(report, [key for key in report.metrics if key not in main])]
    folded += [f"No {titles}: {reason}" for titles, reason in undefined(report).items()]
    shares = {key: report.metrics[key] for key in _SHARES if report.metric(key).value is not None}
    return _fragment(title, [*parts, metrics_table(report, main)], _intervals(report, shares, "value"), folded)


def reports_html(reports: Reports) -> str:
    table, groups = means_table(reports), grouped(reports)
    lines = ["Mean ± standard deviation over seeds."] if len(groups) < len(reports) else []
    if len(groups) > _MOST_ROWS:
        lines.append(f"The first {_MOST_ROWS} of {len(groups):,} rows. evaluator.to_frame gives every report.")
    can_be_drawn = 1 < len(groups) <= _MOST_DRAWN and any(group.mean("h_star").value is not None for group in groups)
    means = [mean_report(group.runs) for group in groups[:_MOST_ROWS]]
    shown = TextTable(table.headings, table.rows[:_MOST_ROWS], table.left)
    if all("status" in mean.verdict for mean in means):
        verdicts = [f"{headline(mean)} It {shortfall(mean)}." if shortfall(mean) else headline(mean) for mean in means]
        rows = [[*row, verdict] for row, verdict in zip(shown.rows, verdicts, strict=True)]
        shown = TextTable([*table.headings, "verdict"], rows, [*table.left, len(table.headings)])
    return _fragment(f"Reports: {len(reports):,}", [*lines, shown], plot_grid(reports) if can_be_drawn else None)


def comparison_html(comparisons: Comparisons) -> str:
    differences = {
        key: Metric(value=found["value"], low=found.get("low"), high=found.get("high"))
        for key, found in comparisons.items()
        if key in _SHARES and not any(comparisons.limits(key))
    }
    figure = _intervals(comparisons.first[0], differences, "A − B")
    title = f"A is {display_name(comparisons.first[0])}. B is {display_name(comparisons.second[0])}."
    return _fragment(title, [comparison_claim(comparisons), comparison_table(comparisons)], figure)


def _intervals(report: Report, metrics: dict[str, Metric], axis_title: str) -> Figure | None:
    """A point for each metric, on the line of its interval."""
    if not metrics:
        return None
    figure, axes = canvas(5.5, 0.8 + 0.26 * len(metrics))
    axes.axvline(0, color=GREY, linewidth=0.8)
    for row, metric in enumerate(metrics.values()):
        axes.plot(float(metric), row, "o", color=BLUE, markersize=4)
        if metric.low is not None:
            axes.hlines(row, metric.low, metric.high, color=BLUE)
    titles = [f"{report.definition(key).title} {metric.limit}".strip() for key, metric in metrics.items()]
    axes.set_yticks(range(len(metrics)), list(map(literal, titles)))
    axes.set(ylim=(len(metrics) - 0.5, -0.5), xlabel=f"{axis_title}, with its 95% interval where it has one")
    return figure


def _fragment(
    title: str, parts: Sequence[str | TextTable], figure: Figure | None = None, folded: Sequence[str | TextTable] = ()
) -> str:
    file = io.BytesIO()
    if figure:
        figure.savefig(file, format="png", dpi=90)
    picture = png_uri(file.getvalue()) if figure else None
    parts, folded = ([one for one in each if getattr(one, "rows", one)] for each in (parts, folded))
    return render("notebook", title=title, parts=parts, picture=picture, folded=folded)
