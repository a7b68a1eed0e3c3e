"""The evidence for each cause of unfaithfulness.

A check returns a `Finding`, or None if the evidence is against its cause, and raises `Undefined` if it cannot look.
A symptom is not named where its origin is known: a concept that follows its wrong labels, or that works in the
training domain, is neither misnamed nor dead.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor

from ..metrics.concepts import fewer_side
from ..metrics.detection import Decisions
from ..metrics.undefined import Undefined
from ..reports.label_measurements import label_faults
from ..reports.verdict import H_STAR, USELESS, some
from .case import FEWEST_LABELS, RANKS_AT_ALL, RANKS_WELL, Case, Finding
from .comparing_errors import shift, tied, weak_fit
from .conditions import concept_conditions, h_star_condition
from .families.concepts import rankings, within_class
from .families.true_rule import right_once_calibrated

MOST = 0.8
RANDOM_MEAN = 0.7
"""A random projection's mean AUROC stays below this, though a single score may be lucky."""
MANY_ERRORS = 0.05
"""A share of wrong training labels."""


def find_causes(case: Case) -> tuple[dict[str, Finding], dict[str, str]]:
    """The causes that the evidence supports, and those that could not be checked, each with the reason."""
    findings: dict[str, Finding] = {}
    unchecked: dict[str, str] = {}
    fails_by_its_head_alone = not case.evidence.missing.any() and all(
        condition.terms.title == "own head" for condition in case.evidence.failed
    )
    for cause, check in CHECKS.items():
        if fails_by_its_head_alone and cause not in ("leakage", "wrong head"):
            continue
        try:
            if finding := check(case):
                findings[cause] = finding
        except Undefined as reason:
            unchecked[cause] = str(reason)
    if "follows the class" in findings:
        if case.evaluation.training.home == case.evaluation.test.domain:
            findings.pop("tied concepts", None)  # concepts of one class are tied by nature
        if np.nanmedian(case.within_class[case.areas >= RANKS_AT_ALL]) < USELESS:
            for symptom in ("dead concepts", "never learned"):  # of the concepts that no class tells
                findings.pop(symptom, None)
    origins = [cause for cause in ("systematic labels", "tied concepts", "shift", "noisy labels") if cause in findings]
    if origins and "offsets only" in findings:
        origin, offsets = findings[origins[0]], findings.pop("offsets only")
        explanation = f"{origin.explanation} That has only moved the offsets. {offsets.explanation}"
        findings[origins[0]] = Finding(explanation, f"{offsets.advice} {origin.advice}")
    with suppress(Undefined):
        if not findings and (finding := weak_fit(case)):
            findings["weak fit"] = finding
    return findings, unchecked


def _missing(case: Case) -> Finding | None:
    if not (missing := case.evaluation.model.missing):
        return None
    return Finding(
        f"The model has no column for {some(missing)}.",
        "Add those concepts, or give their columns aliases. If the columns have no meaningful names, pass `match`.",
    )


def _misnamed(case: Case) -> Finding | None:
    if not case.rematched:
        return None
    return Finding(
        f"Matching columns to concepts anew restores them: {some(list(case.rematched.values()), 12)}.",
        "Check the order and the signs of the columns, and pass `concepts` or aliases.",
    )


def _never_learned(case: Case) -> Finding | None:
    """A concept with few labels says little either way."""
    is_telling = ~np.isnan(case.areas) & (fewer_side(case.evaluation.ranked_truth).cpu().numpy() >= FEWEST_LABELS)
    is_telling = is_telling if is_telling.any() else ~np.isnan(case.areas)
    is_lost = (case.areas < RANKS_WELL) & ~case.is_explained
    if not is_telling.any() or is_lost[is_telling].mean() < MOST or case.rematched:
        return None
    if (mean := case.areas[is_telling].mean()) >= RANDOM_MEAN or mean <= 1 - RANDOM_MEAN:
        return None
    return Finding(
        f"The mean AUROC is {mean:.2f}, which a random projection reaches.",
        "Check that the concepts were supervised, and that these are the trained weights.",
    )


def _beyond_the_backbone(case: Case) -> Finding | None:
    if not (weak := case.weak_on_the_backbone):
        return None
    rows = case.evaluation.data.split("task", "reference").rows
    return Finding(
        f"Probes with true labels on the same activations, fitted on {rows:,} rows, do about as badly on {some(weak)}. "
        "So the backbone hardly shows those, or the test's labels are at fault.",
        "Check the labels of the images that it gets most wrong. Then try a stronger backbone, larger images or more "
        "training rows.",
    )


def _dead(case: Case) -> Finding | None:
    dead = [name for name in case.names(case.lost(USELESS)) if name not in case.rematched]
    if not dead or _never_learned(case):
        return None
    return Finding(
        f"The scores of {some(dead)} are hardly higher where the concept is present, if at all.",
        "Check that they had both positive and negative examples, and that they were not pruned or overwritten.",
    )


def _systematic_labels(case: Case) -> Finding | None:
    evaluation, report = case.evaluation, case.report
    if report.error_rate.value is None:
        raise Undefined(report.error_rate.reason)
    if not evaluation.training.label_set or report.error_rate.value == 0:
        return None
    if report.systematic is None:
        raise Undefined(report.rho_p.reason)
    if not report.systematic:
        return None
    rules = label_faults(report)
    followed = f": {'; '.join(rules[:3])}" if rules else ""
    return Finding(
        f"The errors in the training labels are systematic{followed}.",
        "If you can change the labels, mend those errors first.",
    )


def _offsets(case: Case) -> Finding | None:
    evaluation, evidence = case.evaluation, case.evidence
    ranks_badly = rankings(evaluation).each.limits(0.025 / len(case.areas))[1] < RANKS_WELL
    if evidence.is_by_class or evaluation.model.missing or ranks_badly.any() or np.isnan(case.areas).all():
        return None
    best = evaluation.best_thresholds
    labels = evaluation.ranked_truth.masked_fill(best.each.isnan(), torch.nan)
    if labels.isnan().all():
        raise Undefined("Too few labels give other thresholds to try.")
    present = evaluation.scores > best.on_scored_rows
    if any(condition.fails.any() for condition in concept_conditions(evaluation, Decisions(present, labels))):
        return None
    calibrated, h_star = case.report.h_star_calibrated, case.report.h_star
    h_star_fails = any(condition.terms is H_STAR for condition in evidence.failed)
    if h_star_fails and calibrated.value is not None and h_star_condition(evaluation, right_once_calibrated).fails:
        return None
    before, after = (Decisions(decided, labels).balanced_accuracy.value for decided in (evaluation.decisions, present))
    halves_errors = _error_share(present, labels) < 0.6 * _error_share(evaluation.decisions, labels)
    finds_more = np.nan_to_num(after - before)[evidence.failing_concepts].sum() >= 0.05
    if not (halves_errors or finds_more or (calibrated.value or 0) - (h_star.value or 0) >= 0.01):
        return None
    restored = "" if calibrated.value is None or not h_star_fails else f", with h* {calibrated.text(2)}"
    return Finding(
        f"Every concept ranks the images well, and a new scale and offset for each restores the decisions{restored}.",
        "If you may use a few labelled task images, calibrate on them.",
    )


def _error_share(present: Tensor, labels: Tensor) -> float:
    return 1 - float(np.nanmean(Decisions(present, labels).accuracy.value))


def _leakage(case: Case) -> Finding | None:
    if not case.report.excess.remarks.get("proven"):
        return None
    return Finding(
        "The class gets through by something other than the concepts.",
        "Give the head only the decided concepts, or add the concepts that it lacks.",
    )


def _noisy_labels(case: Case) -> Finding | None:
    report = case.report
    if report.systematic is not False or case.weak_on_the_backbone:
        return None
    if not (share := float(np.nanmean(case.label_errors[case.at_fault]))) >= MANY_ERRORS:
        return None
    if not (case.evidence.failing_concepts.any() or any(one.fails for one in case.evidence.overall)):
        return None
    whose = "" if case.at_fault.all() else " of the failing concepts"
    return Finding(
        f"{share:.0%} of the training labels{whose} are wrong. The errors pass for random, and probes with true "
        "labels do better on the same activations.",
        "Train on more rows, or with a stronger penalty: random errors average out.",
    )


def _follows_the_class(case: Case) -> Finding | None:
    if not case.evaluation.class_task.exists:
        return None
    suspects = (case.within_class < USELESS) & (case.areas >= RANKS_AT_ALL) & ~case.evidence.holding_concepts
    if not suspects.any():
        return None
    value, _, high = within_class(case.evaluation, np.flatnonzero(suspects).tolist()).mean.interval()
    if high >= RANKS_AT_ALL:
        return None
    return Finding(
        f"The scores of {some(case.names(suspects))} rank images well overall, but among those of one class their "
        f"AUROC is only {value:.2f}.",
        "Train on labels of each image, with examples of each concept from several classes.",
    )


def _wrong_head(case: Case) -> Finding | None:
    if not any(condition.terms.title == "own head" for condition in case.evidence.failed):
        return None
    return Finding(
        "No concept fails, so the fault lies in the head.",
        "Check that the head reads the concepts in their order, and fit it again on them.",
    )


CHECKS: dict[str, Callable[[Case], Finding | None]] = {
    "missing concepts": _missing,
    "misnamed concepts": _misnamed,
    "never learned": _never_learned,
    "beyond the backbone": _beyond_the_backbone,
    "dead concepts": _dead,
    "systematic labels": _systematic_labels,
    "offsets only": _offsets,
    "tied concepts": tied,
    "shift": shift,
    "leakage": _leakage,
    "noisy labels": _noisy_labels,
    "follows the class": _follows_the_class,
    "wrong head": _wrong_head,
}
