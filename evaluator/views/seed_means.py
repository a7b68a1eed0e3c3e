"""One row for the seeds of a method."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

import numpy as np

from ..metrics.intervals import difference
from ..reports.report import Metric, Report
from ..reports.seeds import seed_groups
from .verdict_words import causes, fails

MIXED = "mixed"
_OF_ONE_RUN = ("standard_error", "freedom")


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


def grouped(reports: Iterable[Report]) -> list[SeedGroup]:
    return [SeedGroup(runs) for runs in seed_groups(reports)]


def seed_means(reports: Iterable[Report]) -> list[Report]:
    """The `mean_report` of each thing's seeds."""
    return [mean_report(runs) for runs in seed_groups(reports)]


def run_title(run: Report, place: int) -> str:
    seed = run.provenance.get("seed")
    return f"Run {place + 1}" if seed is None else f"Seed {seed}"


def mean_report(runs: list[Report]) -> Report:
    """A report to show: its metrics are means over seeds, and its concepts and detail are the first seed's."""
    if len(runs) == 1:
        return runs[0]
    verdict = dict(runs[0].verdict)
    if verdict:
        for key in ("status", "cause"):
            if len({run.verdict.get(key) for run in runs}) > 1:
                verdict[key] = MIXED
        for key, named_by in (("causes", causes), ("fails", fails)):
            counts = Counter(name for run in runs for name in named_by(run))
            verdict[key] = [
                name if count == len(runs) else f"{name} ({count} of {len(runs)} seeds)"
                for name, count in counts.most_common()
            ]
        explanations = (f"{run_title(run, place)}: {run.verdict.get('explanation')}" for place, run in enumerate(runs))
        verdict["explanation"] = " ".join(explanations)
    metrics = {key: _mean(runs, key) for key in runs[0].metrics}
    return runs[0].model_copy(update={"metrics": metrics, "verdict": verdict})


def _mean(runs: list[Report], key: str) -> Metric:
    """With its interval. Seeds that agree keep their own."""
    mean = mean_metric(runs, key)
    if mean.value is None or all(run.metric(key) == runs[0].metric(key) for run in runs):
        return mean
    return mean.model_copy(update=_interval(runs, key))


def mean_metric(runs: list[Report], key: str) -> Metric:
    """Null if any seed's is. It keeps the notes that all seeds share, and is a limit if any seed's is."""
    metrics = [run.metric(key) for run in runs]
    if all(metric == metrics[0] for metric in metrics):
        return metrics[0]
    if nulls := [metric for metric in metrics if metric.value is None]:
        return nulls[0]
    notes = {
        name: note
        for name, note in (metrics[0].model_extra or {}).items()
        if name not in _OF_ONE_RUN and all(metric.note(name) == note for metric in metrics)
    }
    if "r2" not in notes and notes.get("approximate"):
        notes["r2"] = min(metric.remarks["r2"] for metric in metrics)
    notes |= {name: metric.note(name) for metric in metrics for name in ("floor", "at_most") if metric.note(name)}
    return Metric(value=fmean(metric.value or 0 for metric in metrics), **notes)


def _interval(runs: list[Report], key: str) -> dict[str, Any]:
    """Over seeds and test images. There is none unless all seeds have a figure for each of the same images."""
    tests = {(run.provenance.get("test_digest"), run.provenance.get("test_rows")) for run in runs}
    if len(tests) > 1 or not all(key in run.per_image for run in runs):
        return {}
    figures = np.stack([run.images(key) for run in runs])
    _, low, high = difference(figures, np.zeros_like(figures[:1])).interval()
    if key not in runs[0].user_metrics:  # the built-in ones are accuracies, or their difference
        low, high = max(-1.0 if key == "excess" else 0.0, low), min(1.0, high)
    return {"low": low, "high": high}
