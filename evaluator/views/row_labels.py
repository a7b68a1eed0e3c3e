"""Words that tell the rows of a table or a chart apart."""

from collections import Counter

from ..reports.report import Report
from .seed_groups import ROLES, Role, by_value, differing_settings, display_name, is_named_after_training, training_role

_TITLES = {"trained_on": "trained on", "labels": "labels", "on": "tested on"}


def row_labels(reports: list[Report]) -> dict[str, list[str]]:
    """The columns that say what each row is. No two rows read alike."""
    columns = {"model": [display_name(report) for report in reports]}
    for role in ROLES:
        words = [by_value(report, role) for report in reports]
        is_telling = len(set(words)) > 1 or any(role in report.provenance.get("swept", {}) for report in reports)
        if is_telling and not all(_name_says(report, role) for report in reports):
            columns[_TITLES[role]] = words
    columns |= differing_settings(reports)
    rows = list(zip(*columns.values(), strict=True))
    totals, seen = Counter(rows), Counter[tuple[str, ...]]()
    for number, row in enumerate(rows):
        seen[row] += 1
        columns["model"][number] += f" #{seen[row]}" if totals[row] > 1 else ""
    return columns


def _name_says(report: Report, role: Role) -> bool:
    given = report.provenance.get(role)
    if role == "on" or given in (None, "none"):
        return role != "on"
    return is_named_after_training(report) and (role == training_role(report) or given == "task")


def row_names(reports: list[Report]) -> list[str]:
    """One line for each row: the model, and whatever else differs among the rows."""
    columns = row_labels(reports)
    names = columns.pop("model")
    for title, words in columns.items():
        if len(set(words)) > 1:
            lead = f"{title} " if title in _TITLES.values() else ""
            names = [f"{name}, {lead}{word}" for name, word in zip(names, words, strict=True)]
    return names
