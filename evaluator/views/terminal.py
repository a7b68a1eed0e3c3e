"""Reports as text, 100 columns wide at most."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..reports.report import METRICS, Metric, Report

WIDTH = 100
BENCHMARK_COLUMNS = {
    "h": "h",
    "h_star": "h*",
    "h_star_calibrated": "h*\ncal.",
    "h_star_worst": "h*\nworst",
    "sim": "sim",
    "sim_scores": "sim\nscore",
    "acc_aux": "acc\naux",
    "acc_task": "acc\ntask",
    "d_discriminator": "d\ndisc.",
    "d_committee": "d\ncomm.",
    "bound": "bound",
    "error_rate": "label\nerr.",
    "rho_within": "ρ\nwithin",
}
CONCEPT_COLUMNS = {
    "acc_task": "acc",
    "auroc": "AUROC",
    "sim": "sim",
    "sim_scores": "sim scores",
    "sensitivity": "sensitivity",
    "d_committee": "d committee",
    "bound": "bound",
    "misses": "misses",
    "false_alarms": "false alarms",
    "rho": "ρ",
    "rho_within": "ρ within",
}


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
        built.add_row(*(_safe(figure(cell) if cell is None or isinstance(cell, float) else cell) for cell in row))
    return built


def figure(value: float | None, digits: int = 3) -> str:
    return Metric(value=value).text(digits)


def remark(metric: Metric) -> str:
    """What must be read beside the figure."""
    remarks = [metric.reason, metric.note("group")]
    if metric.note("ties"):
        remarks.append(f"{metric.note('ties'):.1%} ties")
    if metric.note("approximate"):
        remarks.append(f"approximate: R² {metric.note('r2'):.3f}")
    if metric.note("systematic") is not None:
        remarks.append("systematic" if metric.note("systematic") else "not systematic")
    if metric.note("covers"):
        remarks.append(f"covers {metric.note('covers')}")
    return "; ".join(filter(None, remarks))


def concept_columns(report: Report) -> dict[str, str]:
    rows = report.concepts.values()
    return {key: title for key, title in CONCEPT_COLUMNS.items() if any(row.get(key) for row in rows)}


def confusions(report: Report, most: int = 5) -> list[str]:
    names, matrix = list(report.concepts), report.detail.get("confusion", [])
    cells = [(share, i, j) for i, row in enumerate(matrix) for j, share in enumerate(row) if i != j and share >= 0.01]
    return [f"{names[i]} as {names[j]} {share:.0%}" for share, i, j in sorted(cells, reverse=True)[:most]]


def print_benchmark(reports: list[Report]) -> None:
    causes = {"none found": "–", "offsets only": "offsets", "systematic labels": "labels", "shift": "shift"}
    rows = [
        [report.name, *(report.metrics[key].text(2) for key in BENCHMARK_COLUMNS), causes[report.verdict["cause"]]]
        for report in reports
    ]
    say(table(["model", *BENCHMARK_COLUMNS.values(), "likely\ncause"], rows, left=(0, -1), gap=1), "")
    say("h is a fitted head's accuracy. h* is the true rule's: only faithful concepts make it high.")


def print_report(report: Report) -> None:
    about = report.provenance
    say(f"{report.name} on {about['dataset']}, {about['on']}/test" if "dataset" in about else report.name, "")
    rows = [[METRICS[key].title, one.text(), one.interval_text(), remark(one)] for key, one in report.metrics.items()]
    listing = table(["metric", "value", "95% interval", ""], rows, left=(0, -1))
    listing.columns[0].no_wrap = True
    say(listing)
    if columns := concept_columns(report):
        rows = [[name, *(figure(row.get(key), 2) for key in columns)] for name, row in report.concepts.items()]
        say("", table(["concept", *(title.replace(" ", "\n") for title in columns.values())], rows))
    if confused := confusions(report):
        say("", f"Confused: {', '.join(confused)}.")
    if worst := report.detail.get("worst_images"):
        say("", table(["most wrong", "true", "predicted"], [list(one.values()) for one in worst[:3]], left=(0, 1, 2)))
    say("", *report.notes)
    if report.verdict:
        say(f"Likely cause: {report.verdict['cause']}. {report.verdict['explanation']}")


def print_comparison(first: list[Report], second: list[Report], differences: dict[str, dict[str, Any]]) -> None:
    rows = []
    for key, one in differences.items():
        interval = f"{one['low']:+.3f} to {one['high']:+.3f}" if "low" in one else ""
        call = (
            "" if not interval else "A higher" if one["low"] > 0 else "B higher" if one["high"] < 0 else "not separated"
        )
        call += ", over seeds alone" * (one.get("over") == "seeds")
        rows.append([METRICS[key].title, one["first"], one["second"], f"{one['value']:+.3f}", interval, call])
    say(
        f"A: {first[0].name}",
        f"B: {second[0].name}",
        "",
        table(["metric", "A", "B", "A − B", "95% interval", ""], rows, (0, -1)),
    )
    caveat = " A single run says nothing of how far refitting would move it." if 1 in (len(first), len(second)) else ""
    say("", f"Intervals are paired over test images, with {len(first)} and {len(second)} seeds.{caveat}")


def print_ranking(report: Report) -> None:
    sets = {name: Report.model_validate(one) for name, one in report.detail["sets"].items()}
    keys = ("d_discriminator", "d_committee", "bound")
    say(table(["set", *keys], [[name, *(one.metrics[key].value for key in keys)] for name, one in sets.items()]))
    rows = [
        [concept, one["rank"], one["set"], one["value"], f"{one['low']:.3f} to {one['high']:.3f}"]
        for concept, ranked in report.detail["ranking"].items()
        for one in ranked
    ]
    if rows:
        say("", table(["for", "rank", "set", "value", "95% interval"], rows, left=(0, 2)))
    notes = [f"{name}: {note}" for name, one in sets.items() for note in one.notes if "saturated" not in note]
    say("", *report.notes, *notes, f"{report.verdict['cause'].capitalize()}. {report.verdict['explanation']}")
