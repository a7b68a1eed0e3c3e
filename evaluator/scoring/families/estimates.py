"""The model's error, estimated from its scores on the test images. No label of theirs is read."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ...fitting.blocks import in_blocks
from ...metrics.concepts import is_two_valued
from ...metrics.decoding import Groups, decode, exact_share, free_concepts
from ...metrics.estimates import (
    FREE_AND_SHIFTED,
    TIED,
    concept_chances,
    drawn_concepts,
    estimated_errors,
    least_shares,
    true_accuracy,
    true_error,
)
from ...metrics.undefined import Undefined
from ...reports.measurement import Measurement
from ...reports.records import Remarks
from ..evaluation import Evaluation, shared

_MIN_IMAGES = 30
_NEVER_CERTAIN = 1e-6
_DRAWS = 8


@dataclass(frozen=True)
class _Estimate:
    groups: Groups
    chances: Tensor
    decisions: Tensor
    decoded: Tensor


@shared
def _estimate(evaluation: Evaluation) -> _Estimate:
    scores, has, scale = evaluation.scores, evaluation.model.has, evaluation.model.about.scale
    if len(scores) < _MIN_IMAGES:
        raise Undefined(f"It needs at least {_MIN_IMAGES} test images.")
    if scale == "probability":
        scores = scores.logit(_NEVER_CERTAIN)
    groups, scored = [], evaluation.model.scored_concepts
    if evaluation.data.has_exclusive_groups(evaluation.test.domain):
        groups = [group for group in evaluation.groups if set(group) <= set(scored)]
    if scored and not groups and is_two_valued(scores)[scored].all():
        raise Undefined("Outside exclusive groups, scores with only two values show no doubt to estimate from.")
    chances = concept_chances(scores, groups, logits=scale != "unscaled")
    if scale == "unscaled":  # their thresholds would come from task labels
        decoded = decode(scores.to(chances.device), has.to(chances.device), groups)
        grouped = [concept for group in groups for concept in group]
        decisions = (chances > 0.5).to(decoded.dtype)
        decisions[:, grouped] = decoded[:, grouped]
        return _Estimate(groups, chances, decisions > 0.5, decisions)
    return _Estimate(groups, chances, scores > 0, decode(scores, has, groups))


@shared
def estimated_error(evaluation: Evaluation) -> Measurement:
    estimate = _estimate(evaluation)
    errors = estimated_errors(estimate.chances, estimate.decisions).mean(dim=0)
    errors = errors.masked_fill(~evaluation.model.has.to(errors.device), 0.5).cpu()
    shares, why = least_shares(estimate.decoded, estimate.groups), _why_it_runs_low(evaluation)
    mean = true_error(errors.mean(), shares.mean(), len(estimate.decoded), is_floor=bool(why))
    each = true_error(errors, shares, len(estimate.decoded), is_floor=bool(why))
    return Measurement(*mean.interval(), per_concept=each, remarks={"floor": why} if why else {})


def _why_it_runs_low(evaluation: Evaluation) -> str | None:
    training = evaluation.training
    if evaluation.ties_that_may_part:
        return TIED
    if training.label_set:
        return "the model may have learned its labels' errors"
    has_free_concepts = free_concepts(_estimate(evaluation).groups, len(evaluation.concepts))
    is_shifted = training.home != evaluation.test.domain or training.declared_domain == "none"
    return FREE_AND_SHIFTED if has_free_concepts and is_shifted else None


def estimated_h_star(evaluation: Evaluation) -> Measurement:
    data, domain = evaluation.data, evaluation.test.domain
    if not data.label_space.classes:
        raise Undefined("The dataset has no classes.")
    if not data.has_classes(domain):
        raise Undefined(f"Scenes of {evaluation.test.domain} mix object types, so an image has no single class.")
    if evaluation.model.missing:
        raise Undefined("The model lacks concepts, and its scores cannot say how often those are present.")
    estimate = _estimate(evaluation)
    decoded = estimate.decoded.to(estimate.chances.device).to(estimate.chances.dtype)
    if data.label_space.class_is_the_combination:
        right = exact_share(decoded, estimate.chances, estimate.groups)
    else:
        right = _through_the_rule(evaluation, estimate)
    when_decoded = (estimate.chances * decoded).sum(dim=0) / decoded.sum(dim=0)
    share, why = float(least_shares(decoded, estimate.groups).mean()), _why_it_runs_low(evaluation)
    figure = true_accuracy(float(right.mean()), share, len(right), is_at_most=bool(why))
    per_concept = torch.where(decoded.sum(dim=0) > 0, when_decoded, torch.nan)
    remarks = Remarks(at_most=why) if why else Remarks()
    return Measurement(*figure, per_concept=per_concept, remarks=remarks)


def _through_the_rule(evaluation: Evaluation, estimate: _Estimate) -> Tensor:
    """Each image's chance (n,) that the rule's answer is its class, over draws of what its concepts may be."""
    task, device = evaluation.class_task, evaluation.device
    draws = [drawn_concepts(estimate.chances, estimate.groups, seed).bool().to(device) for seed in range(_DRAWS)]

    def chance(decoded: Tensor, *drawn: Tensor) -> Tensor:
        class_chances = torch.stack([task.class_chances(concepts.float()) for concepts in drawn]).mean(dim=0)
        class_chances /= class_chances.sum(dim=1, keepdim=True).clamp(min=1e-9)  # a draw may be no image of the domain
        return (task.rule(decoded) * class_chances).sum(dim=1)

    return in_blocks(chance, task.class_count, estimate.decoded.float().to(device), *draws)
