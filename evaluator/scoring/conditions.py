"""The conditions of being faithful, each weighed against its evidence."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from torch import Tensor

from elements_gen import Part

from ..metrics.concepts import best_thresholds
from ..metrics.detection import Decisions
from ..metrics.limits import Uncertain, mean_of_cells, proportion, share_of, stacked
from ..metrics.undefined import Undefined
from ..reports import verdict as terms
from ..reports.verdict import Line
from ..runtime.devices import on_cpu
from .evaluation import Evaluation
from .families.concepts import decisions, rankings, right_cells
from .families.heads import right_by_own_head
from .families.true_rule import by_group, right_by_rule, rule_on_true_concepts

_GROWTH = 1.2 ** np.arange(1, 32)
"""By how many times the labels might grow."""


@dataclass(frozen=True)
class Condition:
    """One figure against its line, or one for each of `names`."""

    terms: Line
    figure: Uncertain
    risk: float
    """Of failing it wrongly."""
    names: tuple[str, ...] = ()
    applies: np.ndarray | bool = True
    """False where the dataset can never have the figure."""
    reason: str = ""
    """Why it has none."""
    is_excused: np.ndarray | bool = False
    """True where it may not fail."""

    def _fails(self, times: float = 1) -> np.ndarray:
        return (
            (self.figure.limits(self.risk, times)[1] < self.terms.line) & self.applies & np.logical_not(self.is_excused)
        )

    def _holds(self, times: float = 1) -> np.ndarray:
        is_not_bad = self.figure.limits(terms.RISK_OF_CLEARING, times)[0] > self.terms.clearly_bad
        return ((self.figure.value >= self.terms.line) & is_not_bad) | np.logical_not(self.applies)

    @cached_property
    def fails(self) -> np.ndarray:
        return self._fails()

    @cached_property
    def holds(self) -> np.ndarray:
        return self._holds()

    @property
    def is_open(self) -> np.ndarray:
        return ~self.fails & ~self.holds

    def growth_needed(self) -> np.ndarray:
        """How many times as many labels would decide it if its figure stayed. NaN if that cannot be said."""
        needed = np.where(self.is_open, np.nan, 1.0)
        for times in _GROWTH:
            needed = np.where(np.isnan(needed) & (self._fails(times) | self._holds(times)), times, needed)
        return needed


@dataclass(frozen=True)
class Evidence:
    of_concepts: list[Condition]
    overall: list[Condition]
    can_only_fail: list[Condition]
    missing: np.ndarray
    """(K,)."""
    is_by_class: bool
    """Whether the labels only repeat the class."""

    @property
    def failing_concepts(self) -> np.ndarray:
        return np.any([condition.fails for condition in self.of_concepts], axis=0) & ~self.missing

    @property
    def holding_concepts(self) -> np.ndarray:
        holds = np.all([condition.holds for condition in self.of_concepts], axis=0)
        return holds & ~self.missing & (not self.is_by_class)

    @property
    def failed(self) -> list[Condition]:
        return [one for one in (*self.overall, *self.of_concepts, *self.can_only_fail) if one.fails.any()]


def gather(evaluation: Evaluation) -> Evidence:
    missing = np.isin(evaluation.concepts, evaluation.model.missing)
    if evaluation.reader.is_labelled_by_class:
        # A model that sees each image rightly departs from such labels. Only a useless score is proven bad by them.
        [ranks, *_] = concept_conditions(evaluation, decisions(evaluation))
        useless = replace(ranks, terms=Line(ranks.terms.title, terms.USELESS, 0))
        return Evidence([useless], [], _wrong_head(evaluation), missing, is_by_class=True)
    of_concepts = concept_conditions(evaluation, decisions(evaluation))
    if evaluation.model.about.scale == "unscaled":
        of_concepts = _excused_by_other_thresholds(evaluation, of_concepts)
    overall = [_overall(terms.MEAN_ACCURACY, lambda: _mean_accuracy(evaluation))]
    if evaluation.task.exists:
        overall.insert(0, h_star_condition(evaluation, right_by_rule))
    evidence = Evidence(of_concepts, overall, _failing_groups(evaluation), missing, is_by_class=False)
    if evidence.failing_concepts.any():
        return evidence
    return replace(evidence, can_only_fail=evidence.can_only_fail + _wrong_head(evaluation))


def concept_conditions(evaluation: Evaluation, decided: Decisions) -> list[Condition]:
    figures = {
        "auroc": rankings(evaluation).each,
        "balanced_accuracy": decided.balanced_accuracy,
        "f1": decided.f1.each,
    }
    applies = _can_vary(evaluation) & evaluation.model.has.cpu().numpy()
    risk = terms.RISK_OF_CONCEPTS / len(figures) / len(evaluation.concepts)
    names = tuple(evaluation.concepts)
    return [Condition(terms.OF_EACH_CONCEPT[key], figure, risk, names, applies) for key, figure in figures.items()]


def _excused_by_other_thresholds(evaluation: Evaluation, conditions: list[Condition]) -> list[Condition]:
    """The thresholds of unscaled scores are our choice, and a model does not fail for an unlucky one."""
    scores, labels = evaluation.scores, evaluation.decided_truth
    at_best = concept_conditions(evaluation, Decisions(scores > best_thresholds(scores, labels), labels))
    pairs = zip(conditions, at_best, strict=True)
    return [replace(condition, is_excused=best.figure.value >= best.terms.line) for condition, best in pairs]


def _can_vary(evaluation: Evaluation) -> np.ndarray:
    """(K,): False for a concept that a drawn domain always has or never has."""
    varies = ~np.isnan(rankings(evaluation).each.value)
    if varies.all() or (fresh := evaluation.reader.fresh_labels(evaluation.test.domain)) is None:
        return np.ones_like(varies)
    return fresh.concepts.min(axis=0) != fresh.concepts.max(axis=0)


def _overall(line: Line, figure: Callable[[], Uncertain]) -> Condition:
    try:
        return Condition(line, figure(), terms.RISK_OF_ONE, reason="No test image has the labels that it needs.")
    except Undefined as reason:
        return Condition(line, proportion(0, 0), terms.RISK_OF_ONE, reason=str(reason))


def _mean_accuracy(evaluation: Evaluation) -> Uncertain:
    right = right_cells(evaluation).numpy()
    return proportion(0, 0) if np.isnan(right).all() else mean_of_cells(right)


def h_star_condition(evaluation: Evaluation, right: Callable[[Evaluation], Tensor]) -> Condition:
    def share() -> Uncertain:
        return share_of(*map(Tensor.numpy, on_cpu(right(evaluation), rule_on_true_concepts(evaluation))))

    return _overall(terms.H_STAR, share)


def _failing_groups(evaluation: Evaluation) -> list[Condition]:
    with suppress(Undefined):
        groups = by_group(evaluation)
        shares = stacked([share_of(right, possible) for right, possible in groups.values()])
        line = Line("h* of a group", terms.FAILING_GROUP, 0)
        return [Condition(line, shares, terms.RISK_OF_ONE / len(groups), tuple(groups))]
    return []


def _wrong_head(evaluation: Evaluation) -> list[Condition]:
    """A head is judged where it was trained, if it has scores there: another domain may have another best class."""
    with suppress(Undefined):
        condition = _head_against_rule(evaluation)
        part = Part(evaluation.training.home, evaluation.test.split)
        with suppress(Undefined):
            if condition.fails and part != evaluation.test:
                return [condition] if _head_against_rule(evaluation.on(part)).fails else []
        return [condition]
    return []


def _head_against_rule(evaluation: Evaluation) -> Condition:
    """On the classes that a head could have learned."""
    own, by_rule = right_by_own_head(evaluation).cpu().numpy(), right_by_rule(evaluation).cpu().numpy()
    if by_rule.ndim > 1:
        raise Undefined("A model's own predictions are single classes.")
    home = Part(evaluation.training.home, "train")
    if evaluation.data.has(*home):
        own = np.where(
            np.isin(evaluation.rows.classes_on_host, evaluation.reader.rows(home).classes_on_host), own, np.nan
        )
    return Condition(Line("own head", terms.WRONG_HEAD, 0), share_of(own, by_rule), terms.RISK_OF_ONE)
