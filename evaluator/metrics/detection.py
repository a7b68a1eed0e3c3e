"""How well each concept is detected, with limits that count its known labels and not the rows.

`labels` (n, K) have NaN where unknown. A figure is NaN for a concept that lacks the positives or negatives for it.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ..fitting.blocks import in_column_blocks
from .limits import Uncertain, bounded_mean, halfway, proportion


@dataclass(frozen=True)
class ByConcept:
    """A figure for each concept (K,), and their mean."""

    each: Uncertain
    mean: Uncertain


def _by_concept(each: Uncertain, influences: np.ndarray, weights: np.ndarray) -> ByConcept:
    """`influences` (n, K) say how far each row moves each figure, and `weights` (n, K) how far it could."""
    defined = ~np.isnan(each.value)
    if not defined.any():
        return ByConcept(each, proportion(0, 0))
    # A concept with one positive shows no spread. So each has one more row's worth, as if that fell anywhere.
    unseen = np.square(weights[:, defined].max(axis=0)).mean() / 12 / defined.sum()
    variance = np.square(influences[:, defined].mean(axis=1)).sum() + unseen
    return ByConcept(each, bounded_mean(each.value[defined].mean(), variance, weights[:, defined].mean(axis=1).max()))


class Decisions:
    """Whether each concept is called `present` (n, K), held against its labels."""

    def __init__(self, present: Tensor, labels: Tensor) -> None:
        called, known = present.cpu().numpy(), labels.cpu().numpy()
        self._hit, self._wrong = called & (known == 1), (called & (known == 0)) | (~called & (known == 1))
        self.positives, self.negatives = (known == 1).sum(axis=0), (known == 0).sum(axis=0)
        self.hits, self.false_alarms = self._hit.sum(axis=0), (called & (known == 0)).sum(axis=0)

    @property
    def accuracy(self) -> Uncertain:
        return proportion(self.hits + self.negatives - self.false_alarms, self.positives + self.negatives)

    @property
    def recall(self) -> Uncertain:
        return proportion(self.hits, self.positives)

    @property
    def precision(self) -> Uncertain:
        return proportion(self.hits, self.hits + self.false_alarms)

    @property
    def balanced_accuracy(self) -> Uncertain:
        return halfway(self.recall, proportion(self.negatives - self.false_alarms, self.negatives))

    @property
    def f1(self) -> ByConcept:
        """Among the images that have a concept or are said to, the hits are a plain share, and F1 rises with it."""
        involved = self.positives + self.false_alarms
        each = proportion(self.hits, involved).through(lambda share: 2 * share / (1 + share))
        totals = (involved + self.hits).clip(min=1)
        influences = (2 * (1 - each.value) * self._hit - each.value * self._wrong) / totals
        mean = _by_concept(each, influences, 1 / totals[None]).mean
        # A rare concept counts only in tests that happen to hold a positive, and those flatter its precision.
        luck = np.nansum(each.value * np.exp(-self.positives)) / max(1, np.count_nonzero(involved))
        return ByConcept(each, mean.widened(below=luck))


def areas(scores: Tensor, labels: Tensor, strata: Tensor | None = None) -> ByConcept:
    """AUROC: how often a positive scores above a negative, with ties as a half. DeLong's variance gives its limits.

    With `strata` (n,), which are whole numbers from 0, only rows of one stratum are held against each other.
    """
    wins, pairs = in_column_blocks(partial(_wins_and_pairs, strata=strata), scores.cpu(), labels.cpu()).mT
    total = pairs.sum(dim=1, keepdim=True) / 2  # each pair is counted from both of its rows
    values = wins.sum(dim=1, keepdim=True) / 2 / total
    influences, weights = wins.sub_(values * pairs).div_(total).T.numpy(), pairs.div_(total).T.numpy()
    each = bounded_mean(values[:, 0].numpy(), np.square(influences).sum(axis=0), weights.max(axis=0))
    return _by_concept(each, influences, weights)


def _wins_and_pairs(scores: Tensor, labels: Tensor, strata: Tensor | None) -> Tensor:
    """(2, n, K): in how many of each row's pairs the positive scores higher, and how many pairs it is in."""
    columns, labels = scores.T.contiguous(), labels.T
    places = torch.searchsorted(columns.sort(dim=1).values, columns)
    starts = torch.zeros_like(places) if strata is None else (strata.cpu() * len(scores)).expand_as(places).contiguous()
    places = places + starts

    def against(side: int) -> tuple[Tensor, Tensor]:
        """For each row, how many of its stratum's rows on `side` it lies above, and how many there are."""
        others = places.masked_fill(labels != side, torch.iinfo(places.dtype).max).sort(dim=1).values
        below, up_to = torch.searchsorted(others, places), torch.searchsorted(others, places, right=True)
        first, last = torch.searchsorted(others, starts), torch.searchsorted(others, starts + len(scores))
        return (below + up_to).double() / 2 - first, (last - first).double()

    (above_negatives, negatives), (above_positives, positives) = against(0), against(1)
    wins = torch.where(labels == 1, above_negatives, positives - above_positives).masked_fill(labels.isnan(), 0)
    pairs = torch.where(labels == 1, negatives, positives).masked_fill(labels.isnan(), 0)
    return torch.stack([wins, pairs]).mT


def average_precision(scores: Tensor, labels: Tensor) -> Tensor:
    """(K,): the mean, over a concept's positives, of the precision among the known rows that score at least as high."""
    return in_column_blocks(_average_precision, scores, labels)


def _average_precision(scores: Tensor, labels: Tensor) -> Tensor:
    negated = -scores.T.contiguous()

    def at_least_as_high(rows: Tensor) -> Tensor:
        return torch.searchsorted(negated.masked_fill(~rows.T, torch.inf).sort(dim=1).values, negated, right=True)

    precisions = (at_least_as_high(labels == 1) / at_least_as_high(~labels.isnan())).T
    return (
        precisions.masked_fill(labels != 1, torch.nan).nanmean(dim=0).masked_fill(~(labels == 0).any(dim=0), torch.nan)
    )
