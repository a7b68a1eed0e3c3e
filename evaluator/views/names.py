"""What to call a model, and the words that tell the rows of a table or a chart apart."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any, Literal

from ..backbones.spec import public_name
from ..reports.report import Report
from ..reports.seeds import shared_name, stated_options

Role = Literal["trained_on", "labels", "on"]
ROLES: tuple[Role, ...] = ("trained_on", "labels", "on")
"""The parts of a report's provenance that name a domain or a label set."""

_TITLES = {"trained_on": "trained on", "labels": "labels", "on": "tested on"}


def by_value(report: Report, role: Role) -> str:
    """A domain or a label set in words: `ood`, or for a step of a sweep, `noisy, noise 0.2`."""
    step = report.provenance.get("swept", {}).get(role)
    if step is None:
        return report.provenance.get(role) or ("true" if role == "labels" else "not stated")
    value = f"{step['setting']} {step['value']}"
    return value if step["sweep"] == step["setting"] else f"{step['sweep']}, {value}"


def training_role(report: Report) -> Role:
    """What a fit is named after."""
    return "labels" if report.provenance.get("labels") else "trained_on"


def method_name(report: Report) -> str:
    """`pcbm` for `pcbm-noisy_4`."""
    return shared_name(report).removesuffix(f"-{report.provenance.get(training_role(report))}")


def is_named_after_training(report: Report) -> bool:
    return method_name(report) != shared_name(report)


def display_name(report: Report) -> str:
    """`pcbm-noisy, noise 0.2` for `pcbm-noisy_4`."""
    if not is_named_after_training(report):
        return shared_name(report)
    return f"{method_name(report)}-{by_value(report, training_role(report))}"


def backbone_name(report: Report) -> str | None:
    record = report.provenance.get("backbone")
    if not record:
        return None
    return public_name(record.get("name") or "its own") + (f" at {record['layer']}" if record.get("layer") else "")


def option_words(options: Mapping[str, Any]) -> str:
    """Such as "penalty 0.01, steps best of 100 / 300"."""

    def words(value: Any) -> str:
        if isinstance(value, dict) and list(value) == ["best of"]:
            return "best of " + " / ".join(map(words, value["best of"]))
        return value if isinstance(value, str) else json.dumps(value)

    return ", ".join(f"{name} {words(value)}" for name, value in options.items())


def differing_settings(reports: list[Report]) -> dict[str, list[str]]:
    """Words for each report under each setting in which the reports differ. Options count among one method's."""
    provenances = [report.provenance for report in reports]
    datasets = [(provenance.get("dataset"), provenance.get("dataset_digest")) for provenance in provenances]
    methods = [method_name(report) for report in reports]
    codes = [(method, each.get("run", {}).get("code")) for method, each in zip(methods, provenances, strict=True)]
    versions = Counter(method for method, _ in set(codes))
    columns = {
        "options": _differing_options(reports, methods),
        "code": [f"code {(code or 'unknown')[:7]}" if versions[method] > 1 else "" for method, code in codes],
        "dataset": _told_apart(datasets),
        "split": [provenance.get("split", "test") for provenance in provenances],
        "backbone": _backbones(reports, datasets),
        "precision": [provenance.get("precision", "") for provenance in provenances],
        "protocol": [f"protocol {report.protocol}" for report in reports],
    }
    return {title: words for title, words in columns.items() if len(set(words)) > 1}


def _differing_options(reports: list[Report], methods: list[str]) -> list[str]:
    runs = [report.provenance.get("run", {}) for report in reports]
    stated = [stated_options(run) | {"head": run.get("head", False)} for run in runs]
    by_method: dict[str, list[dict[str, Any]]] = {}
    for method, options in zip(methods, stated, strict=True):
        by_method.setdefault(method, []).append(options)
    differing = {
        method: {name for one in each for name in one if any(other.get(name) != one[name] for other in each)}
        for method, each in by_method.items()
    }
    return [
        option_words({name: value for name, value in options.items() if name in differing[method]})
        for method, options in zip(methods, stated, strict=True)
    ]


def _backbones(reports: list[Report], datasets: list[tuple[str | None, str | None]]) -> list[str]:
    """Namesakes are told apart within a dataset only, since a backbone takes its image size from the dataset."""
    words = [""] * len(reports)
    for dataset in set(datasets):
        rows = [row for row, own in enumerate(datasets) if own == dataset]
        named = [(backbone_name(reports[row]), reports[row].provenance.get("backbone")) for row in rows]
        for row, word in zip(rows, _told_apart(named), strict=True):
            words[row] = word
    return words


def _told_apart(things: list[tuple[str | None, Any]]) -> list[str]:
    """The name of each (name, identity), with a number where one name stands for several things."""
    identities: dict[str | None, list[Any]] = {}
    for name, identity in things:
        if identity not in identities.setdefault(name, []):
            identities[name].append(identity)
    return [
        f"{name} #{identities[name].index(identity) + 1}" if len(identities[name]) > 1 else name or "none"
        for name, identity in things
    ]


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
            names = [f"{name}, {lead}{word}" if word else name for name, word in zip(names, words, strict=True)]
    return names
