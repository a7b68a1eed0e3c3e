"""How closely the model's directions follow those of reference probes."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from ...metrics.directions import as_logits, cosines, explained, least_squares, score_correlations
from ...metrics.undefined import Undefined
from ...reports.measurement import Measurement
from ...reports.registry import metric
from ..evaluation import TRAIN, Evaluation, shared

EXACT = 0.999


@dataclass(frozen=True)
class _Directions:
    weight: Tensor
    remarks: dict[str, Any] = field(default_factory=dict)


@metric("sim∢", short_title="sim", better="higher", origin="paper, as we define it", concept_columns={"sim": "sim"})
def sim(evaluation: Evaluation) -> Measurement:
    """Mean cosine to the reference directions."""
    directions = _directions(evaluation)
    return _similarity(evaluation, cosines(directions.weight, evaluation.diagnostics.reference().weight))


@metric("sim scores", short_title="sim score", better="higher", origin="ours")
def sim_scores(evaluation: Evaluation) -> Measurement:
    """Mean correlation with the reference scores."""
    directions, reference = _directions(evaluation), evaluation.diagnostics.reference()
    return _similarity(evaluation, score_correlations(directions.weight, reference.weight, evaluation.activations))


def _similarity(evaluation: Evaluation, per_concept: Tensor) -> Measurement:
    always_alike = (evaluation.diagnostics.reference().weight == 0).all(dim=1)  # such a concept has no direction
    per_concept = per_concept.masked_fill(always_alike.to(per_concept.device), torch.nan)
    return Measurement.of_concepts(per_concept, remarks=_directions(evaluation).remarks)


@shared
def _directions(evaluation: Evaluation) -> _Directions:
    test_activations = evaluation.diagnostics.activations(evaluation.test)
    weight = evaluation.model.directions
    return _recovered(evaluation, test_activations) if weight is None else _Directions(weight)


def _recovered(evaluation: Evaluation, test_activations: Tensor) -> _Directions:
    """Directions from scores alone, and how well they explain the test scores."""
    train_scores = evaluation.model.of(TRAIN)
    low, high = train_scores.amin(dim=0), train_scores.amax(dim=0)
    is_constant = low == high
    is_two_valued = ((train_scores == low) | (train_scores == high)).all(dim=0)
    if (is_two_valued & ~is_constant).any() or is_constant.all():
        raise Undefined("Scores with no more than two values have no direction.")

    def logits(scores: Tensor) -> Tensor:
        values = as_logits(scores, probabilities=evaluation.model.about.scale == "probability")
        return values.masked_fill(is_constant.to(values.device), 0)

    fit = least_squares(evaluation.diagnostics.activations(TRAIN), logits(train_scores))
    worst = float(explained(fit, test_activations, logits(evaluation.scores)).min())
    return _Directions(fit.weight, {"approximate": worst < EXACT, "r2": round(worst, 6)})
