"""From the evidence to the verdict, in words."""

import math

import numpy as np

from ..metrics.concepts import is_two_valued
from ..reports.records import Verdict
from ..reports.report import Report
from ..reports.verdict import CAUSES, H_STAR, LEAST_EXCESS, USELESS, some
from .case import Case, Finding
from .causes import find_causes
from .comparing_errors import LOOK_AT_THE_FIT
from .conditions import Condition, Evidence, gather
from .evaluation import Evaluation

NEEDED = (
    *("h_star", "h_star_calibrated", "acc_exact", "ceiling", "h_own", "excess", "coverage"),
    *("acc_task", "auroc", "f1", "error_rate", "rho_p"),
)
"""The metrics that a verdict reads."""
_EXAMPLES = 30
"""With so many on each side, a concept without an error holds."""
_ROOM_FOR_LUCK = 1.3
"""New images may hold fewer positives, or more errors, than those so far."""
_BY_CLASS = (
    "In this dataset all images of a class have the same concept labels. Reading the class then scores perfectly and "
    "seeing the image does not, so these labels clear no model"
)


def judged(evaluation: Evaluation, report: Report) -> Report:
    """The report with its verdict, and with a status for each concept."""
    evidence = gather(evaluation)
    fails = evidence.failing_concepts | evidence.missing
    statuses = np.select([fails, evidence.holding_concepts], ["unfaithful", "faithful"], "unknown").tolist()
    concepts = {
        name: row | {"status": status} for (name, row), status in zip(report.concepts.items(), statuses, strict=True)
    }
    report = report.model_copy(update={"concepts": concepts})
    if faults := _faults(evidence, report):
        verdict = _unfaithful(faults, Case(evaluation, report, evidence))
    elif evidence.holding_concepts.all() and all(condition.holds for condition in evidence.overall):
        verdict = _faithful(report, evaluation)
    else:
        verdict = _unknown(evidence, evaluation)
    return report.model_copy(update={"verdict": verdict})


def _faults(evidence: Evidence, report: Report) -> dict[str, str]:
    """What fails, by its title, in words."""
    faults = {"coverage": f"coverage is {report.coverage.text(2)}"} if evidence.missing.any() else {}
    faults |= {condition.terms.title: _in_words(condition, report) for condition in evidence.failed}
    if report.excess.remarks.get("proven"):
        faults["excess"] = f"class accuracy exceeds the ceiling by {report.excess.text(2)}"
    return faults


def _in_words(condition: Condition, report: Report) -> str:
    title, line, figures = condition.terms.title, condition.terms.line, condition.figure.value
    if condition.terms is H_STAR and (report.ceiling.value or 1) < 1:
        return f"h* is {float(figures):.0%} of the ceiling of {report.ceiling.text(2)}, and should be {line:.0%}"
    if title == "own head":
        return f"its own classes are right {float(figures):.0%} as often as the true rule's"
    if not condition.names:
        return f"{title} is {float(figures):.3f}, and should be {line}"
    failing = sorted(np.flatnonzero(condition.fails), key=lambda place: figures[place])
    names = [condition.names[place] for place in failing]
    if condition.names == tuple(report.concepts):
        return f"{title} is under {line} for {some(names)}"
    others = f", and under {line:.0%} of it on {len(names) - 1} more" if len(names) > 1 else ""
    return f"h* is {figures[failing[0]]:.0%} of the ceiling on {names[0]}{others}"


def _sentence(words: str) -> str:
    return (words if words.startswith("h*") else words[0].upper() + words[1:]) + "."


def _faithful(report: Report, evaluation: Evaluation) -> Verdict:
    figure = f"AUROC is {report.auroc.text(2)}" if report.h_star.value is None else f"h* is {report.h_star.text(2)}"
    if (report.ceiling.value or 1) < 1:
        figure += f" where the true concepts allow {report.ceiling.text(2)}"
    explanation = f"{figure}, every condition holds, and no concept or group of images fails."
    if report.h_own.value is None and evaluation.model.outputs(evaluation.test).classes is not None:
        explanation += " Its own head could not be judged: `h_own` says why."
    if (report.excess.low or 0) > LEAST_EXCESS:
        explanation += (
            f" Class accuracy exceeds the ceiling by {report.excess.text(2)}: a risk of leakage, but no proof."
        )
    if report.systematic:
        explanation += " The training labels' errors are systematic, but did little harm."
    return Verdict(status="faithful", cause="none found", causes=[], explanation=explanation, advice="")


def _unfaithful(faults: dict[str, str], case: Case) -> Verdict:
    findings, unchecked = find_causes(case)
    findings = findings or {"unexplained": _unexplained(case, unchecked)}
    causes = [cause for cause in CAUSES if cause in findings]
    sentences = [_sentence("; ".join(faults.values())), *(findings[cause].explanation for cause in causes)]
    if case.evidence.is_by_class:
        sentences.append(f"{_BY_CLASS}, and convict only a score whose AUROC is under {USELESS}.")
    advice = [findings[cause].advice for cause in causes]
    if list(faults) == ["AUROC"] and is_two_valued(case.evaluation.on_host.scores)[case.at_fault].all():
        sentences.append("Those scores have only two values, so their AUROC is their balanced accuracy.")
        advice = ["Submit the unrounded scores."]
    return Verdict(
        status="unfaithful",
        cause=causes[0],
        causes=causes,
        fails=list(faults),
        explanation=" ".join(sentences),
        advice=" ".join(advice),
    )


def _unexplained(case: Case, unchecked: dict[str, str]) -> Finding:
    sentences = [
        "No cause that could be checked explains it." if unchecked else "None of the known causes explains it."
    ]
    if case.report.systematic is False:
        sentences.append(f"{case.report.error_rate:.0%} of the training labels are wrong, but they pass for random.")
    advice = "Look at the images that it gets most wrong."
    if unchecked:
        sentences += [f"Not checked: {', '.join(unchecked)}.", *dict.fromkeys(unchecked.values())]
        advice = "Say what it was `trained_on` and name its `backbone` or `layer`, so that every cause can be checked."
    if "beyond the backbone" not in unchecked and not case.weak_on_the_backbone:
        sentences.append("Probes with true labels do better on the same activations, so the backbone is not at fault.")
        advice = LOOK_AT_THE_FIT
    return Finding(" ".join(sentences), advice)


def _unknown(evidence: Evidence, evaluation: Evaluation) -> Verdict:
    names, verdict = np.array(evaluation.concepts), Verdict(status="unknown", cause="unexplained", causes=[])
    verdict["undecided"] = names[~evidence.holding_concepts].tolist()
    if evidence.is_by_class:
        return verdict | Verdict(explanation=f"{_BY_CLASS}.", advice="Label the test images one by one.")

    sentences = ["Nothing is proven to fail, and the labels do not prove that all holds."]
    growth = np.max([condition.growth_needed() for condition in evidence.of_concepts], axis=0)
    has_no_figure = np.any([one.is_open & np.isnan(one.figure.value) for one in evidence.of_concepts], axis=0)
    if thin := names[~evidence.holding_concepts & ~has_no_figure].tolist():
        sentences.append(f"Undecided: {some(thin, 12)}.")
    if lacking := names[has_no_figure].tolist():
        sentences.append(f"For want of positives or negatives there is no figure for {some(lacking, 12)}.")
    known = (~evaluation.on_host.ranked_truth.isnan()).numpy()
    more, advice = [*((_ROOM_FOR_LUCK * growth - 1) * known.sum(axis=0))[(growth != 1) & ~has_no_figure]], []
    for condition in [condition for condition in evidence.overall if condition.is_open]:
        if np.isnan(condition.figure.value):
            sentences.append(f"There is no {condition.terms.title} to judge. {condition.reason}")
            advice.append(f"Label what {condition.terms.title} lacks.")
            continue
        sentences.append(_undecided_in_words(condition))
        labelled = known.any(axis=1)
        if condition.terms is H_STAR and (evaluation.rows.classes_on_host >= 0).any():
            labelled = evaluation.rows.classes_on_host >= 0
        more.append((_ROOM_FOR_LUCK * condition.growth_needed() - 1) * labelled.sum())

    split = evaluation.test.split
    if lacking:
        advice.append(
            f"Each concept without a figure needs about {_EXAMPLES} {split} images with it, and as many without."
        )
    if count := math.ceil(np.nanmax([0, *more])):
        rounded = int(float(f"{count:.2g}"))
        verdict |= Verdict() if advice else Verdict(more_images=rounded)
        advice.append(f"{'Also label' if advice else 'Label'} about {rounded:,} more {split} images.")
    if np.isnan(more).any():
        advice.append("A figure that lies right at its line may stay undecided however many are labelled.")
    return verdict | Verdict(explanation=" ".join(sentences), advice=" ".join(advice))


def _undecided_in_words(condition: Condition) -> str:
    value, terms = float(condition.figure.value), condition.terms
    figure = f"{terms.title} is {value:.3f}{' of the ceiling' if terms is H_STAR else ''}"
    if value >= terms.line:
        return _sentence(f"{figure}, but on so few labels it could be under {terms.clearly_bad}")
    return _sentence(f"{figure}, which is under {terms.line}, but not by more than luck")
