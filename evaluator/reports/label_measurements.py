"""The label diagnostic's figures, which reports of models share with `elements diagnose labels`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from ..metrics.label_errors import LEVEL, ErrorCorrelations, family_wise_p, largest_correlation
from ..metrics.label_rules import RULE_LEVEL, Rule, find_rules, outright_faults
from ..metrics.limits import Uncertain, bounded_mean, proportion
from ..metrics.undefined import Undefined
from ..runtime.devices import on_cpu
from .measurement import Measurement, rounded
from .records import LabelRule
from .report import Report

MOST_RULES, MOST_IMAGES = 20, 8
_MOST_ACTIVATIONS = 3


@dataclass(frozen=True)
class LabelledRows:
    """Rows that have both true and surrogate labels."""

    concepts: list[str]
    truth: Tensor
    errors: Tensor
    """(n, K): surrogate minus true, NaN where either is unknown."""
    ids: Sequence[str | int]
    attributes: Mapping[str, np.ndarray]
    classes: tuple[list[str], np.ndarray] | None = None
    """Their names, and each row's number (n,), which is -1 where unknown."""

    def outright(self) -> dict[str, str]:
        faults = outright_faults(self.errors.cpu().numpy(), self.truth.cpu().numpy())
        return {self.concepts[concept]: fault for concept, fault in faults.items()}


def error_rate(rows: LabelledRows) -> Measurement:
    truth, errors = on_cpu(rows.truth, rows.errors)
    rows = replace(rows, truth=truth, errors=errors)
    wrong = rows.errors.abs()
    if wrong.isnan().all():
        raise Undefined("No training row has a surrogate label.")
    misses, false_alarms = (_share_wrong(wrong.masked_fill(truth != side, np.nan)) for side in (1, 0))
    wrong_counts, label_counts = wrong.nansum(dim=1).double(), (~wrong.isnan()).sum(dim=1)
    total = int(label_counts.sum())
    rate = float(wrong_counts.sum()) / total
    variance = float((wrong_counts - rate * label_counts).square().sum()) / total**2  # rows are what is drawn
    outright = rows.outright()
    return Measurement.with_error(
        bounded_mean(rate, variance, int(label_counts.max()) / total),
        (variance + 1 / total**2) ** 0.5,  # one label's worth is added, so that no errors never look certain
        freedom=max(1, int((label_counts > 0).sum()) - 1),
        per_concept=_share_wrong(wrong),
        more_per_concept={"misses": misses, "false_alarms": false_alarms},
        remarks={"outright": outright} if outright else {},
        detail={"label_rules": label_rules(rows)} if outright else {},
    )


def _share_wrong(wrong: Tensor) -> Uncertain:
    return proportion(wrong.nansum(dim=0).double().numpy(), (~wrong.isnan()).sum(dim=0).numpy())


def rho(correlations: ErrorCorrelations, rows: LabelledRows) -> Measurement:
    _require_varying(correlations)
    peaks = correlations.peaks[:, 0]
    return Measurement.of_half_samples(
        largest_correlation(peaks, correlations.in_halves[:, 0], rows.errors),
        per_concept=peaks,
        detail={"rho": rounded(correlations.rho, 3)},
    )


def rho_within(correlations: ErrorCorrelations, rows: LabelledRows) -> Measurement:
    _require_varying_within(correlations)
    peaks = correlations.within_peaks[:, 0]
    return Measurement.of_half_samples(
        largest_correlation(peaks, correlations.in_halves[:, 1], rows.errors),
        per_concept=peaks,
        detail={"rho_within": rounded(correlations.within, 3)},
    )


def rho_p(correlations: ErrorCorrelations, rows: LabelledRows, activations: Tensor) -> Measurement:
    """Where the errors are systematic, it adds what they follow."""
    _require_varying_within(correlations)
    p_value = family_wise_p(correlations.within_peaks, correlations.unsigned_peaks)
    if p_value > LEVEL:
        return Measurement(p_value, remarks={"systematic": bool(rows.outright())})
    rules = label_rules(rows) or label_rules(rows, _strongest_activations(correlations, activations))
    return Measurement(p_value, remarks={"systematic": True}, detail={"label_rules": rules})


def _strongest_activations(correlations: ErrorCorrelations, activations: Tensor) -> dict[str, np.ndarray]:
    """Cues of last resort, for errors that follow nothing that has a name."""
    strengths = correlations.within.abs().maximum(correlations.unsigned.abs()).amax(dim=0)
    strongest = strengths.argsort(descending=True)[:_MOST_ACTIVATIONS].tolist()
    return {f"activation {number}": activations[:, number].cpu().numpy() for number in strongest}


def label_rules(
    rows: LabelledRows, attributes: Mapping[str, np.ndarray] | None = None, level: float = RULE_LEVEL
) -> list[LabelRule]:
    errors, truth = rows.errors.cpu().numpy(), rows.truth.cpu().numpy()
    rules = find_rules(errors, truth, rows.concepts, attributes or rows.attributes, level, rows.classes)
    wrong_counts = np.nansum(np.abs(errors), axis=1)
    return [_record(rule, rows, wrong_counts) for rule in rules[:MOST_RULES]]


def _record(rule: Rule, rows: LabelledRows, wrong_counts: np.ndarray) -> LabelRule:
    concept = rows.concepts[rule.concept]
    if rule.conditions:
        conditions = " and ".join(cue.words(holds) for cue, holds in rule.conditions)
        rates = f"{rule.rate:.0%} of such images, {rule.rate_otherwise:.0%} of others"
        words = f"{concept} is {rule.direction} when {conditions} ({rates})"
    else:
        words = f"{concept} is always {rule.direction} ({rule.rate:.0%})"
    most_affected = rule.rows[np.argsort(-wrong_counts[rule.rows], kind="stable")][:MOST_IMAGES]
    return LabelRule(
        concept=concept,
        direction=rule.direction,
        cues=[cue.name for cue, _ in rule.conditions],
        rate=round(rule.rate, 4),
        rate_otherwise=None if rule.rate_otherwise is None else round(rule.rate_otherwise, 4),
        errors=len(rule.rows),
        images=[rows.ids[row] for row in most_affected],
        words=words,
    )


def label_faults(report: Report) -> list[str]:
    """What is wrong with systematic labels, in words, with the worst first."""
    outright = report.error_rate.remarks.get("outright", {})
    rules = [rule["words"] for rule in report.detail.get("label_rules", []) if rule["concept"] not in outright]
    return [f"{concept} is {fault}" for concept, fault in outright.items()] + rules


def _require_varying(correlations: ErrorCorrelations) -> None:
    if correlations.peaks.isnan().all():
        raise Undefined("The label errors do not vary, so they correlate with nothing.")


def _require_varying_within(correlations: ErrorCorrelations) -> None:
    _require_varying(correlations)
    if correlations.within_peaks.isnan().all():
        raise Undefined(
            "Each error follows from the true label alone, as when a labeller always says absent. See error_rate."
        )
