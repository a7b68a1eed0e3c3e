"""Fitting a model again from its record, and comparing the figures. No code that a record names is ever run."""

import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from elements_gen import ElementsError, Part

from ..bench.bench import Bench
from ..methods.allowance import Allowance
from ..methods.built_in import BUILT_IN
from ..methods.catalogue import Method, find_method
from ..reports.records import Run
from ..reports.report import Report
from ..runtime.fingerprints import is_recorded_whole, recorded_options
from ..scoring.score import score
from ..submissions.submission import Submission, read_submission
from .execution import execute
from .plans import Options, Plan, plan

_ALWAYS_RECORDED = ("method", "code", "options", "seed", "dataset_digest", "trained_on", "precision")


@dataclass(frozen=True)
class Reproduction:
    compared: int
    """How many figures."""
    differing: dict[str, tuple[float, float | None]]
    """The stored figure and the new one, by the metric's key."""
    changes: list[str]
    """What differs between the two records, in words."""


def record_of(submission: Submission) -> Run:
    record = submission.about.run or Run()
    if any(key not in record for key in _ALWAYS_RECORDED):
        raise ElementsError(f"{submission.about.name} has no record of its fit, so it cannot be fitted again.")
    return record


def planned_again(submission: Submission, bench: Bench, source: str | None, options: Options) -> Plan:
    """The plan that the submission's record stands for.

    Args:
        submission: The model.
        bench: The data, in the record's precision.
        source: The method, as the user names it. Without one it must be a built-in.
        options: The values of options that the record holds only a digest of.
    """
    record, name = record_of(submission), submission.about.name
    if record["dataset_digest"] != bench.data.digest:
        raise ElementsError(
            f"{name} was fitted on {record.get('dataset')} with the digest {record['dataset_digest'][:12]}, and "
            f"{bench.data} has {bench.data.digest[:12]}. Pass that dataset as --data."
        )
    if source is None and not (record.get("built_in") and record["method"] in BUILT_IN):
        raise ElementsError(
            f"{name} was fitted by {record['method']}, which is not built in, and no code that a record names is run. "
            "If you have that code and trust it, pass --method FILE.py:FUNCTION."
        )
    method, search = find_method(source or str(record["method"])), record.get("search", {})
    candidates = search.get("candidates", {})
    if not is_recorded_whole(candidates):
        raise ElementsError(f"The record of {name} holds only digests of its search's candidates. Fit it in Python.")
    not_searched = {key: value for key, value in record["options"].items() if key not in candidates}
    allowed = record["trained_on"], record.get("labels"), record.get("unlabelled", False), record.get("classes", True)
    planned = plan(
        method,
        bench,
        Allowance(*allowed, validation=search.get("chosen_on") == "validation"),
        backbone=submission.about.backbone,
        seed=record["seed"],
        head=record.get("head", False),
        options=_options(method, not_searched, options),
        search=candidates,
    )
    if planned.record.get("labels_digest") != record.get("labels_digest"):
        raise ElementsError(f"The label set {record.get('labels')} has changed since {name} was fitted on it.")
    return planned


def _options(method: Method, recorded: dict[str, Any], given: Options) -> dict[str, Any]:
    """Those that are not the method's defaults."""
    defaults = recorded_options(method.defaults)
    stated = {key: value for key, value in recorded.items() if key not in defaults or defaults[key] != value}
    lacking = {key for key, value in stated.items() if not is_recorded_whole(value)}
    if strays := given.keys() - lacking:
        raise ElementsError(f"--option is for values that the record lacks, and {min(strays)} is none of those.")
    if lacking := lacking - given.keys():
        raise ElementsError(
            f"The record holds only a digest of the option {min(lacking)}. Pass it with --option, or make it the "
            "default of the function that --method names."
        )
    return stated | dict(given)


def reproduced(
    planned: Plan, stored: Report, bench: Bench, test: Part, passed_over: Collection[str] = ()
) -> Reproduction:
    """Fit the plan, score it on `bench`, and hold each figure against the `stored` one within its tolerance."""
    with tempfile.TemporaryDirectory() as scratch:
        list(execute([planned.saved_in(Path(scratch))]))
        again = score(read_submission(scratch), bench, test)
    figures = {
        key: (metric.value, again.metric(key).value)
        for key, metric in stored.metrics.items()
        if metric.value is not None and key not in passed_over
    }
    differing = {
        key: (before, now)
        for key, (before, now) in figures.items()
        if now is None or abs(now - before) > stored.definition(key).tolerance
    }
    then, now = stored.provenance["run"], again.provenance["run"]
    changes = [f"it was fitted with version {then.get('version')}"] if then.get("version") != now["version"] else []
    if then["code"] != now["code"]:
        changes.append("the method's code is not the recorded one")
    if then.get("search", {}).get("chosen") != now.get("search", {}).get("chosen"):
        changes.append(f"the search now chooses {now['search']['chosen']}")
    return Reproduction(len(figures), differing, changes + then.get("edits", []))
