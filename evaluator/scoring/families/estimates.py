"""The model's error, estimated from its scores on the test images. No label of theirs is read."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ...metrics.concepts import is_two_valued
from ...metrics.decoding import Groups, decode, exact_share
from ...metrics.estimates import concept_chances, drawn_concepts, estimated_errors
from ...metrics.undefined import Undefined
from ...reports.measurement import Measurement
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
    return Measurement.of_concepts(errors, remarks={"floor": True} if evaluation.ties_that_may_part else {})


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
    return Measurement(
        right.mean(),
        per_concept=torch.where(decoded.sum(dim=0) > 0, when_decoded, torch.nan),
        remarks={"at_most": True} if evaluation.ties_that_may_part else {},
    )


def _through_the_rule(evaluation: Evaluation, estimate: _Estimate) -> Tensor:
    """Each image's chance (n,) that the rule's answer is its class, over draws of what its concepts may be."""
    task, device = evaluation.class_task, evaluation.device
    draws = [drawn_concepts(estimate.chances, estimate.groups, seed).to(device) for seed in range(_DRAWS)]
    class_chances = torch.stack([task.class_chances(concepts) for concepts in draws]).mean(dim=0)
    return (task.rule(estimate.decoded.float().to(device)) * class_chances).sum(dim=1)
