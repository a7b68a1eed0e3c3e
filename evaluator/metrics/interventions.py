"""What correcting a model's concepts gains."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from .concepts import is_two_valued

MOST_STEPS = 32
"""With more concepts than this, the curve is measured at this many even steps."""
TAIL = 0.05
_ORDER_SEED, _EXPERT_SEED = 0, 1


def random_turns(image_count: int, concept_count: int) -> Tensor:
    """The turn (n, K) at which each concept is corrected, in a random order for each image."""
    return torch.rand(image_count, concept_count, generator=torch.Generator().manual_seed(_ORDER_SEED)).argsort(dim=1)


def least_certain_first(certainty: Tensor) -> Tensor:
    """The turns (n, K) in order of `certainty` (n, K). Equals take a random order, so that columns have none."""
    shuffle = random_turns(*certainty.shape).to(certainty.device)
    order = shuffle.gather(1, certainty.gather(1, shuffle).argsort(dim=1, stable=True))
    return order.argsort(dim=1)


def fallible_answers(truth: Tensor, accuracy: float) -> Tensor:
    """`truth` (n, K) as an expert gives it who is right with the chance `accuracy`."""
    is_right = torch.rand(truth.shape, generator=torch.Generator().manual_seed(_EXPERT_SEED)) < accuracy
    return torch.where(is_right.to(truth.device), truth, 1 - truth)


def intervention_curves(right_after: Callable[[Tensor], Tensor], turns: Tensor) -> np.ndarray:
    """How far each image is right (K + 1, n) with 0 to K concepts corrected.

    `right_after` takes the cells (n, K) to correct, and gives how far each image is right (n,). `turns` (n, K) say when
    each cell's turn comes, from 0.
    """
    concept_count = turns.shape[1]
    steps = np.linspace(0, concept_count, min(concept_count, MOST_STEPS) + 1).round().astype(int)
    measured = torch.stack([right_after(turns < step) for step in steps.tolist()]).cpu().double().numpy()
    weights = np.stack([np.interp(np.arange(concept_count + 1), steps, unit) for unit in np.eye(len(steps))], axis=1)
    return weights @ measured


def absent_and_present_scores(train_scores: Tensor, train_truth: Tensor) -> tuple[Tensor, Tensor]:
    """The scores (K,) that stand for a corrected concept: the 5th and 95th percentile of `train_scores` (n, K).

    If a concept is present in under 10% of the rows, its 95th percentile may be an absence. It takes the percentile in
    the middle of its share instead, and likewise if it is absent as seldom.
    """
    ordered, last = train_scores.sort(dim=0).values, len(train_scores) - 1
    frequency = train_truth.nanmean(dim=0).nan_to_num(0.5).cpu().double()
    low_share, high_share = ((1 - frequency) / 2).clamp(max=TAIL), 1 - (frequency / 2).clamp(max=TAIL)
    places = (torch.stack([low_share, high_share]) * last).round().long()
    low, high = ordered.gather(0, places.to(ordered.device))
    two_valued = is_two_valued(train_scores)
    return torch.where(two_valued, ordered[0], low), torch.where(two_valued, ordered[-1], high)
