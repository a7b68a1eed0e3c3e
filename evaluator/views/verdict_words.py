"""A verdict in a few words, whichever protocol it was made under."""

import re
from collections.abc import Iterable

from ..reports.report import Report
from ..reports.verdict import CAUSES

_ORIGINS_OF_OFFSETS = {"systematic labels", "tied concepts", "shift"}
_FAULTS_OF_PROTOCOL_2 = {
    "coverage": "coverage is ",
    "h*": r"h\* is [\d.]+( of a possible [\d.]+)?$",
    "acc task": "concept accuracy is ",
    "AUROC": "AUROC is ",
    "balanced accuracy": "balanced accuracy is ",
    "h* of a group": r"h\* is [\d.]+ on ",
    "excess": "class accuracy exceeds ",
}


def causes(report: Report) -> list[str]:
    """Protocol 2 named "offsets only" even beside what had moved the offsets."""
    named = report.verdict.get("causes", [])
    return [cause for cause in named if cause != "offsets only" or _ORIGINS_OF_OFFSETS.isdisjoint(named)]


def fails(report: Report) -> list[str]:
    """The conditions that fail. Protocol 2 has them only in the first sentence of its explanation."""
    verdict = report.verdict
    if "fails" in verdict or verdict.get("status") != "unfaithful":
        return verdict.get("fails", [])
    clauses = verdict.get("explanation", "").partition(". ")[0].split("; ")
    return [
        title
        for title, start in _FAULTS_OF_PROTOCOL_2.items()
        if any(re.match(start, clause, re.IGNORECASE) for clause in clauses)
    ]


def headline(report: Report) -> str:
    if "status" not in report.verdict:
        return f"Likely cause: {report.verdict['cause']}."
    status, named = report.verdict["status"].capitalize(), ", ".join(causes(report))
    return f"{status}: {named}." if named else f"{status}."


def shortfall(report: Report) -> str:
    """Why the status is not faithful, for a table."""
    if failed := fails(report):
        return f"fails {', '.join(failed)}"
    if report.verdict.get("status") != "unknown":
        return ""
    more = report.verdict.get("more_images")
    return f"needs about {more:,} more labelled images" if more else "is not settled by these labels"


def meanings(runs: Iterable[Report]) -> dict[str, str]:
    """What each cause means that any of them has."""
    named = {cause for run in runs for cause in causes(run)}
    return {name: f"{cause.meaning}." for name, cause in CAUSES.items() if name in named}


def verdict_lines(report: Report) -> list[str]:
    if not report.verdict:
        return []
    protocol = f" It was judged under protocol {report.protocol}." if report.protocol < 3 else ""
    words = " ".join([headline(report), *meanings([report]).values()]) + protocol
    return list(filter(None, [words, report.verdict["explanation"], report.verdict.get("advice")]))
