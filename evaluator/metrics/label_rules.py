"""What systematic label errors follow. `errors` (n, K) is surrogate minus true, NaN where unknown."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, xlogy

from .cues import Cue, attribute_cues, cue_matrix
from .intervals import accuracy

ALWAYS = 0.95
"""The share of errors from which a concept is always missed, or always added."""
_SURELY_ABOVE = 0.85
_LEVEL = 0.001
"""Over all cues, for each concept and direction."""
_MOST_CONDITIONS = 2

DIRECTIONS = {"missed": 1, "added": 0}
"""Each direction of error, and the true value at which it can happen."""


@dataclass(frozen=True)
class Rule:
    concept: int
    direction: str
    conditions: list[tuple[Cue, bool]]
    """Each cue, and whether it holds where the errors are. There are none if the error is always made."""
    rate: float
    """Of the labels that could go wrong in this direction, the share that do where the conditions are met."""
    rate_otherwise: float | None
    rows: np.ndarray
    """Those in which the conditions are met and the label is wrong."""


def outright_faults(errors: np.ndarray, truth: np.ndarray) -> dict[int, str]:
    """By column: "always missed", "always added" or "inverted". No correlation sees errors that never vary."""
    faults = {}
    for concept, (error, true) in enumerate(zip(errors.T, truth.T, strict=True)):
        always = [name for name, value in DIRECTIONS.items() if _is_always(error[(true == value) & ~np.isnan(error)])]
        if always:
            faults[concept] = "inverted" if len(always) == 2 else f"always {always[0]}"
    return faults


def _is_always(errors: np.ndarray) -> bool:
    if not len(errors) or np.abs(errors).mean() < ALWAYS:
        return False
    return accuracy(np.abs(errors)).low >= _SURELY_ABOVE


def find_rules(
    errors: np.ndarray, truth: np.ndarray, concepts: list[str], attributes: Mapping[str, np.ndarray]
) -> list[Rule]:
    """For each concept and direction of error, the cues that best predict it. Those that cover most errors come first.

    Args:
        errors: (n, K).
        truth: The true concepts (n, K), which also serve as cues.
        concepts: The K names.
        attributes: Further values (n,) that may serve as cues.
    """
    cues = [Cue(name) for name in concepts] + attribute_cues(attributes)
    holds = cue_matrix(cues, {**dict(zip(concepts, np.nan_to_num(truth).T, strict=True)), **attributes})
    rules = []
    for concept in range(len(concepts)):
        is_wrong = np.abs(errors[:, concept]) > 0
        for direction, true_value in DIRECTIONS.items():
            eligible = (truth[:, concept] == true_value) & ~np.isnan(errors[:, concept])
            if _is_always(errors[eligible, concept]):
                rows = np.flatnonzero(eligible & is_wrong)
                rules.append(Rule(concept, direction, [], float(is_wrong[eligible].mean()), None, rows))
                continue
            conditions, met = _narrowed(is_wrong, eligible, cues, holds)
            if conditions:
                rates = float(is_wrong[met].mean()), float(is_wrong[eligible & ~met].mean())
                rules.append(Rule(concept, direction, conditions, *rates, np.flatnonzero(met & is_wrong)))
    return sorted(rules, key=lambda rule: -len(rule.rows) * (1 - (rule.rate_otherwise or 0) / rule.rate))


def _narrowed(
    is_wrong: np.ndarray, eligible: np.ndarray, cues: list[Cue], holds: np.ndarray
) -> tuple[list[tuple[Cue, bool]], np.ndarray]:
    """Add the most telling condition while one is significant. Gives the conditions, and the rows that meet them."""
    conditions: list[tuple[Cue, bool]] = []
    met = eligible
    while len(conditions) < _MOST_CONDITIONS and is_wrong[met].any():
        rows_with, wrong_with = holds[met].sum(axis=0), holds[met & is_wrong].sum(axis=0)
        rows_without, wrong_without = met.sum() - rows_with, (met & is_wrong).sum() - wrong_with
        split = _log_likelihood(wrong_with, rows_with) + _log_likelihood(wrong_without, rows_without)
        statistics = 2 * (split - _log_likelihood(wrong_with + wrong_without, rows_with + rows_without))
        errs_where_it_holds = wrong_with * rows_without > wrong_without * rows_with
        best = int((statistics + 1e-3 * errs_where_it_holds).argmax())  # of two equals, "present" says more
        if chdtrc(1, max(0, statistics[best])) * len(cues) > _LEVEL:
            break
        conditions.append((cues[best], bool(errs_where_it_holds[best])))
        met = met & (holds[:, best] == errs_where_it_holds[best])
    return conditions, met


def _log_likelihood(wrong: np.ndarray, rows: np.ndarray) -> np.ndarray:
    wrong, rows = wrong.astype(np.float64), rows.astype(np.float64)
    rate = wrong / np.maximum(rows, 1)
    return xlogy(wrong, rate) + xlogy(rows - wrong, 1 - rate)
