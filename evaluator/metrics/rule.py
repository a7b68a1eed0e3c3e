"""h*: the true rule, by which the highest score in each group names the class."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..fitting.heads import cross_entropy
from ..fitting.lbfgs import minimise
from ..fitting.linear import moments

CALIBRATION_PENALTY = 1e-4


def choices(scores: Tensor, has: Tensor, groups: list[list[int]]) -> Tensor:
    """The share (n, K) of its group's vote that each concept wins. Ties split it.

    A concept that the model lacks (`has` (K,) is false) never wins, unless it lacks the whole group.
    """
    scores = scores.masked_fill(~has, -torch.inf)
    shares = torch.zeros_like(scores)
    for group in groups:
        top = scores[:, group] == scores[:, group].amax(dim=1, keepdim=True)
        shares[:, group] = top.to(scores.dtype) / top.sum(dim=1, keepdim=True)
    return shares


def credit(shares: Tensor, truth: Tensor, groups: list[list[int]]) -> Tensor:
    """Each image's chance (n,) that the rule names its class."""
    return torch.stack([(shares * truth)[:, group].sum(dim=1) for group in groups]).prod(dim=0)


def tie_share(shares: Tensor, has: Tensor) -> Tensor:
    """The share of images on which the model's own scores tie at the top of a group."""
    return ((shares > 0) & (shares < 1) & has).any(dim=1).float().mean()


def confusion(shares: Tensor, truth: Tensor, groups: list[list[int]]) -> Tensor:
    """(K, K): of the images with concept i, the share on which its group's vote went to j. 0 across groups."""
    counts = truth.to(shares).T @ shares / truth.sum(dim=0).clamp(min=1)[:, None]
    return counts * same_group(groups, shares.device)


def same_group(groups: list[list[int]], device: torch.device) -> Tensor:
    return torch.block_diag(*(torch.ones(len(group), len(group), device=device) for group in groups)).bool()


def fit_calibration(scores: Tensor, truth: Tensor, has: Tensor, groups: list[list[int]]) -> Callable[[Tensor], Tensor]:
    """a·z + b for each concept, with a > 0 and z standardised, by each group's softmax cross-entropy.

    Rows whose right answer the model lacks say nothing about the concepts it has, and are left out of that group.
    """
    mean, deviation = moments(scores)
    standard = ((scores - mean) / deviation).float()
    slopes, offsets = torch.ones_like(standard[0]), torch.zeros_like(standard[0])
    for group in groups:
        own = [concept for concept in group if has[concept]]
        rows = truth[:, own].sum(dim=1) > 0
        if len(own) > 1 and rows.any():
            slopes[own], offsets[own] = _calibrate_group(standard[rows][:, own].T, truth[rows][:, own].argmax(dim=1))
    return lambda values: (values - mean) / deviation * slopes + offsets


def _calibrate_group(scores: Tensor, answers: Tensor) -> tuple[Tensor, Tensor]:
    def unpack(parameters: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        roots, offsets = parameters.view(2, -1, 1)
        return roots, roots.square() + 1e-6, offsets

    def objective(parameters: Tensor) -> tuple[Tensor, Tensor]:
        roots, slopes, offsets = unpack(parameters)
        loss, slope = cross_entropy(slopes * scores + offsets, answers)
        loss = loss + CALIBRATION_PENALTY / 2 * (slopes.square().sum() + offsets.square().sum())
        by_slope = (slope * scores).sum(dim=1, keepdim=True) + CALIBRATION_PENALTY * slopes
        by_offset = slope.sum(dim=1, keepdim=True) + CALIBRATION_PENALTY * offsets
        return loss[None], torch.cat([2 * roots * by_slope, by_offset]).view(1, -1)

    start = torch.cat([scores.new_ones(len(scores)), scores.new_zeros(len(scores))])[None]
    _, slopes, offsets = unpack(minimise(objective, start, 2e-6, rounds=500))
    return slopes[:, 0], offsets[:, 0]
