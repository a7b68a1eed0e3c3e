"""Which reports are seeds of one thing, what sets the things apart, and what to call them."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import stdev
from typing import Any, Literal

from ..backbones.spec import public_name
from ..reports.report import Metric, Report
from .seed_means import mean_metric

Role = Literal["trained_on", "labels", "on"]
ROLES: tuple[Role, ...] = ("trained_on", "labels", "on")
"""The parts of a report's provenance that name a domain or a label set."""

_OTHER_FACTS = ("method", "scale", "precision", "dataset", "dataset_digest", "test_digest", "backbone")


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


def _shared_name(report: Report) -> str:
    """The name without the report's own seed at its end, as in `joint-seed-2`."""
    return re.sub(rf"[-_ ,]+(seed|run)[-_ =]?{report.provenance.get('seed')}$", "", report.name)


def method_name(report: Report) -> str:
    """`pcbm` for `pcbm-noisy_4`."""
    return _shared_name(report).removesuffix(f"-{report.provenance.get(training_role(report))}")


def is_named_after_training(report: Report) -> bool:
    return method_name(report) != _shared_name(report)


def display_name(report: Report) -> str:
    """`pcbm-noisy, noise 0.2` for `pcbm-noisy_4`."""
    if not is_named_after_training(report):
        return _shared_name(report)
    return f"{method_name(report)}-{by_value(report, training_role(report))}"


def backbone_name(report: Report) -> str | None:
    record = report.provenance.get("backbone")
    if not record:
        return None
    return public_name(record.get("name") or "its own") + (f" at {record['layer']}" if record.get("layer") else "")


@dataclass(frozen=True)
class SeedGroup:
    """Reports that differ in their seed alone."""

    runs: list[Report]

    @property
    def first(self) -> Report:
        return self.runs[0]

    def mean(self, key: str) -> Metric:
        return mean_metric(self.runs, key)

    def deviation(self, key: str) -> float | None:
        """The sample standard deviation. One run has none, nor has a figure of the data that all seeds share."""
        if len(self.runs) < 2 or self.mean(key).value is None:
            return None
        values = [float(run.metric(key)) for run in self.runs]
        return None if len(set(values)) == 1 and self.first.definition(key).of_the_data else stdev(values)


def seed_groups(reports: Iterable[Report]) -> list[SeedGroup]:
    """A report without a seed stands alone. So does each of several among which a seed comes twice."""
    alike: dict[str, list[Report]] = {}
    for number, report in enumerate(reports):
        facts = [report.provenance.get(key) for key in (*ROLES, *_OTHER_FACTS)]
        alone = number if report.provenance.get("seed") is None or "dataset" not in report.provenance else None
        identity = json.dumps([_shared_name(report), report.protocol, facts, alone], sort_keys=True)
        alike.setdefault(identity, []).append(report)
    groups = []
    for runs in alike.values():
        has_distinct_seeds = len({run.provenance.get("seed") for run in runs}) == len(runs)
        groups += [SeedGroup(runs)] if has_distinct_seeds else [SeedGroup([run]) for run in runs]
    return groups


def differing_settings(reports: list[Report]) -> dict[str, list[str]]:
    """Words for each report under each of dataset, backbone, precision and protocol, where the reports differ in it."""
    about = [report.provenance for report in reports]
    columns = {
        "dataset": _told_apart([(facts.get("dataset"), facts.get("dataset_digest")) for facts in about]),
        "backbone": _told_apart([(backbone_name(report), report.provenance.get("backbone")) for report in reports]),
        "precision": [facts.get("precision", "") for facts in about],
        "protocol": [f"protocol {report.protocol}" for report in reports],
    }
    return {title: words for title, words in columns.items() if len(set(words)) > 1}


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
