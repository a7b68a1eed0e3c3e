"""What Jupyter shows of a report, a list of reports and a comparison."""

import io
from collections.abc import Sequence

from matplotlib.figure import Figure

from ..reports.comparison import Comparisons
from ..reports.report import Metric, Report
from ..reports.report_list import Reports
from .charts import BLUE, GREY, canvas, literal
from .grid_chart import plot_grid
from .html import png_uri, render
from .names import by_value, display_name
from .paper_tables import comparison_claim, comparison_table, main_keys, means_table
from .seed_means import grouped
from .terminal import headline, remark
from .text_tables import TextTable

_MOST_ROWS = 60
_MOST_DRAWN = 40
_SHARES = ("h", "h_star", "h_star_calibrated", "h_star_worst", "acc_task", "acc_aux", "auroc", "estimated_h_star")
"""Metrics from 0 to 1, which can share an axis."""


def report_html(report: Report) -> str:
    provenance, title = report.provenance, display_name(report)
    if "dataset" in provenance:
        title += f" on {provenance['dataset']}, {by_value(report, 'on')}"
    lines = [f"{headline(report)} {report.verdict['explanation']}"] if report.verdict else []
    lines += report.notes
    if ranked := report.ranked_sets():
        return _fragment(title, lines, means_table(ranked))
    main = main_keys([report])
    folded = _metrics_table(report, [key for key in report.metrics if key not in main])
    shares = {key: report.metrics[key] for key in _SHARES if report.metric(key).value is not None}
    return _fragment(title, lines, _metrics_table(report, main), _intervals(report, shares, "value"), folded)


def reports_html(reports: Reports) -> str:
    table, groups = means_table(reports), grouped(reports)
    lines = ["Mean ± standard deviation over seeds."] if len(groups) < len(reports) else []
    if len(groups) > _MOST_ROWS:
        lines.append(f"The first {_MOST_ROWS} of {len(groups):,} rows. evaluator.to_frame gives every report.")
    can_be_drawn = 1 < len(groups) <= _MOST_DRAWN and any(group.mean("h_star").value is not None for group in groups)
    shown = TextTable(table.headings, table.rows[:_MOST_ROWS], table.left)
    return _fragment(f"Reports: {len(reports):,}", lines, shown, plot_grid(reports) if can_be_drawn else None)


def comparison_html(comparisons: Comparisons) -> str:
    differences = {
        key: Metric(value=found["value"], low=found.get("low"), high=found.get("high"))
        for key, found in comparisons.items()
        if key in _SHARES and not any(comparisons.limits(key))
    }
    figure = _intervals(comparisons.first[0], differences, "A − B")
    title = f"A is {display_name(comparisons.first[0])}. B is {display_name(comparisons.second[0])}."
    return _fragment(title, [comparison_claim(comparisons)], comparison_table(comparisons), figure)


def _metrics_table(report: Report, keys: Sequence[str]) -> TextTable:
    metrics = [(report.definition(key).title, report.metrics[key]) for key in keys]
    rows = [[title, str(metric), metric.interval_text(), remark(metric)] for title, metric in metrics]
    return TextTable(["metric", "value", "95% interval", ""], rows, (0, 3))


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
    title: str, lines: list[str], table: TextTable, figure: Figure | None = None, folded: TextTable | None = None
) -> str:
    file = io.BytesIO()
    if figure:
        figure.savefig(file, format="png", dpi=90)
    picture = png_uri(file.getvalue()) if figure else None
    return render("notebook", title=title, lines=lines, table=table, picture=picture, folded=folded)
