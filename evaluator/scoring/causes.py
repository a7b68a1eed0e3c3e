"""The evidence for each cause of unfaithfulness.

A check returns a `Finding`, or None if the evidence is against its cause, and raises `Undefined` if it cannot look.
A symptom is not named where its origin is known: a concept that follows its wrong labels, or that works in the
training domain, is neither misnamed nor dead.
"""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import torch

from ..metrics.concepts import auroc, auroc_by_concept, balanced_accuracy, best_thresholds
from ..metrics.decoding import decode
from ..metrics.undefined import Undefined
from ..reports.label_measurements import label_faults
from ..reports.records import Verdict
from ..reports.report import Report
from ..reports.verdict import CONCEPT_ACCURACY, FAITHFUL, Finding, concepts_below, faults, leaks, some, verdict
from .evaluation import Evaluation, shared

USELESS = 0.65
"""An AUROC below this is of no use for the concept."""
INFORMATIVE = 0.8
RESTORED = 0.9
RANKS_WELL = 0.97
MOST = 0.8
RANDOM_MEAN = 0.7
"""A random projection's mean AUROC stays below this, though a single score may be lucky."""
CLEARLY_WORSE = 0.01
"""In the share of wrong concepts, and besides by three standard errors."""


def judge(evaluation: Evaluation, report: Report) -> Verdict:
    """The verdict on a model whose metrics are in `report`."""
    findings: dict[str, Finding] = {}
    unchecked: dict[str, str] = {}
    for cause, check in CHECKS.items() if faults(report) else ():
        try:
            if finding := check(evaluation, report):
                findings[cause] = finding
        except Undefined as reason:
            unchecked[cause] = str(reason)
    return verdict(report, findings, unchecked)


def _missing(_evaluation: Evaluation, report: Report) -> Finding | None:
    missing = report.coverage.remarks.get("missing")
    if not missing:
        return None
    return Finding(
        f"The model has no column for {some(missing)}.",
        "Add those concepts, or give their columns aliases. If the columns have no meaningful names, pass `match`.",
    )


@shared
def _learned_as_taught(evaluation: Evaluation) -> set[str]:
    """The concepts whose scores do follow the training labels in the training domain."""
    with suppress(Undefined):
        part = evaluation.training.part(evaluation.test.split)
        areas = auroc_by_concept(evaluation.model.of(part), evaluation.training.labels(part)).tolist()
        return {name for name, area in zip(evaluation.concepts, areas, strict=True) if area >= INFORMATIVE}
    return set()


def _never_taught(evaluation: Evaluation) -> set[str]:
    """The concepts whose training labels never vary. A column that fits one of them does so by accident."""
    with suppress(Undefined):
        labels = evaluation.training.labels(evaluation.training.part("train"))
        varies = ((labels == 0).any(dim=0) & (labels == 1).any(dim=0)).tolist()
        if any(varies):
            return {name for name, taught in zip(evaluation.concepts, varies, strict=True) if not taught}
    return set()


def _lost_concepts(evaluation: Evaluation, report: Report, limit: float) -> list[str]:
    """Those with an AUROC below `limit`, for which neither the labels nor the test domain are to blame."""
    explained = _learned_as_taught(evaluation) | set(report.error_rate.remarks.get("outright", {}))
    return [name for name in concepts_below(report, "auroc", limit) if name not in explained]


def _rematched(evaluation: Evaluation, report: Report) -> dict[str, str]:
    """The lost concepts that another lost column, or their own negated, scores well; each with that in words."""
    return evaluation.memo.once(_rematch, lambda: _rematch(evaluation, report))  # three checks ask


def _rematch(evaluation: Evaluation, report: Report) -> dict[str, str]:
    model, untaught = evaluation.model, _never_taught(evaluation)
    lost = [name for name in _lost_concepts(evaluation, report, INFORMATIVE) if name not in untaught]
    if not lost or model.match:
        return {}
    from scipy.optimize import linear_sum_assignment  # slow to import, and few reports need it

    concepts = [evaluation.concepts.index(name) for name in lost]
    columns = [model.matched[concept] for concept in concepts]
    scores, truth = model.outputs(evaluation.test).scores[:, columns], evaluation.rows.only_scored(evaluation.truth)
    areas = auroc(scores, truth[:, concepts]).nan_to_num(0.5).cpu().numpy()
    # In a group of two, a swap and two inversions are the same. The swap is the likelier slip.
    pairs = zip(*linear_sum_assignment(np.maximum(areas, 0.99 - areas), maximize=True), strict=True)
    restored = {}
    for column, concept in pairs:
        area = areas[column, concept]
        if max(area, 1 - area) >= RESTORED:
            scored = lost[concept] if area > 0.5 else f"the absence of {lost[concept]}"
            restored[lost[concept]] = f"{model.columns[columns[column]]} scores {scored}"
    # Among many columns that were never learned, a few fit some concept by luck.
    lost_share, restored_share = len(lost) / len(evaluation.concepts), len(restored) / len(lost)
    could_be_luck = (lost_share >= MOST and restored_share < MOST) or (lost_share >= 0.5 and restored_share <= 0.25)
    return {} if could_be_luck else restored


def _misnamed(evaluation: Evaluation, report: Report) -> Finding | None:
    mapping = list(_rematched(evaluation, report).values())
    if not mapping:
        return None
    return Finding(
        f"Matching columns to concepts anew restores them: {some(mapping, 12)}.",
        "Check the order and the signs of the columns, and pass `concepts` or aliases.",
    )


def _never_learned(evaluation: Evaluation, report: Report) -> Finding | None:
    scored = concepts_below(report, "auroc", math.inf)
    lost = _lost_concepts(evaluation, report, RANKS_WELL)
    if not scored or len(lost) < MOST * len(scored) or _rematched(evaluation, report):
        return None
    mean = float(np.mean([report.concepts[name]["auroc"] or 0 for name in scored]))
    if mean >= RANDOM_MEAN:
        return None
    return Finding(
        f"The mean AUROC is {mean:.2f}, which a random projection reaches.",
        "Check that the concepts were supervised, and that these are the trained weights.",
    )


def _dead(evaluation: Evaluation, report: Report) -> Finding | None:
    restored = _rematched(evaluation, report)
    dead = [name for name in _lost_concepts(evaluation, report, USELESS) if name not in restored]
    if not dead or _never_learned(evaluation, report):
        return None
    return Finding(
        f"The scores of {some(dead)} are hardly higher where the concept is present, if at all.",
        "Check that the backbone can see them in the training images, that they had both positive and negative "
        "examples, and that they were not pruned or overwritten.",
    )


def _systematic_labels(evaluation: Evaluation, report: Report) -> Finding | None:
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


def _offsets(evaluation: Evaluation, report: Report) -> Finding | None:
    if concepts_below(report, "auroc", RANKS_WELL) or report.auroc.value is None or evaluation.model.missing:
        return None
    calibrated = report.h_star_calibrated
    if report.h_star.value is not None:
        if calibrated.value is None:
            raise Undefined(calibrated.reason)
        if calibrated.value < FAITHFUL * (report.ceiling.value or 1):
            return None
    thresholds = best_thresholds(evaluation.model.of(evaluation.tuning), evaluation.reader.labels(evaluation.tuning))
    accuracies = balanced_accuracy(evaluation.scores > thresholds, evaluation.rows.only_scored(evaluation.truth))
    thresholds_gain = float(accuracies.nanmean()) - _mean_of(report, "balanced_accuracy")
    calibration_gain = (calibrated.value or 0) - (report.h_star.value or 0)
    if (accuracies < CONCEPT_ACCURACY).any() or not (thresholds_gain >= 0.005 or calibration_gain >= 0.005):
        return None
    restored = "" if calibrated.value is None else f", with h* {calibrated.text(2)}"
    return Finding(
        f"Every concept ranks the images well, and a new scale and offset for each restores the decisions{restored}.",
        "If you may use a few labelled task images, calibrate on them.",
    )


def _mean_of(report: Report, key: str) -> float:
    figures = [figure for row in report.concepts.values() if (figure := row.get(key)) is not None]
    return float(np.mean(figures)) if figures else math.nan


def _wrong_shares(evaluation: Evaluation, domain: str, exclusive: bool) -> np.ndarray:
    """Each test image's share (n,) of wrong concepts in `domain`, by thresholds and if `exclusive` by decoding.

    It is NaN for an image with no known concept.
    """
    part = evaluation.reader.require(domain, evaluation.test.split)
    rows, scores = evaluation.reader.rows(part), evaluation.model.of(part)
    has_thresholds = not exclusive or evaluation.model.about.scale != "unscaled"
    decided = [evaluation.decoded(part)] if exclusive else []
    if has_thresholds:
        decided.append(decode(scores, evaluation.model.has, [], evaluation.thresholds))
    wrong = torch.stack([(concepts - rows.truth).abs() for concepts in decided]).amax(dim=0)
    return rows.only_scored(wrong).nanmean(dim=1).cpu().numpy()


def _both_are_exclusive(evaluation: Evaluation) -> bool:
    return all(map(evaluation.data.has_exclusive_groups, (evaluation.training.domain, evaluation.test.domain)))


def _how_counted(evaluation: Evaluation) -> str:
    """Words for `_wrong_shares`, where it differs from one less the concept accuracy."""
    if not _both_are_exclusive(evaluation):
        return ""
    if evaluation.model.about.scale == "unscaled":
        return ", by each group's top score"
    return ", by their threshold or by their group's top score"


def _here_and_at_home(evaluation: Evaluation) -> tuple[np.ndarray, Callable[[], np.ndarray]]:
    """`_wrong_shares` in the test domain, and a way to get them alike in the training domain."""
    home, here, exclusive = evaluation.training.domain, evaluation.test.domain, _both_are_exclusive(evaluation)
    return _wrong_shares(evaluation, here, exclusive), lambda: _wrong_shares(evaluation, home, exclusive)


def _is_clearly_worse(worse: np.ndarray, better: np.ndarray) -> bool:
    worse, better = worse[~np.isnan(worse)], better[~np.isnan(better)]
    if not len(worse) or not len(better):
        raise Undefined("Too few test images have known concepts to compare errors.")
    standard_error = math.sqrt(worse.var() / len(worse) + better.var() / len(better))
    gap = worse.mean() - better.mean()
    return bool(gap >= max(CLEARLY_WORSE, 3 * standard_error) and worse.mean() >= 1.5 * better.mean())


def _tied(evaluation: Evaluation, _report: Report) -> Finding | None:
    ties = evaluation.training.ties
    if not ties:
        return None
    values = dict(zip(evaluation.concepts, evaluation.truth.T.cpu().numpy(), strict=True))
    values |= evaluation.reader.attributes(evaluation.test)
    parted = np.any([tie.parts_in(values) for tie in ties], axis=0)
    if parted.sum() < 10:
        return None
    wrong, at_home = _here_and_at_home(evaluation)
    usual = wrong[~parted] if (~parted).sum() >= 30 else at_home()
    if not _is_clearly_worse(wrong[parted], usual):
        return None
    worst = max(ties, key=lambda tie: np.nansum(wrong[tie.parts_in(values)]))
    return Finding(
        f"In training, {worst.words()}. Where such ties part, {np.nanmean(wrong[parted]):.0%} of the concepts are "
        f"wrong, against {np.nanmean(usual):.0%} where they hold{_how_counted(evaluation)}.",
        "If you can choose the training data, add the rare combinations.",
    )


def _shift(evaluation: Evaluation, _report: Report) -> Finding | None:
    if evaluation.training.declared_domain in ("none", evaluation.test.domain):
        return None
    wrong, at_home = _here_and_at_home(evaluation)
    wrong_at_home = at_home()
    if not _is_clearly_worse(wrong, wrong_at_home):
        return None
    home = evaluation.training.domain
    if step := evaluation.data.swept.get(home):
        home = f"{step['sweep']} at {step['setting']} {step['value']}"
    return Finding(
        f"The model is clearly better in {home}, where it was trained: "
        f"{np.nanmean(wrong_at_home):.0%} of the concepts are wrong there, and {np.nanmean(wrong):.0%} here"
        f"{_how_counted(evaluation)}.",
        "If you can choose the training data, take images nearer to the test's.",
    )


def _leakage(_evaluation: Evaluation, report: Report) -> Finding | None:
    if report.ceiling.value == 1:
        return None
    if report.excess.low is None:
        raise Undefined(report.excess.reason)
    if report.excess.remarks.get("at_most"):
        raise Undefined("Too few test images have concepts that are all known, and known to the rule.")
    if not leaks(report):
        return None
    if report.excess.remarks.get("head") == "h":
        return Finding(
            "The scores tell more of the class than the concepts do, and a head that reads them can use that.",
            "If the model's own head reads only decisions, hand it over. Otherwise add the concepts that it lacks.",
        )
    return Finding(
        "The class gets through by something other than the concepts.",
        "Give the head only the decided concepts, or add the concepts that it lacks.",
    )


CHECKS: dict[str, Callable[[Evaluation, Report], Finding | None]] = {
    "missing concepts": _missing,
    "misnamed concepts": _misnamed,
    "never learned": _never_learned,
    "dead concepts": _dead,
    "systematic labels": _systematic_labels,
    "offsets only": _offsets,
    "tied concepts": _tied,
    "shift": _shift,
    "leakage": _leakage,
}
