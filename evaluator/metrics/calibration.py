"""A new scale and offset for each score, which changes no direction."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..fitting.heads import cross_entropy
from ..fitting.lbfgs import minimise
from ..fitting.linear import moments
from .decoding import Groups, free_concepts

PENALTY = 1e-4


def fit_calibration(scores: Tensor, truth: Tensor, has: Tensor, groups: Groups) -> Callable[[Tensor], Tensor]:
    """Fit a·z + b for each concept, with a > 0 and z standardised.

    A group is fitted by its softmax cross-entropy, and a free concept by its logistic loss. Rows whose right answer
    the model lacks say nothing about the concepts that it has, and are left out of that group.

    Returns:
        A function from scores (n, K) to logits.
    """
    mean, deviation = moments(scores)
    standard = ((scores - mean) / deviation).float()
    slopes, offsets = torch.ones_like(standard[0]), torch.zeros_like(standard[0])
    for group in groups:
        scored = [concept for concept in group if has[concept]]
        rows = truth[:, scored].sum(dim=1) > 0
        if len(scored) > 1 and rows.any():
            answers = truth[rows][:, scored].argmax(dim=1)
            slopes[scored], offsets[scored] = _calibrate_group(standard[rows][:, scored].T, answers)
    for concept in free_concepts(groups, len(has)):
        absent_and_present = torch.stack([torch.zeros_like(standard[:, concept]), standard[:, concept]])
        pair_slopes, pair_offsets = _calibrate_group(absent_and_present, truth[:, concept].long())
        slopes[concept], offsets[concept] = pair_slopes[1], pair_offsets[1] - pair_offsets[0]
    return lambda values: (values - mean) / deviation * slopes + offsets


def _calibrate_group(scores: Tensor, answers: Tensor) -> tuple[Tensor, Tensor]:
    def unpack(parameters: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        roots, offsets = parameters.view(2, -1, 1)
        return roots, roots.square() + 1e-6, offsets

    def objective(parameters: Tensor) -> tuple[Tensor, Tensor]:
        roots, slopes, offsets = unpack(parameters)
        loss, slope = cross_entropy(slopes * scores + offsets, answers)
        loss = loss + PENALTY / 2 * (slopes.square().sum() + offsets.square().sum())
        by_slope = (slope * scores).sum(dim=1, keepdim=True) + PENALTY * slopes
        by_offset = slope.sum(dim=1, keepdim=True) + PENALTY * offsets
        return loss[None], torch.cat([2 * roots * by_slope, by_offset]).view(1, -1)

    start = torch.cat([scores.new_ones(len(scores)), scores.new_zeros(len(scores))])[None]
    _, slopes, offsets = unpack(minimise(objective, start, 2e-6, rounds=500))
    return slopes[:, 0], offsets[:, 0]
