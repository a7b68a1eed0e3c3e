"""Reports as text, 100 columns wide at most."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..reports.comparison import Comparisons
from ..reports.report import Metric, Report
from ..reports.verdict import CAUSES
from .concept_tables import Columns, concept_columns, concept_table, weakest_first
from .failures import confusions, failures
from .names import by_value, display_name, option_words
from .paper_tables import comparison_claim, comparison_table
from .seed_means import MIXED, seed_means
from .selection import telling_columns
from .text_tables import TextTable
from .verdict_words import causes, meanings, shortfall, verdict_lines

WIDTH = 100
MOST_CONCEPTS = 24
_MOST_FIGURES = 11
BENCHMARK_COLUMNS = (
    *("h", "h_star", "h_star_calibrated", "sim", "acc_aux", "acc_task", "estimated_error"),
    *("d_discriminator", "bound", "error_rate", "rho_within"),
)


def _safe(text: object) -> Text:
    """Users' words, with no markup and no terminal escapes."""
    return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", str(text)))


def say(*lines: object, wrap: bool = True) -> None:
    for line in lines:
        console = Console(width=WIDTH, highlight=False, soft_wrap=not wrap)
        with console.capture() as captured:
            console.print(line if isinstance(line, Table) else _safe(line))
        print("\n".join(row.rstrip() for row in captured.get().splitlines()), flush=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[Any]], left: Sequence[int] = (0,), gap: int = 2) -> Table:
    built = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, gap - 1, 0, 0))
    for number, heading in enumerate(headings):
        text = number in left or number - len(headings) in left
        built.add_column(_safe(heading), justify="left" if text else "right", no_wrap=not text, overflow="fold")
    for row in rows:
        built.add_row(*(_safe(cell_text(cell)) for cell in row))
    return built


def cell_text(cell: Any) -> str:
    return figure(cell) if cell is None or isinstance(cell, float) else str(cell)


def figure(value: float | None, digits: int = 3) -> str:
    return Metric(value=value).text(digits)


def shown(metric: Metric, digits: int = 3) -> str:
    """The figure, marked if it is only a limit."""
    return metric.limit + metric.text(digits)


def remark(metric: Metric) -> str:
    """What must be read beside the figure."""
    remarks = metric.remarks
    words = [metric.reason, remarks.get("group")]
    if remarks.get("ties"):
        words.append(f"{remarks['ties']:.1%} ties")
    if remarks.get("approximate"):
        words.append(f"approximate: R² {remarks['r2']:.3f}")
    if "systematic" in remarks:
        words.append("systematic" if remarks["systematic"] else "not systematic")
    for limit, why in (("at least", remarks.get("floor")), ("at most", remarks.get("at_most"))):
        if why:
            words.append(f"{limit}: {'training ties concepts' if why is True else why}")
    if remarks.get("multilabel"):
        words.append("mean balanced accuracy over labels")
    if remarks.get("fitted"):
        words.append("the rule is fitted")
    if "head" in remarks:
        words.append(f"of {remarks['head'].replace('_', ' ')}")
    if "ceiling" in remarks:
        words.append(f"of a possible {remarks['ceiling']:.2f}")
    if "reference_h_star" in remarks:
        words.append(f"the reference's h* is {remarks['reference_h_star']:.2f}")
    words += [f"{concept} is {fault}" for concept, fault in remarks.get("outright", {}).items()]
    if "covers" in remarks:
        words.append(f"covers {remarks['covers']}")
    return "; ".join(filter(None, words))


def undefined(report: Report) -> dict[str, str]:
    """Why metrics are null, under their titles."""
    titles: dict[str, list[str]] = {}
    for key, metric in report.metrics.items():
        if metric.value is None:
            titles.setdefault(metric.reason or "No reason is stored.", []).append(report.definition(key).title)
    return {", ".join(alike): reason for reason, alike in titles.items()}


def metrics_table(report: Report, keys: Iterable[str]) -> TextTable:
    """Null metrics have no row."""
    metrics = [(report.definition(key).title, report.metrics[key]) for key in keys]
    rows = [[title, shown(one), one.interval_text(), remark(one)] for title, one in metrics if one.value is not None]
    return TextTable(["metric", "value", "95% interval", ""], rows, (0, 3))


def concept_lines(report: Report) -> list[str]:
    """What stands above the table of the weakest concepts."""
    found, count = failures(report), len(report.concepts)
    lines = [found.words] if found else []
    return lines + [f"The {MOST_CONCEPTS} weakest of {count:,} concepts. Its JSON and its page have them all."] * (
        count > MOST_CONCEPTS
    )


def _stacked(title: str) -> str:
    return title.replace(" ", "\n")


def print_benchmark(runs: list[Report]) -> None:
    reports, words = seed_means(runs), {name: cause.word for name, cause in CAUSES.items()} | {MIXED: MIXED}
    rows, columns = [], telling_columns(reports, BENCHMARK_COLUMNS, _MOST_FIGURES)
    for report in reports:
        figures = [shown(report.metrics[key], 2) for key in columns]
        status, cause = report.verdict["status"], report.verdict["cause"]
        rows.append([display_name(report), *figures, status, "" if status in ("faithful", "unknown") else words[cause]])
    titles = [_stacked(reports[0].definition(key).short_title) for key in columns]
    say(table(["model", *titles, "status", "cause"], rows, left=(0, -2, -1), gap=1), "")
    if "on" in reports[0].provenance.get("swept", {}):
        say(f"Tested on {by_value(reports[0], 'on')}.")
    if len(reports) < len(runs):
        say("Figures are means over seeds, and mixed marks seeds that disagree. results.json has every seed.")
    if "h_star" in columns:
        say("h is a fitted head's accuracy. h* is the true rule's: only faithful concepts make it high.")
    if "excess" in columns:
        say(f"The true concepts allow an accuracy of {shown(reports[0].ceiling, 2)}. Excess is h less that: leakage.")
    if short := [report for report in reports if shortfall(report)]:
        say("", "A high h* is not enough: every condition must hold, for each concept and group of images too.")
    for report in short:
        say(f"  {display_name(report)} ({', '.join(causes(report)) or report.verdict['status']}) {shortfall(report)}")
    if named := meanings(runs):
        say("", "What the causes mean:", *(f"  {name}: {meaning}" for name, meaning in named.items()))


def _print_concepts(report: Report, columns: Columns) -> None:
    listing = concept_table(report, weakest_first(report)[:MOST_CONCEPTS], columns, digits=2)
    if listing.rows:
        say(table([_stacked(heading) for heading in listing.headings], listing.rows, listing.left))


def _print_concepts_at_fault(report: Report, columns: Columns) -> None:
    say("", *concept_lines(report))
    _print_concepts(report, columns)
    say(*filter(None, [columns.caption, confusions(report)]))
    if worst := report.detail.get("worst_images"):
        rows = [[image["id"], image["true"], image["predicted"]] for image in worst[:3]]
        say("", table(["most wrong", "is", "read as"], rows, left=(0, 1, 2)))


def print_report(report: Report) -> None:
    provenance = report.provenance
    tested = f"{provenance.get('on')}/{provenance.get('split', 'test')}"
    title = f"{report.name} on {provenance['dataset']}, {tested}" if "dataset" in provenance else report.name
    steps = [
        f"{provenance.get(role)} has {step['setting']} {step['value']}."
        for role, step in provenance.get("swept", {}).items()
    ]
    if options := option_words(provenance.get("run", {}).get("options", {})):
        steps.append(f"Options: {options}.")
    say(title, *dict.fromkeys(steps))
    if lines := verdict_lines(report) + report.notes:
        say("", *lines)
    main, others = concept_columns(report)
    if main.titles:
        _print_concepts_at_fault(report, main)
        others = others if len(report.concepts) <= MOST_CONCEPTS else []
    if rules := report.detail.get("label_rules"):
        rows = [[rule["words"], ", ".join(map(str, rule["images"][:1]))] for rule in rules]
        say("", table(["what the label errors follow", "most affected"], rows, left=(0, 1)))
    if (defined := metrics_table(report, report.metrics)).rows:
        listing = table(defined.headings, defined.rows, defined.left)
        listing.columns[0].no_wrap = True
        say("", listing)
    if others and not main.titles and (lines := concept_lines(report)):
        say("", *lines)
    for columns in others:
        say("", f"{columns.caption}:")
        _print_concepts(report, columns)
    if reasons := undefined(report):
        say("", *(f"No {titles}: {reason}" for titles, reason in reasons.items()))


def print_comparison(comparisons: Comparisons) -> None:
    first, second, listing = comparisons.first, comparisons.second, comparison_table(comparisons)
    say(f"A: {display_name(first[0])}", f"B: {display_name(second[0])}", "")
    say(table(listing.headings, listing.rows, listing.left), "", comparison_claim(comparisons))
    for letter, side in (("A", first), ("B", second)):
        say(f"{letter} is {', '.join(dict.fromkeys(report.verdict.get('status', 'not judged') for report in side))}.")


def print_ranking(report: Report) -> None:
    sets = {ranked.name: ranked for ranked in report.ranked_sets()}
    keys = [key for key in report.metrics if any(one.metric(key).value is not None for one in sets.values())]
    figures = [[name, *(shown(sets[name].metric(key)) for key in keys)] for name in sets]
    say(f"{report.verdict['cause'].capitalize()}. {report.verdict['explanation']}", "")
    say(table(["set", *(report.definition(key).short_title for key in keys)], figures))
    ranks = [
        [concept, row["rank"], row["set"], shown(Metric.model_validate(row)), f"{row['low']:.3f} to {row['high']:.3f}"]
        for concept, rows in report.detail["ranking"].items()
        for row in rows
    ]
    if ranks:
        say("", table(["for", "rank", "set", "value", "95% interval"], ranks, left=(0, 2)))
    all_notes = [(name, note) for name in sets for note in sets[name].notes if "saturated" not in note]
    common = [note for _, note in all_notes if all(note in sets[name].notes for name in sets)]
    notes = [*dict.fromkeys(common), *(f"{name}: {note}" for name, note in all_notes if note not in common)]
    say("", *report.notes, *notes)
