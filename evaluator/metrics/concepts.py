"""Each concept on its own: accuracy, AUROC and thresholds."""

import torch
from torch import Tensor

from ..fitting.blocks import in_column_blocks


def correct(present: Tensor, labels: Tensor, has: Tensor) -> Tensor:
    """(n, K): 1 where `present` matches `labels`, NaN where those are unknown, and ½ for a concept the model lacks."""
    return torch.where(has, (present == labels).float(), 0.5).masked_fill(labels.isnan(), torch.nan)


def is_two_valued(scores: Tensor) -> Tensor:
    """Whether each column (K,) of `scores` (n, K) has no more than two values."""
    return ((scores == scores.amin(dim=0)) | (scores == scores.amax(dim=0))).all(dim=0)


def _places(columns: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For `columns` (K, n): the order that sorts each, and where each value's run of equals starts and ends in it."""
    ordered, order = columns.sort(dim=1)
    return order, torch.searchsorted(ordered, columns), torch.searchsorted(ordered, columns, right=True)


def auroc(scores: Tensor, truth: Tensor) -> Tensor:
    """(Ks, K): the AUROC of every score (n, Ks) for every concept (n, K), over the rows where that is not NaN.

    It is NaN for a concept with one value.
    """
    order, starts, ends = _places(scores.T.contiguous())
    is_positive, is_negative = truth == 1, truth == 0
    pairs = (is_positive.sum(dim=0) * is_negative.sum(dim=0)).to(scores)
    areas = 0.5 + ((starts + ends).to(scores) / 2 - len(truth) / 2) @ is_positive.to(scores) / pairs
    for concept in truth.isnan().any(dim=0).cpu().nonzero()[:, 0].tolist():  # ranks among all rows do not serve these
        in_order = is_negative[:, concept].int().expand_as(order).gather(1, order)
        negatives_below = torch.nn.functional.pad(in_order.cumsum_(dim=1), (1, 0))
        positives = is_positive[:, concept].nonzero()[:, 0]
        below, below_or_tied = (negatives_below.gather(1, edge.index_select(1, positives)) for edge in (starts, ends))
        areas[:, concept] = (below + below_or_tied).sum(dim=1).to(scores) / 2 / pairs[concept]
    return torch.where(pairs > 0, areas, torch.nan)


def auroc_by_concept(scores: Tensor, labels: Tensor) -> Tensor:
    """(K,): each score's AUROC for its own concept, over the rows where `labels` (n, K) are not NaN."""
    _, starts, ends = _places(scores.masked_fill(labels.isnan(), torch.inf).T.contiguous())
    is_positive = (labels == 1).T
    positives, negatives = is_positive.sum(dim=1), (labels == 0).sum(dim=0)
    twice_the_wins = ((starts + ends) * is_positive).sum(dim=1) - positives * positives
    pairs = (positives * negatives).to(scores)
    return torch.where(pairs > 0, twice_the_wins.to(scores) / 2 / pairs, torch.nan)


def fewer_side(labels: Tensor) -> Tensor:
    """(K,): each concept's number of positives, or of negatives if those are fewer."""
    return torch.minimum((labels == 0).sum(dim=0), (labels == 1).sum(dim=0))


def folds(labels: Tensor, count: int) -> Tensor:
    """A fold (n, K) for each cell. A concept's positives are dealt out in turn, and so are its negatives."""
    is_positive = labels == 1
    return torch.where(is_positive, is_positive.cumsum(dim=0), (~is_positive).cumsum(dim=0)) % count


def best_thresholds(scores: Tensor, truth: Tensor) -> Tensor:
    """For each concept, the threshold (K,) above which "present" is right most often. NaN in `truth` is unknown.

    It lies midway between two known rows.
    """
    return in_column_blocks(_best_thresholds, scores, truth)


def _best_thresholds(scores: Tensor, truth: Tensor) -> Tensor:
    ordered, order = scores.masked_fill(truth.isnan(), torch.inf).sort(dim=0)
    beyond = torch.full_like(ordered[:1], torch.inf)
    below, above = torch.cat([-beyond, ordered]), torch.cat([ordered, beyond])
    gains = torch.cat(
        [torch.zeros_like(beyond), (1 - 2 * truth.nan_to_num(0.5).to(scores).gather(0, order)).cumsum(dim=0)]
    )
    cut = gains.masked_fill(below == above, -torch.inf).argmax(dim=0, keepdim=True)
    return ((below + above) / 2).gather(0, cut)[0]
