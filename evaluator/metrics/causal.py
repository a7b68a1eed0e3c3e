"""What scores do when one thing in a scene changes."""

import torch
from torch import Tensor

from .decoding import Groups, same_group


def units(scores: Tensor, truth: Tensor) -> Tensor:
    """The move (K,) that would take each score from absent to present if its concept explained all its variance.

    It is infinite where the score or the concept does not vary, so that moves there count as 0.
    """
    unit = scores.std(dim=0) / truth.to(scores).std(dim=0)
    return torch.where(unit > 0, unit, torch.inf)


def response_matrix(drops: Tensor, removed: Tensor) -> Tensor:
    """(K, K) from how far each score (m, K) dropped when concept `removed` (m,) gave way to another of its group.

    The diagonal is the mean drop, with its sign. Elsewhere moves either way are faults, so they count in size.
    A concept that was never removed has a row of NaN.
    """
    is_removed = removed[:, None] == torch.arange(drops.shape[1], device=drops.device)
    moves = torch.where(is_removed, drops, drops.abs())
    return is_removed.T.to(drops) @ moves / is_removed.sum(dim=0)[:, None]


def with_missing(moves: Tensor, has: Tensor) -> Tensor:
    """Unwanted `moves` (..., K), in which a score that the model lacks counts as a whole move, or as its largest."""
    return torch.where(has, moves, moves.nan_to_num(0).abs().max().clamp(min=1))


def cross_talk(matrix: Tensor, groups: Groups) -> Tensor:
    """The mean move of the scores of other groups."""
    return matrix.masked_fill(same_group(groups, len(matrix)).to(matrix.device), torch.nan).nanmean()
