"""A new scale and offset for each score, which changes no direction."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ..fitting.heads import mean_cross_entropy
from ..fitting.lbfgs import minimise, with_gradient
from ..fitting.linear import moments
from .decoding import Groups, free_concepts

PENALTY = 1e-4


def fit_calibration(scores: Tensor, truth: Tensor, has: Tensor, groups: Groups) -> Callable[[Tensor], Tensor]:
    """Fit a map from `scores` (n, K) to logits: a·z + b for each concept, with a > 0 and z standardised.

    A group is fitted by its softmax cross-entropy, and a free concept by its logistic loss. Rows whose right answer the
    model lacks say nothing about the concepts that it has, and are left out of that group. So are those where `truth`
    is NaN.
    """
    mean, deviation = moments(scores)
    standard = ((scores - mean) / deviation).float()
    slopes, offsets = torch.ones_like(standard[0]), torch.zeros_like(standard[0])
    is_scored, truth_on_host = has.tolist(), truth.cpu()
    for group in groups:
        scored = [concept for concept in group if is_scored[concept]]
        rows = truth_on_host[:, scored].nansum(dim=1) > 0
        if len(scored) > 1 and rows.any():
            answers = truth[rows][:, scored].nan_to_num(0).argmax(dim=1)
            slopes[scored], offsets[scored] = _calibrate_group(standard[rows][:, scored].T, answers)
    if free := free_concepts(groups, len(has)):
        slopes[free], offsets[free] = _calibrate_free(standard[:, free].T, truth[:, free].T)
    return lambda values: (values - mean) / deviation * slopes + offsets


def _calibrate_group(scores: Tensor, answers: Tensor) -> tuple[Tensor, Tensor]:
    """The slopes and offsets for `scores` (g, n). A slope is fitted as its root, which keeps it positive."""

    def slopes_and_offsets(parameters: Tensor) -> tuple[Tensor, Tensor]:
        roots, offsets = parameters.view(2, -1, 1)
        return roots.square() + 1e-6, offsets

    def losses(parameters: Tensor) -> Tensor:
        slopes, offsets = slopes_and_offsets(parameters)
        penalty = PENALTY / 2 * (slopes.square().sum() + offsets.square().sum())
        return (mean_cross_entropy(slopes * scores + offsets, answers) + penalty)[None]

    start = torch.cat([scores.new_ones(len(scores)), scores.new_zeros(len(scores))])[None]
    slopes, offsets = slopes_and_offsets(minimise(with_gradient(losses), start, 2e-6, rounds=500))
    return slopes[:, 0], offsets[:, 0]


def _calibrate_free(scores: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """The same for `scores` (f, n) of free concepts, each a problem of its own."""
    is_known = ~truth.isnan()
    row_weights, labels = is_known / is_known.sum(dim=1, keepdim=True).clamp(min=1), truth.nan_to_num(0)

    def losses(parameters: Tensor) -> Tensor:
        slopes, offsets = parameters[:, :1].square() + 1e-6, parameters[:, 1:]
        row_losses = binary_cross_entropy_with_logits(slopes * scores + offsets, labels, row_weights, reduction="none")
        return row_losses.sum(dim=1) + PENALTY / 2 * (slopes.square() + offsets.square())[:, 0]

    start = torch.stack([scores.new_ones(len(scores)), scores.new_zeros(len(scores))], dim=1)
    roots, offsets = minimise(with_gradient(losses), start, 1e-5, rounds=100).T
    return roots.square() + 1e-6, offsets
