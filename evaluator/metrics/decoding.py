"""From scores to concepts: the top score in each exclusive group, and the threshold for a free concept."""

import torch
from torch import Tensor

Groups = list[list[int]]
"""The columns of each exclusive group."""


def free_concepts(groups: Groups, concept_count: int) -> list[int]:
    grouped = {concept for group in groups for concept in group}
    return [concept for concept in range(concept_count) if concept not in grouped]


def decode(scores: Tensor, has: Tensor, groups: Groups, thresholds: Tensor | float = 0.0) -> Tensor:
    """The share (n, K) with which the model's scores (n, K) assert each concept.

    Scores that tie at the top of a group split it. A concept that the model lacks (`has` (K,) is false) never wins
    its group, unless the model lacks the whole group. A free concept that it lacks gets a half.
    """
    shares = torch.where(has, (scores > thresholds).to(scores.dtype), 0.5)
    scores = scores.masked_fill(~has, -torch.inf)
    for group in groups:
        is_top = scores[:, group] == scores[:, group].amax(dim=1, keepdim=True)
        shares[:, group] = is_top.to(scores.dtype) / is_top.sum(dim=1, keepdim=True)
    return shares


def exact_share(shares: Tensor, truth: Tensor, groups: Groups) -> Tensor:
    """Each image's chance (n,) that every known concept is decoded right; NaN if none is known.

    `truth` has NaN where it is unknown, and may hold chances in place of 0 and 1.
    """
    free = free_concepts(groups, truth.shape[1])
    right = (shares * truth + (1 - shares) * (1 - truth))[:, free].nan_to_num(1).prod(dim=1)
    for group in groups:
        is_unknown = (truth[:, group].nansum(dim=1, keepdim=True) == 0) & truth[:, group].isnan()
        right = right * (shares[:, group] * torch.where(is_unknown, 1, truth[:, group])).nansum(dim=1)
    return right.masked_fill(truth.isnan().all(dim=1), torch.nan)


def likeliest(truth: Tensor, groups: Groups) -> Tensor:
    """`truth` (n, K) with each NaN replaced: by the concept's commoner value, or the commonest concept of its group."""
    frequencies = truth.nanmean(dim=0).nan_to_num(0)
    # Known labels outrank any frequency.
    standing = torch.where(truth.isnan(), frequencies, 3 * truth - 1)
    filled = (standing > 0.5).to(truth)
    for group in groups:
        guesses = torch.nn.functional.one_hot(standing[:, group].argmax(dim=1), len(group)).to(truth)
        filled[:, group] = torch.where(truth[:, group].isnan(), guesses, truth[:, group])
    return filled


def tie_share(shares: Tensor, has: Tensor) -> Tensor:
    """The share of images on which the model's own scores tie at the top of a group."""
    return ((shares > 0) & (shares < 1) & has).any(dim=1).float().mean()


def confusion(shares: Tensor, truth: Tensor, groups: Groups) -> Tensor:
    """(K, K): of the images with concept i, the share on which its group was decoded as j. 0 across groups."""
    truth = truth.nan_to_num(0)
    counts = truth.to(shares).T @ shares / truth.sum(dim=0).clamp(min=1)[:, None]
    return counts * same_group(groups, truth.shape[1]).to(shares.device)


def same_group(groups: Groups, concept_count: int) -> Tensor:
    """(K, K), on the CPU. A free concept is a group of its own."""
    group_numbers = torch.arange(concept_count)
    for group in groups:
        group_numbers[group] = group[0]
    return group_numbers[:, None] == group_numbers
