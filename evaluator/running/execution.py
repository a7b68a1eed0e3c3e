"""The one function that executes plans: it fits, saves and scores them, here or over Dask, and resumes."""

import json
import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from elements_gen import Part
from elements_gen.common.files import WORK, write_text
from elements_gen.common.workers import notify, progress

from ..bench.bench import Bench
from ..reports.report import Report
from ..reports.report_list import Reports
from ..reports.verdict import some
from ..runtime.cache import cache_key
from ..runtime.fingerprints import fingerprint
from ..runtime.user_code import importing_from
from ..runtime.versions import installation
from ..scoring.live_submissions import save_or_keep_scores
from ..scoring.score import Metrics, score
from ..submissions.folders import our_files, require_unedited, staging
from ..submissions.matching import match_columns
from ..submissions.submission import Submission, read_submission
from .calling import fitted
from .plans import Plan
from .workers import pickled_with_code, spread

FINISHED = "finished.json"
"""Beside a saved model: the key of its fit, the checksums of its files, and its reports."""


@dataclass
class Outcome:
    reports: dict[str, Report] = field(default_factory=dict)
    """By the split that was scored, in the order of the tests."""
    is_saved: bool = False
    """Whether the plan's folder holds the model, in a form that gives every figure."""
    model: Submission | None = None
    """Kept only if it is neither saved nor scored."""
    notices: list[str] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)
    """The model's folder, on its way from a worker."""


def execute(
    plans: Sequence[Plan],
    tests: Sequence[Part] = (),
    metrics: Metrics | None = None,
    scheduler: str | None = None,
) -> Iterator[Outcome]:
    """Fit each plan, save it if it has a folder, and score it on `tests`. Gives the outcomes in the plans' order.

    A folder that holds the very same fit is not fitted again, and a report of it that is there is not made again.
    """
    metrics = metrics or Metrics.named()
    ledger = _Ledger(tests, metrics)
    for folder in filter(None, (plan.folder for plan in plans)):
        require_unedited(folder)
    outcomes = [ledger.recall(plan) for plan in plans]
    to_fit = [number for number, outcome in enumerate(outcomes) if outcome is None]
    if scheduler is None:
        jobs = [partial(_fit_and_score, plans[number], tests, metrics) for number in to_fit]
    else:
        modules = ledger.own_metrics.modules
        jobs = [partial(_from_a_pickle, _pickled(plans[number], tests, metrics, modules)) for number in to_fit]
    finished = spread([(job, plans[number].bench) for job, number in zip(jobs, to_fit, strict=True)], scheduler)
    try:
        with progress("Fitting", len(to_fit), "model", disable=len(to_fit) < 2) as bar:
            for number, plan in enumerate(plans):
                while (outcome := outcomes[number]) is None:
                    place, new = next(finished)
                    outcomes[to_fit[place]] = ledger.keep(plans[to_fit[place]], new)
                    bar.update()
                if plan.folder and (unscored := [test for test in tests if str(test) not in outcome.reports]):
                    outcome.reports |= _reports(read_submission(plan.folder), plan.bench, unscored, metrics)
                    ledger.keep(plan, outcome)
                for notice in outcome.notices:
                    notify(f"{plan.title}: {notice}")
                yield replace(outcome, reports={str(test): outcome.reports[str(test)] for test in tests})
    finally:
        finished.close()
        for method in {id(plans[number].method): plans[number].method for number in to_fit}.values():
            method.has_run()


def reports_of(outcomes: Iterable[Outcome]) -> Reports:
    return Reports(report for outcome in outcomes for report in outcome.reports.values())


def _fit_and_score(plan: Plan, tests: Sequence[Part], metrics: Metrics, bench: Bench) -> Outcome:
    """What is scored is what was saved, unless that is only a table of its scores."""
    with importing_from(plan.method.folder):
        try:
            model = fitted(plan)
        except Exception as error:
            error.add_note(f"That was in the fit of {plan.title} on {bench.data.name}.")
            raise
        outcome = Outcome(notices=_dropped_concepts(model, bench))
        if plan.folder and (failure := save_or_keep_scores(model, bench, plan.folder)):
            outcome.notices.append(str(failure))
        elif plan.folder:
            model, outcome.is_saved = read_submission(plan.folder), True
        outcome.reports = _reports(model, bench, tests, metrics)
    return outcome if plan.folder or tests else replace(outcome, model=model)


def _reports(model: Submission, bench: Bench, tests: Sequence[Part], metrics: Metrics) -> dict[str, Report]:
    return {str(test): score(model, bench, test, metrics) for test in tests}


def _dropped_concepts(model: Submission, bench: Bench) -> list[str]:
    concepts = bench.vocabulary.concepts
    if model.about.match or model.scorer.concepts is None:
        return []
    columns = match_columns(model.scorer.concepts, {}, concepts, model.scorer.source)
    dropped = [name for name, column in zip(concepts, columns, strict=True) if column < 0]
    return [f"It dropped {len(dropped)} of the {len(concepts)} concepts: {some(dropped, 12)}."] if dropped else []


def _pickled(plan: Plan, tests: Sequence[Part], metrics: Metrics, modules: tuple[str, ...]) -> bytes:
    """Without the bench, which a worker keeps from one job to the next."""
    fields = vars(plan) | {"method": replace(plan.method, folder=None), "bench": None}
    return pickled_with_code((fields, tests, metrics), plan.code.modules + modules, plan.method.folder)


def _from_a_pickle(sent: bytes, bench: Bench) -> Outcome:
    """On a worker, which need not see the caller's folders."""
    fields, tests, metrics = pickle.loads(sent)
    plan = Plan(**fields | {"bench": bench})
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        outcome = _fit_and_score(replace(plan, folder=plan.folder and folder), tests, metrics, bench)
        files = {name: (folder / name).read_bytes() for name in our_files(folder)}
    notices = [notice.replace(scratch, str(plan.folder)) for notice in outcome.notices]
    return replace(outcome, files=files, notices=notices)


class _Ledger:
    """What the folders of finished runs hold. Nothing is taken from it unless the code is surely the same."""

    def __init__(self, tests: Sequence[Part], metrics: Metrics) -> None:
        own = [definition for definition in metrics.definitions.values() if not definition.is_built_in]
        self.own_metrics = fingerprint(own)
        self._scoring = cache_key(list(metrics.definitions), metrics.has_verdict, self.own_metrics.digest)
        self._tests, self._doubted = tests, set[str]()

    def _key(self, plan: Plan) -> str:
        record = {key: value for key, value in plan.record.items() if key != "version"}
        in_their_order = {name: json.dumps(value) for name, value in plan.record["options"].items()}
        return cache_key(installation(), plan.bench.device.type, record, in_their_order, plan.name, plan.method_name)

    def recall(self, plan: Plan) -> Outcome | None:
        """None if the plan must be fitted."""
        if plan.folder is None or not (plan.folder / WORK / FINISHED).exists():
            return None
        if plan.code.doubt and plan.method_name not in self._doubted:
            self._doubted.add(plan.method_name)
            notify(f"{plan.method_name} is fitted again, since a change to it might not show: {plan.code.doubt}.")
        with suppress(OSError, ValueError, KeyError, TypeError):  # a damaged record only costs the fit
            kept = json.loads((plan.folder / WORK / FINISHED).read_bytes())
            if not plan.code.doubt and (kept["key"], kept["files"]) == (self._key(plan), our_files(plan.folder)):
                stored = kept["reports"] if kept["scoring"] == self._scoring and not self.own_metrics.doubt else {}
                if kept["is_saved"] or all(str(test) in stored for test in self._tests):
                    reports = {test: Report.model_validate(report) for test, report in stored.items()}
                    return Outcome(reports, kept["is_saved"], notices=kept["notices"])
        return None

    def keep(self, plan: Plan, outcome: Outcome) -> Outcome:
        if plan.folder is None:
            return outcome
        if outcome.files:
            with staging(plan.folder) as staged:
                for name, content in outcome.files.items():
                    (staged / name).parent.mkdir(exist_ok=True)
                    (staged / name).write_bytes(content)
        kept = {
            "key": None if plan.code.doubt else self._key(plan),
            "files": our_files(plan.folder),
            "scoring": None if self.own_metrics.doubt else self._scoring,
            "reports": {test: report.model_dump() for test, report in outcome.reports.items()},
            "is_saved": outcome.is_saved,
            "notices": outcome.notices,
        }
        write_text(plan.folder / WORK / FINISHED, json.dumps(kept))
        return replace(outcome, files={})
