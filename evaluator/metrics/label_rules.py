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
RULE_LEVEL = 0.001
"""Over all cues, for each concept and direction."""
_MOST_CONDITIONS = 2
_FEWEST_OF_A_CLASS = 5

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
    errors: np.ndarray,
    truth: np.ndarray,
    concepts: list[str],
    attributes: Mapping[str, np.ndarray],
    level: float = RULE_LEVEL,
    classes: tuple[list[str], np.ndarray] | None = None,
) -> list[Rule]:
    """For each concept and direction of error, the cues that best predict it. Those that cover most errors come first.

    The cues come from the `truth` (n, K) of the `concepts`, from `attributes` (n,), and from the names and numbers (n,)
    of the `classes`. Each is tested at this `level`.
    """
    cues = [Cue(name) for name in concepts] + attribute_cues(attributes)
    holds = cue_matrix(cues, {**dict(zip(concepts, np.nan_to_num(truth).T, strict=True)), **attributes}) > 0
    is_known = np.pad(~np.isnan(truth), ((0, 0), (0, len(cues) - len(concepts))), constant_values=True)
    if classes:
        names, numbers = classes
        occurring = np.flatnonzero(np.bincount(numbers[numbers >= 0], minlength=1) >= _FEWEST_OF_A_CLASS)
        cues += [Cue(names[number], is_class=True) for number in occurring]
        holds = np.hstack([holds, numbers[:, None] == occurring])
        is_known = np.hstack([is_known, np.repeat(numbers[:, None] >= 0, len(occurring), axis=1)])
    sides = np.stack([is_known & ~holds, holds])
    rules = []
    for concept in range(len(concepts)):
        is_wrong = np.abs(errors[:, concept]) > 0
        for direction, true_value in DIRECTIONS.items():
            eligible = (truth[:, concept] == true_value) & ~np.isnan(errors[:, concept])
            if _is_always(errors[eligible, concept]):
                rows = np.flatnonzero(eligible & is_wrong)
                rules.append(Rule(concept, direction, [], float(is_wrong[eligible].mean()), None, rows))
                continue
            conditions, met, unmet = _narrowed(is_wrong, eligible, cues, sides, level)
            if conditions:
                rates = float(is_wrong[met].mean()), float(is_wrong[unmet].mean())
                rules.append(Rule(concept, direction, conditions, *rates, np.flatnonzero(met & is_wrong)))
    return sorted(rules, key=lambda rule: -len(rule.rows) * (1 - (rule.rate_otherwise or 0) / rule.rate))


def _narrowed(
    is_wrong: np.ndarray, eligible: np.ndarray, cues: list[Cue], sides: np.ndarray, level: float
) -> tuple[list[tuple[Cue, bool]], np.ndarray, np.ndarray]:
    """Add the most telling condition while one is significant.

    `sides` (2, n, cues) marks where each cue is known not to hold, and to hold. With the conditions come the eligible
    rows that meet them, and those that are known not to.
    """
    conditions: dict[tuple[str, bool], Cue] = {}
    met, unmet = eligible, np.zeros_like(eligible)
    for _ in range(_MOST_CONDITIONS):
        if not is_wrong[met].any():
            break
        rows, wrong = sides[:, met].sum(axis=1), sides[:, met & is_wrong].sum(axis=1)
        together = _log_likelihood(wrong.sum(axis=0), rows.sum(axis=0))
        statistics = 2 * (_log_likelihood(wrong, rows).sum(axis=0) - together)
        errs_where_it_holds = wrong[1] * rows[0] > wrong[0] * rows[1]
        best = int((statistics + 1e-3 * errs_where_it_holds).argmax())  # of two equals, "present" says more
        if chdtrc(1, max(0, statistics[best])) * len(cues) > level:
            break
        holds = bool(errs_where_it_holds[best])
        conditions[cues[best].name, holds] = cues[best]  # a stricter threshold replaces the earlier
        unmet = unmet | (met & sides[int(not holds), :, best])
        met = met & sides[int(holds), :, best]
    return [(cue, holds) for (_, holds), cue in conditions.items()], met, unmet


def _log_likelihood(wrong: np.ndarray, rows: np.ndarray) -> np.ndarray:
    wrong, rows = wrong.astype(np.float64), rows.astype(np.float64)
    rate = wrong / np.maximum(rows, 1)
    return xlogy(wrong, rate) + xlogy(rows - wrong, 1 - rate)
