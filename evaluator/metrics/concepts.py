"""Each concept on its own: accuracy, AUROC and thresholds."""

import torch
from torch import Tensor


def correct(present: Tensor, labels: Tensor, has: Tensor) -> Tensor:
    """(n, K): 1 where `present` matches `labels`, NaN where those are unknown, and ½ for a concept the model lacks."""
    return torch.where(has, (present == labels).float(), 0.5).masked_fill(labels.isnan(), torch.nan)


def is_two_valued(scores: Tensor) -> Tensor:
    """Whether each column (K,) of `scores` (n, K) has no more than two values."""
    return ((scores == scores.amin(dim=0)) | (scores == scores.amax(dim=0))).all(dim=0)


def auroc(scores: Tensor, truth: Tensor) -> Tensor:
    """(Ks, K): the AUROC of every score (n, Ks) for every concept (n, K). NaN for a concept with one value."""
    columns = scores.T.contiguous()
    ordered = columns.sort(dim=1).values
    ranks = (torch.searchsorted(ordered, columns) + torch.searchsorted(ordered, columns, right=True)).to(scores) / 2
    positives = truth.to(scores).sum(dim=0)
    pairs = positives * (len(truth) - positives)
    return torch.where(pairs > 0, 0.5 + (ranks - len(truth) / 2) @ truth.to(scores) / pairs, torch.nan)


def auroc_by_concept(scores: Tensor, labels: Tensor) -> Tensor:
    """(K,): each score's AUROC for its own concept, over the rows where `labels` (n, K) are not NaN."""
    known = ~labels.isnan()
    areas = [auroc(scores[rows, k, None], labels[rows, k, None])[0, 0] for k, rows in enumerate(known.T)]
    return torch.stack(areas)


def balanced_accuracy(present: Tensor, labels: Tensor) -> Tensor:
    """(K,): the mean of the accuracies on the positives and on the negatives, or the one that is defined."""
    right = (present == labels).float()
    on_each_side = [right.masked_fill(labels != value, torch.nan).nanmean(dim=0) for value in (0, 1)]
    return torch.stack(on_each_side).nanmean(dim=0)


def best_thresholds(scores: Tensor, truth: Tensor) -> Tensor:
    """For each concept, the threshold (K,) above which "present" is right most often. NaN in `truth` is unknown."""
    ordered, order = scores.sort(dim=0)
    beyond = torch.full_like(ordered[:1], torch.inf)
    below, above = torch.cat([-beyond, ordered]), torch.cat([ordered, beyond])
    gains = torch.cat(
        [torch.zeros_like(beyond), (1 - 2 * truth.nan_to_num(0.5).to(scores).gather(0, order)).cumsum(dim=0)]
    )
    cut = gains.masked_fill(below == above, -torch.inf).argmax(dim=0, keepdim=True)
    return ((below + above) / 2).gather(0, cut)[0]
