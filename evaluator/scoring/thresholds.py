"""Thresholds for scores that bring none. No row is decided by a threshold that its own label helped to choose."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import torch
from torch import Tensor

from elements_gen import Part

from ..metrics.concepts import best_thresholds, fewer_side, folds
from ..metrics.undefined import Undefined

ENOUGH = 20
"""Positives, and negatives, with which one split settles a concept's threshold."""
FEWEST = 3
"""The same over all rows. With fewer there is no threshold."""
_FOLDS = 5


@dataclass(frozen=True)
class Thresholds:
    """With NaN for a concept that has none."""

    each: Tensor
    """(K,)."""
    on_scored_rows: Tensor
    """(n, K)."""


def tuning_rows(
    scores_of: Callable[[Part], Tensor], labels_of: Callable[[Part], Tensor], domain: str, scored: Part
) -> Iterator[tuple[Tensor, Tensor]]:
    """The scores and labels of the domain's validation rows, and then of its train rows, where the model has them."""
    for part in (Part(domain, "validation"), Part(domain, "train")):
        with suppress(Undefined):
            if part != scored:
                yield scores_of(part), labels_of(part)


def chosen_thresholds(tuning: Iterator[tuple[Tensor, Tensor]], scores: Tensor, labels: Tensor) -> Thresholds:
    """Each concept's comes from the first of the `tuning` rows that have enough of it.

    Otherwise all of those are pooled with the scored rows, whose `scores` and `labels` (n, K) are cross-fitted.
    """
    each, seen = torch.full_like(scores[0], torch.nan), []
    for rows in tuning:
        seen.append(rows)
        each = torch.where(each.isnan() & (fewer_side(rows[1]) >= ENOUGH), best_thresholds(*rows), each)
        if not each.isnan().any():
            return Thresholds(each, each.expand_as(scores))

    pooled_scores = torch.cat([*(rows[0] for rows in seen), scores])
    pooled_labels = torch.cat([*(rows[1] for rows in seen), labels])
    is_open = each.isnan() & (fewer_side(pooled_labels) >= FEWEST)
    on_scored_rows, fold_of, first = each.expand_as(scores), folds(labels, _FOLDS), len(pooled_labels) - len(labels)
    for fold in range(_FOLDS):
        others = pooled_labels.clone()
        others[first:][fold_of == fold] = torch.nan
        on_scored_rows = torch.where(
            is_open & (fold_of == fold), best_thresholds(pooled_scores, others), on_scored_rows
        )
    return Thresholds(torch.where(is_open, best_thresholds(pooled_scores, pooled_labels), each), on_scored_rows)
