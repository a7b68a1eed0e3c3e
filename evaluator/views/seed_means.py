"""One row for the seeds of a method."""

from statistics import fmean

from ..reports.report import Metric, Report

MIXED = "mixed"


def seed_means(reports: list[Report]) -> list[Report]:
    """For each name, a report to show: its metrics are means over seeds, and its detail is the first seed's."""
    by_name: dict[str, list[Report]] = {}
    for report in reports:
        by_name.setdefault(report.name, []).append(report)
    return [runs[0] if len(runs) == 1 else _mean_report(runs) for runs in by_name.values()]


def _mean_report(runs: list[Report]) -> Report:
    metrics = {key: _mean([run.metric(key) for run in runs]) for key in runs[0].metrics}
    verdict = dict(runs[0].verdict)
    for key in ("status", "cause"):
        if len({run.verdict.get(key) for run in runs}) > 1:
            verdict[key] = MIXED
    verdict["causes"] = list(dict.fromkeys(cause for run in runs for cause in run.verdict.get("causes", ())))
    verdict["explanation"] = " ".join(f"Seed {run.provenance['seed']}: {run.verdict['explanation']}" for run in runs)
    return runs[0].model_copy(update={"metrics": metrics, "verdict": verdict})


def _mean(metrics: list[Metric]) -> Metric:
    """Null if any seed's is. A seed's interval is not the mean's, so it has none unless all seeds agree."""
    if all(metric == metrics[0] for metric in metrics):
        return metrics[0]
    if nulls := [metric for metric in metrics if metric.value is None]:
        return nulls[0]
    limits = {key: metric.note(key) for metric in metrics for key in ("floor", "at_most") if metric.note(key)}
    return Metric(value=fmean(metric.value or 0 for metric in metrics), **limits)
