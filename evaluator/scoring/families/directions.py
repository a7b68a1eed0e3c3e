"""How closely the model's directions follow those of reference probes."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from ...fitting.linear import precise
from ...metrics.concepts import is_two_valued
from ...metrics.decoding import decode
from ...metrics.directions import agreement, as_logits, cosines, explained, least_squares
from ...metrics.undefined import Undefined
from ...reports.measurement import Measurement
from ...reports.records import Remarks
from ...runtime.devices import on_cpu
from ..evaluation import Evaluation, shared
from ..tasks import TRAIN

EXACT = 0.999
MOST_NOISE = 0.04
"""Noise of this share of a direction's squared length lowers its cosine by 2%."""


@dataclass(frozen=True)
class _Directions:
    weight: Tensor
    remarks: Remarks = field(default_factory=Remarks)
    noise: float = 0


def sim(evaluation: Evaluation) -> Measurement:
    directions = _directions(evaluation)
    if directions.noise > MOST_NOISE:
        raise Undefined(
            "The scores do not pin their directions down: other train rows would give others. "
            "Submit unrounded logits, or the projection."
        )
    each = cosines(directions.weight, evaluation.diagnostics.reference().weight)
    return Measurement.of_concepts(_where_defined(evaluation, each), remarks=_remarks(evaluation))


def sim_scores(evaluation: Evaluation) -> Measurement:
    ours, reference = _directions(evaluation).weight, evaluation.diagnostics.reference().weight
    centred = precise(evaluation.activations - evaluation.activations.mean(dim=0))
    scores, reference_scores = on_cpu(*(centred @ precise(weight).T for weight in (ours, reference)))
    each = agreement(scores, reference_scores, evaluation.on_host.truth)
    each = replace(each, value=_where_defined(evaluation, each.value))
    return Measurement.of_half_samples(each, remarks=_remarks(evaluation))


@shared
def _has_no_direction(evaluation: Evaluation) -> Tensor:
    """(K,), on the CPU: the concepts that never vary among the reference's rows."""
    return (evaluation.diagnostics.reference().weight == 0).all(dim=1).cpu()


def _where_defined(evaluation: Evaluation, per_concept: Tensor) -> Tensor:
    return per_concept.cpu().masked_fill(_has_no_direction(evaluation), torch.nan)


def _remarks(evaluation: Evaluation) -> Remarks:
    remarks = _directions(evaluation).remarks.copy()
    with suppress(Undefined):
        remarks["reference_h_star"] = _reference_h_star(evaluation)
    return remarks


@shared
def _reference_h_star(evaluation: Evaluation) -> float:
    """A cosine to the reference means little if the reference is itself unfaithful."""
    scores = evaluation.diagnostics.reference()(evaluation.activations)
    concepts = decode(scores, torch.ones_like(evaluation.model.has), evaluation.test_groups)
    return round(float(Measurement.of_accuracy(evaluation.task.through_rule(concepts)).value), 6)


@shared
def _directions(evaluation: Evaluation) -> _Directions:
    test_activations = evaluation.diagnostics.activations(evaluation.test)
    weight = evaluation.model.directions
    return _recovered(evaluation, test_activations) if weight is None else _Directions(weight)


def _recovered(evaluation: Evaluation, test_activations: Tensor) -> _Directions:
    """Directions from scores alone, and how well they explain the test scores."""
    train_scores = evaluation.model.of(TRAIN)
    is_constant = train_scores.amin(dim=0) == train_scores.amax(dim=0)
    if (is_two_valued(train_scores) & ~is_constant).any() or is_constant.all():
        raise Undefined("Scores with no more than two values have no direction.")

    def logits(scores: Tensor) -> Tensor:
        values = as_logits(scores, probabilities=evaluation.model.about.scale == "probability")
        return values.masked_fill(is_constant.to(values.device), 0)

    fit, noise = least_squares(evaluation.diagnostics.activations(TRAIN), logits(train_scores))
    worst = float(explained(fit, test_activations, logits(evaluation.scores)).min())
    return _Directions(fit.weight, {"approximate": worst < EXACT, "r2": round(worst, 6)}, float(noise.mean()))
