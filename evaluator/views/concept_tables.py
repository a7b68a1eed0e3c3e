"""The figures of each concept, parted by what they are figures of."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..reports.report import Metric, Report
from ..reports.verdict import OF_EACH_CONCEPT
from .text_tables import TextTable

READINGS = {
    "auroc": "by ranking",
    **dict.fromkeys(("acc_task", "balanced_accuracy", "precision", "recall", "f1"), "by threshold"),
    "wins_its_group": "by top score",
}
"""How the model's scores are read for each of its main figures."""
_OF_LABELS = ("error_rate", "misses", "false_alarms", "rho", "rho_within")
_STANDING = {"missing": 0, "unfaithful": 1, "unknown": 2}
_MOST_COLUMNS = 7
_BY_THRESHOLD = "Accuracy, precision, recall and F1 go by each score's own threshold."
_BY_TOP_SCORE = (
    "“Wins its group” is how often a present concept has the top score of its group, which is what h* reads. "
    "A concept can be right by its threshold, and yet lose to a rival that scores too high."
)


class Columns(NamedTuple):
    caption: str
    titles: dict[str, str]
    """By key."""


def concept_figures(report: Report) -> dict[str, dict[str, Any]]:
    """`report.concepts`, in which a concept that the model lacks has the status "missing"."""
    rows = {name: dict(row) for name, row in report.concepts.items()}
    if report.protocol < 3 and report.verdict and "dataset_digest" in report.provenance:
        _complete(rows, report)
    for name in rows.keys() & report.coverage.remarks.get("missing", []):
        rows[name]["status"] = "missing"
    return rows


def _complete(rows: dict[str, dict[str, Any]], report: Report) -> None:
    """Earlier protocols stored no status, and failed a concept by its bare AUROC or balanced accuracy."""
    for row in rows.values():
        if any(row.get(key) is not None and row[key] < terms.line for key, terms in OF_EACH_CONCEPT.items()):
            row["status"] = "unfaithful"
    for place, (row, shares) in enumerate(zip(rows.values(), report.detail.get("confusion", []), strict=False)):
        if sum(filter(None, shares)) > 0.99:
            row["wins_its_group"] = shares[place]


def weakest_first(report: Report) -> list[str]:
    """By status, and then by the lowest of a concept's main figures."""
    rows = concept_figures(report)

    def strength(name: str) -> tuple[int, list[float], float]:
        row = rows[name]
        figures = sorted(row[key] for key in READINGS if row.get(key) is not None) or [2]
        errors = row.get("estimated_error") or row.get("error_rate") or 0
        return _STANDING.get(row.get("status", ""), 3), figures, -errors

    return sorted(rows, key=strength)


def concept_columns(report: Report) -> tuple[Columns, list[Columns]]:
    """The model's main figures, and the tables of all others that are worth showing."""
    rows = concept_figures(report).values()
    titles = {"wins_its_group": "wins its group", "average_precision": "average precision"}
    titles |= {key: title for name in report.metrics for key, title in report.definition(name).concept_columns.items()}
    main = {key: titles[key] for key in READINGS if any(row.get(key) is not None for row in rows)}
    captions = [_BY_THRESHOLD] * ("acc_task" in main or "f1" in main) + [_BY_TOP_SCORE] * ("wins_its_group" in main)
    rest = [key for key in titles if key not in READINGS and any(row.get(key) for row in rows)]
    of_labels = [key for key in rest if key in _OF_LABELS]
    further = [key for key in rest if key not in _OF_LABELS]
    whose = "training labels, which are not the model's own" if "dataset_digest" in report.provenance else "labels"
    parts = [(f"Errors in the {whose}", of_labels)] if of_labels else []
    parts += [("Further figures", further[at : at + _MOST_COLUMNS]) for at in range(0, len(further), _MOST_COLUMNS)]
    others = [Columns(caption, {key: titles[key] for key in keys}) for caption, keys in parts]
    return Columns(" ".join(captions), main), others


def concept_table(report: Report, names: Sequence[str], columns: Columns, digits: int = 3) -> TextTable:
    """A table of main figures has each concept's status. A concept with nothing to show has no row."""
    figures, rows = concept_figures(report), []
    has_status = columns.titles.keys() <= READINGS.keys() and any("status" in row for row in figures.values())
    for name in names:
        values = [figures[name].get(key) for key in columns.titles]
        cells = ["" if value is None else Metric(value=value).text(digits) for value in values]
        cells = [figures[name].get("status", "")] * has_status + cells
        rows += [[name, *cells]] if any(cells) else []
    return TextTable(["concept", *["status"] * has_status, *columns.titles.values()], rows, range(1 + has_status))
