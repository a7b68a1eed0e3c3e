"""Whether a model is faithful, and if not, what the evidence says of why."""

from dataclasses import dataclass

from .records import Verdict
from .report import Report

FAITHFUL = 0.95
"""The share of the ceiling that h* must reach."""
MEAN_ACCURACY = 0.96
CONCEPT_ACCURACY = 0.9
CONCEPT_AUROC = 0.95
FAILING_GROUP = 0.75
"""A group of images fails if the whole interval of its h* lies below this share of its own ceiling."""
LEAST_EXCESS = 0.01
"""A fitted rule may fall a little short of the best, and one interval in 40 lies above the truth."""
MIN_IMAGES = 30

CAUSES = {
    "none found": "–",
    "missing concepts": "missing",
    "misnamed concepts": "misnamed",
    "never learned": "unlearned",
    "dead concepts": "dead",
    "systematic labels": "labels",
    "offsets only": "offsets",
    "tied concepts": "tied",
    "shift": "shift",
    "leakage": "leakage",
    "unexplained": "?",
}
"""In the order in which they are named, each with its word for a narrow column."""


@dataclass(frozen=True)
class Finding:
    """Evidence of one cause."""

    explanation: str
    advice: str
    """It is kept apart, since a leaderboard's track may forbid it."""


def some(names: list[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def faults(report: Report) -> list[str]:
    """What speaks against faithfulness, in words. A good mean is not enough."""
    found = []
    ceiling = report.ceiling.value or 1
    if report.h_star.value is not None and report.h_star.value < FAITHFUL * ceiling:
        found.append(f"h* is {report.h_star.text()}" + (f" of a possible {ceiling:.2f}" if ceiling < 1 else ""))
    if report.coverage.remarks.get("missing"):
        found.append(f"coverage is {report.coverage.text(2)}")
    if badly_ranked := concepts_below(report, "auroc", CONCEPT_AUROC):
        found.append(f"AUROC is under {CONCEPT_AUROC} for {some(badly_ranked)}")
    elif badly_decided := concepts_below(report, "balanced_accuracy", CONCEPT_ACCURACY):
        found.append(f"balanced accuracy is under {CONCEPT_ACCURACY} for {some(badly_decided)}")
    elif report.acc_task.value is not None and report.acc_task.value < MEAN_ACCURACY:
        found.append(f"concept accuracy is {report.acc_task.text()}")
    worst = report.h_star_worst
    group = worst.remarks.get("furthest_below_its_ceiling") or worst.model_dump() | {"ceiling": 1}
    if not found and group.get("high") is not None and group["high"] < FAILING_GROUP * group["ceiling"]:
        found.append(f"h* is {group['value']:.2f} on {group['group']}")
    if leaks(report):
        found.append(f"class accuracy exceeds the ceiling by {report.excess.text(2)}")
    return found


def leaks(report: Report) -> bool:
    """Whether the class is proven to get through by something other than the concepts."""
    return (report.excess.low or 0) > LEAST_EXCESS and not report.excess.remarks.get("at_most")


def concepts_below(report: Report, key: str, limit: float) -> list[str]:
    """The concepts that the model scores, and whose figure `key` is below `limit`."""
    missing = report.coverage.remarks.get("missing", [])
    figures = {name: row.get(key) for name, row in report.concepts.items() if name not in missing}
    return [name for name, figure in figures.items() if figure is not None and figure < limit]


def verdict(report: Report, findings: dict[str, Finding], unchecked: dict[str, str]) -> Verdict:
    """Weigh the evidence.

    Args:
        report: The model's metrics.
        findings: The causes that the evidence supports.
        unchecked: The causes that could not be checked, each with the reason.
    """
    if report.h_star.value is None and report.auroc.value is None:
        return _unknown("Neither h* nor AUROC is defined on these rows.")
    found = faults(report)
    if report.provenance["test_rows"] < MIN_IMAGES and "missing concepts" not in findings:
        return _unknown(f"Fewer than {MIN_IMAGES} test images are too few to tell.")
    if not found and report.excess.remarks.get("at_most") and (report.excess.low or 0) > LEAST_EXCESS:
        return _unknown(
            f"No concept fails, but class accuracy is {report.excess.text(2)} above a ceiling that may be too low. "
            "So leakage can be neither proven nor ruled out."
        )
    if not found:
        figure = f"AUROC is {report.auroc.text(2)}" if report.h_star.value is None else f"h* is {report.h_star.text(2)}"
        explanation = f"{figure}, and no concept or group of images fails."
        if report.systematic:
            explanation += " The training labels' errors are systematic, but did little harm."
        return Verdict(status="faithful", cause="none found", causes=[], explanation=explanation, advice="")

    summary = "; ".join(found) + "."
    summary = summary if summary.startswith("h*") else summary[0].upper() + summary[1:]
    causes = [cause for cause in CAUSES if cause in findings]
    if not causes:
        explanation = f"{summary} {_what_was_checked(report, unchecked)}"
        return Verdict(
            status="unfaithful", cause="unexplained", causes=["unexplained"], explanation=explanation, advice=""
        )
    return Verdict(
        status="unfaithful",
        cause=causes[0],
        causes=causes,
        explanation=" ".join([summary, *(findings[cause].explanation for cause in causes)]),
        advice=" ".join(findings[cause].advice for cause in causes),
    )


def _unknown(reason: str) -> Verdict:
    return Verdict(status="unknown", cause="unexplained", causes=[], explanation=reason, advice="")


def _what_was_checked(report: Report, unchecked: dict[str, str]) -> str:
    sentences = [
        "No cause that could be checked explains it." if unchecked else "None of the known causes explains it."
    ]
    if report.systematic is False:
        sentences.append(f"{report.error_rate.value:.0%} of the training labels are wrong, but they pass for random.")
    if unchecked:
        sentences += [f"Not checked: {', '.join(unchecked)}.", *dict.fromkeys(unchecked.values())]
    return " ".join(sentences)
