"""`--format`: a command's tables for a spreadsheet, a paper or a program. Remarks then go to standard error."""

import json
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option, echo

from elements_gen import ElementsError

if TYPE_CHECKING:
    from ..reports.comparison import Comparisons
    from ..reports.report import Report
    from ..views.text_tables import TextTable


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    LATEX = "latex"
    MARKDOWN = "markdown"
    JSON = "json"


FormatOption = Annotated[Format, Option("--format", case_sensitive=False, help="How to print the results.")]


def chosen_format(form: Format, as_json: bool) -> Format:
    """`--json` is short for `--format json`."""
    if as_json and form not in (Format.TABLE, Format.JSON):
        raise ElementsError(f"--json and --format {form} ask for different things. Keep one.")
    return Format.JSON if as_json else form


def show_benchmark(reports: "list[Report]", form: Format) -> None:
    from ..views.terminal import print_benchmark

    if form == Format.TABLE:
        print_benchmark(reports)
    elif form == Format.JSON:
        echo("[" + ",\n".join(report.to_json() for report in reports) + "]")
    else:
        _export(reports, form)


def show_report(report: "Report", form: Format) -> None:
    from ..views.terminal import print_ranking, print_report

    if form == Format.TABLE:
        (print_ranking if "ranking" in report.detail else print_report)(report)
    elif form == Format.JSON:
        echo(report.to_json())
    else:
        ranked = report.ranked_sets()
        _export(ranked or [report], form)
        _remark(*report.notes, *(f"{part.name}: {note}" for part in ranked for note in part.notes))


def show_comparison(comparisons: "Comparisons", form: Format) -> None:
    from ..views.frames import LIMIT_WORDS
    from ..views.names import display_name
    from ..views.paper_tables import comparison_claim, comparison_table
    from ..views.terminal import print_comparison
    from ..views.text_tables import csv_text

    first, second = comparisons.first[0], comparisons.second[0]
    if form == Format.TABLE:
        print_comparison(comparisons)
    elif form == Format.JSON:
        echo(json.dumps({"format": 1, "first": first.name, "second": second.name, "metrics": comparisons}))
    elif form == Format.CSV:
        rows = []
        for key, comparison in comparisons.items():
            limits = zip(("first.limit", "second.limit"), map(LIMIT_WORDS.get, comparisons.limits(key)), strict=True)
            rows.append({"metric": key, **comparison, **dict(limits)})
        echo(csv_text(rows), nl=False)
    else:
        _print_table(comparison_table(comparisons), form)
        _remark(f"A: {display_name(first)}", f"B: {display_name(second)}", comparison_claim(comparisons))


def show_study(result: dict[str, Any], form: Format) -> None:
    from ..views.terminal import cell_text, say, table
    from ..views.text_tables import TextTable, csv_text

    summary = {title: rows for title, rows in result["summary"].items() if rows}
    if form == Format.JSON:
        echo(json.dumps(result))
    elif form == Format.CSV:
        echo(csv_text([{"table": title, **row} for title, rows in summary.items() for row in rows]), nl=False)
    else:
        for title, rows in summary.items():
            headings = list(dict.fromkeys(heading for row in rows for heading in row))
            cells = [[cell_text(row.get(heading)) for heading in headings] for row in rows]
            left = [column for column, heading in enumerate(headings) if isinstance(rows[0].get(heading), str)]
            if form == Format.TABLE:
                say(f"{title}:", table(headings, cells, left), "")
            else:
                _print_table(TextTable(headings, cells, left), form, title)


def _export(reports: "list[Report]", form: Format) -> None:
    from ..views.frames import report_rows
    from ..views.paper_tables import means_table
    from ..views.text_tables import csv_text

    if form == Format.CSV:
        echo(csv_text(report_rows(reports)), nl=False)
    else:
        _print_table(means_table(reports), form)


def _print_table(table: "TextTable", form: Format, title: str = "") -> None:
    from ..views.text_tables import latex_text, markdown_text

    if title:
        echo((latex_text if form == Format.LATEX else markdown_text)(title) + ":\n")
    echo(table.latex() if form == Format.LATEX else table.markdown(), nl=bool(title))


def _remark(*lines: str) -> None:
    from ..views.text_tables import one_line

    for line in lines:
        echo(one_line(line), err=True)
