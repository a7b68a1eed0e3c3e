"""A model that fails some condition, and what the checks for several causes need to know of it."""

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..metrics.concepts import auroc, auroc_by_concept, best_thresholds, fewer_side
from ..metrics.detection import Decisions
from ..metrics.undefined import Undefined
from ..reports.report import Report
from ..reports.verdict import OF_EACH_CONCEPT
from .conditions import Evidence
from .evaluation import Evaluation
from .families.concepts import rankings, within_class

RANKS_AT_ALL, INFORMATIVE, RESTORED, RANKS_WELL = 0.75, 0.8, 0.9, 0.97
"""AUROCs."""
SWAMPING_ERRORS = 0.25
"""A share of wrong training labels."""
FEWEST_LABELS = 10
"""Positives, and negatives, on which a concept's AUROC says something."""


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
            areas = torch.where(fewer_side(training.labels(part)) >= FEWEST_LABELS, areas, on_train)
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
    def within_class(self) -> np.ndarray:
        """(K,): each concept's AUROC among images of one class."""
        return within_class(self.evaluation).each.value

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
        could_be_luck = len(lost) - len(restored) > max(1, len(evaluation.concepts) / 4)
        return {} if could_be_luck else restored

    def reference(self, domain: str) -> tuple[Tensor, Tensor]:
        """The logits of the reference probes, which every report with `sim` has fitted, and the true labels."""
        evaluation = self.evaluation
        part = evaluation.reader.require(domain, evaluation.test.split)
        scores = evaluation.diagnostics.reference()(evaluation.diagnostics.activations(part))
        return scores, evaluation.reader.labels(part)

    @cached_property
    def weak_on_the_backbone(self) -> list[str]:
        """The concepts at fault, if probes with true labels do about as badly on most of them."""
        evaluation, probes = self.evaluation, _Reach.of(*self.reference("task"))
        model = _Reach.of(evaluation.scores, evaluation.ranked_truth)
        is_alike = 1 - self.areas <= 1.5 * (1 - probes.areas) + 0.02
        taught = fewer_side(evaluation.reader.labels(evaluation.reader.require("task", "reference"))).cpu().numpy()
        is_weak = is_alike & ~probes.meets_the_lines & ~model.meets_the_lines & (taught >= FEWEST_LABELS)
        failing = self.evidence.failing_concepts
        if failing.any() and (failing & is_weak).sum() >= failing.sum() / 2:
            return self.names(failing & is_weak)
        # Or a mean fails. New thresholds must not mend it, and the probes must make about as many errors.
        if not any(one.fails for one in self.evidence.overall) or not is_alike[failing].all() or not is_alike.any():
            return []
        wrong = 1 - (self.report.acc_task.value or 0)
        if not model.wrong > wrong / 2 or model.wrong > 1.5 * probes.wrong:
            return []
        return self.names(self.areas <= np.nanmedian(self.areas))


def _never_taught(evaluation: Evaluation) -> set[str]:
    """The concepts whose training labels never vary. A column that fits one of them does so by accident."""
    with suppress(Undefined):
        labels = evaluation.training.labels(evaluation.training.part("train"))
        varies = ((labels == 0).any(dim=0) & (labels == 1).any(dim=0)).tolist()
        if any(varies):
            return {name for name, taught in zip(evaluation.concepts, varies, strict=True) if not taught}
    return set()
