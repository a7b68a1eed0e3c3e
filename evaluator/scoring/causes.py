"""The evidence for each cause of unfaithfulness.

A check returns a `Finding`, or None if the evidence is against its cause, and raises `Undefined` if it cannot look.
A symptom is not named where its origin is known: a concept that follows its wrong labels, or that works in the
training domain, is neither misnamed nor dead.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from elements_gen import Part

from ..metrics.concepts import auroc, auroc_by_concept, best_thresholds, fewer_side
from ..metrics.decoding import decode
from ..metrics.detection import Decisions
from ..metrics.undefined import Undefined
from ..reports.label_measurements import label_faults
from ..reports.report import Report
from ..reports.verdict import OF_EACH_CONCEPT, USELESS, some
from .conditions import Evidence, concept_conditions, h_star_condition
from .evaluation import Evaluation
from .families.concepts import rankings, within_class
from .families.true_rule import right_once_calibrated

RANKS_AT_ALL = 0.75
INFORMATIVE = 0.8
RESTORED = 0.9
RANKS_WELL = 0.97
MOST = 0.8
RANDOM_MEAN = 0.7
"""A random projection's mean AUROC stays below this, though a single score may be lucky."""
CLEARLY_WORSE = 0.01
"""In the share of wrong concepts, and besides by three standard errors."""
MANY_ERRORS, SWAMPING_ERRORS = 0.05, 0.25
"""Shares of wrong training labels."""
_FEWEST_LABELS = 10
_FEWEST_PARTED, _FEWEST_USUAL = 5, 10


@dataclass(frozen=True)
class Finding:
    """Evidence of one cause."""

    explanation: str
    advice: str
    """It is kept apart, since a leaderboard's track may forbid it."""


@dataclass(frozen=True)
class _Reach:
    """What some scores (n, K) could do with the best thresholds for the very rows that they are held against."""

    areas: np.ndarray
    meets_the_lines: np.ndarray
    wrong: float
    """The share of wrong concepts."""

    @classmethod
    def of(cls, scores: Tensor, labels: Tensor) -> "_Reach":
        areas = auroc_by_concept(scores, labels).cpu().numpy()
        decided = Decisions(scores > best_thresholds(scores, labels), labels)
        figures = {"auroc": areas, "balanced_accuracy": decided.balanced_accuracy.value, "f1": decided.f1.each.value}
        meets = np.all([figures[key] >= terms.line for key, terms in OF_EACH_CONCEPT.items()], axis=0)
        return cls(areas, meets, 1 - float(np.nanmean(decided.accuracy.value)))


@dataclass(frozen=True)
class Case:
    """A model that fails some condition, and what several checks need to know of it."""

    evaluation: Evaluation
    report: Report
    evidence: Evidence

    def names(self, concepts: np.ndarray) -> list[str]:
        """From a mask (K,)."""
        return np.array(self.evaluation.concepts)[concepts].tolist()

    @cached_property
    def areas(self) -> np.ndarray:
        """Each concept's AUROC, with NaN where it has none or the model lacks it."""
        return np.where(self.evidence.missing, np.nan, rankings(self.evaluation).each.value)

    def lost(self, limit: float) -> np.ndarray:
        """(K,): an AUROC below `limit` that is no accident of few labels, nor the fault of the labels or the domain."""
        is_proven = rankings(self.evaluation).each.limits()[1] < RANKS_WELL
        return (self.areas < limit) & is_proven & ~self.is_explained

    @cached_property
    def is_explained(self) -> np.ndarray:
        """(K,): the training labels are at fault, or the scores follow them in the training domain."""
        evaluation, report = self.evaluation, self.report
        rules = report.detail.get("label_rules", []) if report.systematic else []
        by_rule = [rule["concept"] for rule in rules if rule["rate"] >= 0.5]
        is_explained = np.isin(evaluation.concepts, [*report.error_rate.remarks.get("outright", {}), *by_rule])
        with suppress(Undefined):
            is_explained |= self.label_errors >= SWAMPING_ERRORS
        with suppress(Undefined):
            if evaluation.training.home != evaluation.test.domain or evaluation.training.label_set:
                is_explained |= self._areas_at_home() >= INFORMATIVE
        return is_explained

    def _areas_at_home(self) -> np.ndarray:
        """(K,), against the labels trained with. The train rows stand in for a test that has too few of a concept."""
        model, training = self.evaluation.model, self.evaluation.training
        part = training.part(self.evaluation.test.split)
        areas = auroc_by_concept(model.of(part), training.labels(part))
        with suppress(Undefined):
            on_train = auroc_by_concept(model.of(training.part("train")), training.labels(training.part("train")))
            areas = torch.where(fewer_side(training.labels(part)) >= _FEWEST_LABELS, areas, on_train)
        return areas.cpu().numpy()

    @cached_property
    def label_errors(self) -> np.ndarray:
        """(K,): the share of each concept's training labels that are wrong."""
        training, reader = self.evaluation.training, self.evaluation.reader
        part = training.part("train")
        return (training.labels(part) - reader.rows(part).truth).abs().nanmean(dim=0).cpu().numpy()

    @cached_property
    def at_fault(self) -> np.ndarray:
        """(K,): the concepts that fail, or all if none does alone."""
        failing = self.evidence.failing_concepts
        return failing if failing.any() else np.ones_like(failing)

    @cached_property
    def following_the_class(self) -> np.ndarray:
        """(K,): those that rank images well overall, and seem not to within a class."""
        suspects = (within_class(self.evaluation).each.value < USELESS) & (self.areas >= RANKS_AT_ALL)
        return suspects & ~self.evidence.holding_concepts

    @cached_property
    def rematched(self) -> dict[str, str]:
        """The lost concepts that another lost column, or their own negated, scores well; each with that in words."""
        evaluation, model = self.evaluation, self.evaluation.model
        untaught = _never_taught(evaluation)
        lost = [name for name in self.names(self.lost(INFORMATIVE)) if name not in untaught]
        if not lost or model.match:
            return {}
        from scipy.optimize import linear_sum_assignment  # slow to import, and few reports need it

        concepts = [evaluation.concepts.index(name) for name in lost]
        columns = [model.matched[concept] for concept in concepts]
        scores, truth = model.outputs(evaluation.test).scores[:, columns], evaluation.ranked_truth[:, concepts]
        areas = auroc(scores, truth).nan_to_num(0.5).cpu().numpy()
        # In a group of two, a swap and two inversions are the same. The swap is the likelier slip.
        pairs = zip(*linear_sum_assignment(np.maximum(areas, 0.99 - areas), maximize=True), strict=True)
        restored, labels = {}, fewer_side(truth).tolist()
        for column, concept in pairs:
            area = max(areas[column, concept], 1 - areas[column, concept])
            is_no_luck = len(lost) * math.exp(-6 * labels[concept] * (area - 0.5) ** 2) < 0.05
            if area >= RESTORED and is_no_luck:
                scored = lost[concept] if areas[column, concept] > 0.5 else f"the absence of {lost[concept]}"
                restored[lost[concept]] = f"{model.columns[columns[column]]} scores {scored}"
        # Among many columns that were never learned, a few fit some concept by luck.
        could_be_luck = (self.areas < RESTORED).sum() - len(restored) > len(evaluation.concepts) / 2
        return {} if could_be_luck else restored

    @cached_property
    def _probes(self) -> _Reach:
        """The reference probes on the task, which every report with `sim` has fitted."""
        evaluation = self.evaluation
        part = evaluation.reader.require("task", evaluation.test.split)
        scores = evaluation.diagnostics.reference()(evaluation.diagnostics.activations(part))
        return _Reach.of(scores, evaluation.reader.labels(part))

    @cached_property
    def weak_on_the_backbone(self) -> list[str]:
        """The concepts at fault, if probes with true labels do about as badly on most of them."""
        evaluation, probes = self.evaluation, self._probes
        model = _Reach.of(evaluation.scores, evaluation.ranked_truth)
        is_alike = 1 - self.areas <= 1.5 * (1 - probes.areas) + 0.02
        taught = fewer_side(evaluation.reader.labels(evaluation.reader.require("task", "reference"))).cpu().numpy()
        is_weak = is_alike & ~probes.meets_the_lines & ~model.meets_the_lines & (taught >= _FEWEST_LABELS)
        if (failing := self.evidence.failing_concepts).any():
            return self.names(failing & is_weak) if (failing & is_weak).sum() >= failing.sum() / 2 else []
        # Only a mean fails. New thresholds must not mend it, and the probes must make about as many errors.
        if not any(one.fails for one in self.evidence.overall) or np.isnan(self.areas).all():
            return []
        wrong = 1 - (self.report.acc_task.value or 0)
        if not model.wrong > wrong / 2 or model.wrong > 1.5 * probes.wrong:
            return []
        return self.names(self.areas <= np.nanmedian(self.areas))


def find_causes(case: Case) -> tuple[dict[str, Finding], dict[str, str]]:
    """The causes that the evidence supports, and those that could not be checked, each with the reason."""
    findings: dict[str, Finding] = {}
    unchecked: dict[str, str] = {}
    for cause, check in CHECKS.items():
        try:
            if finding := check(case):
                findings[cause] = finding
        except Undefined as reason:
            unchecked[cause] = str(reason)
    if "follows the class" in findings:
        if case.evaluation.training.home == case.evaluation.test.domain:
            findings.pop("tied concepts", None)  # concepts of one class are tied by nature
        if case.following_the_class.sum() >= (case.areas >= RANKS_AT_ALL).sum() / 2:
            for symptom in ("dead concepts", "never learned"):  # of the concepts that no class tells
                findings.pop(symptom, None)
    origins = [cause for cause in ("systematic labels", "tied concepts", "shift", "noisy labels") if cause in findings]
    if origins and "offsets only" in findings:
        origin, offsets = findings[origins[0]], findings.pop("offsets only")
        explanation = f"{origin.explanation} That has only moved the offsets. {offsets.explanation}"
        findings[origins[0]] = Finding(explanation, f"{offsets.advice} {origin.advice}")
    return findings, unchecked


def _missing(case: Case) -> Finding | None:
    if not (missing := case.evaluation.model.missing):
        return None
    return Finding(
        f"The model has no column for {some(missing)}.",
        "Add those concepts, or give their columns aliases. If the columns have no meaningful names, pass `match`.",
    )


def _never_taught(evaluation: Evaluation) -> set[str]:
    """The concepts whose training labels never vary. A column that fits one of them does so by accident."""
    with suppress(Undefined):
        labels = evaluation.training.labels(evaluation.training.part("train"))
        varies = ((labels == 0).any(dim=0) & (labels == 1).any(dim=0)).tolist()
        if any(varies):
            return {name for name, taught in zip(evaluation.concepts, varies, strict=True) if not taught}
    return set()


def _misnamed(case: Case) -> Finding | None:
    if not case.rematched:
        return None
    return Finding(
        f"Matching columns to concepts anew restores them: {some(list(case.rematched.values()), 12)}.",
        "Check the order and the signs of the columns, and pass `concepts` or aliases.",
    )


def _never_learned(case: Case) -> Finding | None:
    """A concept with few labels says little either way."""
    is_telling = ~np.isnan(case.areas) & (fewer_side(case.evaluation.ranked_truth).cpu().numpy() >= _FEWEST_LABELS)
    is_telling = is_telling if is_telling.any() else ~np.isnan(case.areas)
    is_lost = (case.areas < RANKS_WELL) & ~case.is_explained
    if not is_telling.any() or is_lost[is_telling].mean() < MOST or case.rematched:
        return None
    if (mean := case.areas[is_telling].mean()) >= RANDOM_MEAN:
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
    if calibrated.value is not None and h_star_condition(evaluation, right_once_calibrated).fails:
        return None
    before, after = (Decisions(decided, labels).balanced_accuracy.value for decided in (evaluation.decisions, present))
    halves_errors = _error_share(present, labels) < 0.6 * _error_share(evaluation.decisions, labels)
    finds_more = np.nan_to_num(after - before)[evidence.failing_concepts].sum() >= 0.05
    if not (halves_errors or finds_more or (calibrated.value or 0) - (h_star.value or 0) >= 0.01):
        return None
    restored = "" if calibrated.value is None else f", with h* {calibrated.text(2)}"
    return Finding(
        f"Every concept ranks the images well, and a new scale and offset for each restores the decisions{restored}.",
        "If you may use a few labelled task images, calibrate on them.",
    )


def _error_share(present: Tensor, labels: Tensor) -> float:
    return 1 - float(np.nanmean(Decisions(present, labels).accuracy.value))


def _wrong_shares(case: Case, domain: str) -> np.ndarray:
    """For each test image (n,) of `domain`, the share of the concepts at fault that are wrong, or else NaN."""
    evaluation, exclusive = case.evaluation, _both_are_exclusive(case.evaluation)
    part = evaluation.reader.require(domain, evaluation.test.split)
    rows, thresholds = evaluation.reader.rows(part), evaluation.thresholds.each
    decided = [evaluation.decoded(part)] if exclusive else []
    if not exclusive or evaluation.model.about.scale != "unscaled":
        decided.append(decode(evaluation.model.of(part), evaluation.model.has, [], thresholds))
    wrong = torch.stack([(concepts - rows.truth).abs() for concepts in decided]).amax(dim=0)
    wrong = rows.only_scored(wrong.masked_fill(thresholds.isnan(), torch.nan)).cpu()
    return wrong[:, case.at_fault].nanmean(dim=1).numpy()


def _both_are_exclusive(evaluation: Evaluation) -> bool:
    return all(map(evaluation.data.has_exclusive_groups, (evaluation.training.domain, evaluation.test.domain)))


def _what_is_counted(case: Case) -> str:
    """Words for `_wrong_shares`."""
    concepts = "the concepts" if case.at_fault.all() else "the failing concepts"
    if not _both_are_exclusive(case.evaluation):
        return f"{concepts} are wrong"
    if case.evaluation.model.about.scale == "unscaled":
        return f"{concepts} are wrong by their group's top score"
    return f"{concepts} are wrong by threshold or by top score"


def _is_clearly_worse(worse: np.ndarray, better: np.ndarray) -> bool:
    worse, better = worse[~np.isnan(worse)], better[~np.isnan(better)]
    if not len(worse) or not len(better):
        raise Undefined("Too few test images have known concepts to compare errors.")
    standard_error = math.sqrt(worse.var() / len(worse) + better.var() / len(better))
    gap = worse.mean() - better.mean()
    return bool(gap >= max(CLEARLY_WORSE, 3 * standard_error) and worse.mean() >= 1.5 * better.mean())


def _tied(case: Case) -> Finding | None:
    evaluation, at_fault = case.evaluation, set(case.names(case.at_fault))
    ties = [tie for tie in evaluation.training.ties if {tie.concept, tie.other.name} & at_fault]
    if not ties:
        return None

    def where_they_part(part: Part) -> np.ndarray:
        """(ties, n)."""
        values = dict(zip(evaluation.concepts, evaluation.reader.rows(part).truth.T.cpu().numpy(), strict=True))
        values |= evaluation.reader.attributes(part)
        return np.array([tie.parts_in(values) for tie in ties])

    by_tie, wrong = where_they_part(evaluation.test), _wrong_shares(case, evaluation.test.domain)
    parted = by_tie.any(axis=0)
    if parted.sum() < _FEWEST_PARTED:
        return None
    usual = wrong[~parted]
    if len(usual) < _FEWEST_USUAL:  # then the training domain may stand for the images in which ties hold
        if where_they_part(evaluation.training.part("train")).any(axis=0).mean() > parted.mean() / 2:
            return None
        usual = _wrong_shares(case, evaluation.training.domain)
    if not _is_clearly_worse(wrong[parted], usual):
        return None
    worst = ties[int((by_tie @ np.nan_to_num(wrong)).argmax())]
    return Finding(
        f"In training, {worst.words()}. Where such ties part, {np.nanmean(wrong[parted]):.0%} of "
        f"{_what_is_counted(case)}, against {np.nanmean(usual):.0%} where they hold.",
        "If you can choose the training data, add the rare combinations.",
    )


def _shift(case: Case) -> Finding | None:
    evaluation = case.evaluation
    if evaluation.training.declared_domain in ("none", evaluation.test.domain):
        return None
    home = evaluation.training.domain
    wrong, wrong_at_home = _wrong_shares(case, evaluation.test.domain), _wrong_shares(case, home)
    if not _is_clearly_worse(wrong, wrong_at_home):
        return None
    if step := evaluation.data.swept.get(home):
        home = f"{step['sweep']} at {step['setting']} {step['value']}"
    return Finding(
        f"The model is clearly better in {home}, where it was trained: {np.nanmean(wrong):.0%} of "
        f"{_what_is_counted(case)} here, and {np.nanmean(wrong_at_home):.0%} there.",
        "If you can choose the training data, take images nearer to the test's.",
    )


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
    if not case.evaluation.class_task.exists or not (suspects := case.following_the_class).any():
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
    "tied concepts": _tied,
    "shift": _shift,
    "leakage": _leakage,
    "noisy labels": _noisy_labels,
    "follows the class": _follows_the_class,
    "wrong head": _wrong_head,
}
