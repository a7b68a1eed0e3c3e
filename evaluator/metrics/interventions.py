"""What correcting a model's concepts gains. One *question* to an expert settles a free concept or a whole group."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from .concepts import is_two_valued
from .decoding import Groups, same_group

MOST_STEPS = 32
"""With more questions than this, the curve is measured at this many even steps."""
TAIL = 0.05
_ORDER_SEED, _EXPERT_SEED = 0, 1


def questions(groups: Groups, concept_count: int) -> Tensor:
    """The number (K,) of the question that settles each concept."""
    return same_group(groups, concept_count).int().argmax(dim=1).unique(return_inverse=True)[1]


def random_turns(image_count: int, question_count: int) -> Tensor:
    """The turn (n, Q) at which each question is asked, in a random order for each image."""
    return torch.rand(image_count, question_count, generator=torch.Generator().manual_seed(_ORDER_SEED)).argsort(dim=1)


def least_certain_first(certainty: Tensor, asked: Tensor) -> Tensor:
    """The turns (n, Q) in order of the mean `certainty` (n, K) of each question's concepts. Equals come at random."""
    certainty = certainty.cpu()
    means = certainty.new_zeros(len(certainty), int(asked.max()) + 1).index_add_(1, asked, certainty) / asked.bincount()
    shuffle = random_turns(*means.shape)
    return shuffle.gather(1, means.gather(1, shuffle).argsort(dim=1, stable=True)).argsort(dim=1)


def fallible_answers(truth: Tensor, groups: Groups, accuracy: float) -> Tensor:
    """`truth` (n, K) from an expert who is right with the chance `accuracy`, and else names another of the group."""
    generator, known = torch.Generator().manual_seed(_EXPERT_SEED), truth.cpu()
    is_right = torch.rand(known.shape, generator=generator) < accuracy
    answers = torch.where(is_right, known, 1 - known)
    for group in [group for group in groups if len(group) > 1]:
        steps = torch.randint(1, len(group), (len(known), 1), generator=generator) * ~is_right[:, group[:1]]
        answers[:, group] = known[:, group].gather(1, (torch.arange(len(group)) + steps) % len(group))
    return answers.masked_fill(known.isnan(), torch.nan).to(truth.device)


def intervention_curves(right_after: Callable[[Tensor], Tensor], turns: Tensor) -> np.ndarray:
    """How far each image is right (Q + 1, n) with 0 to Q questions answered.

    `right_after` takes the cells (n, K) to correct, and gives how far each image is right (n,). `turns` (n, K) say when
    each cell's turn comes, from 0.
    """
    count = int(turns.max()) + 1
    steps = np.linspace(0, count, min(count, MOST_STEPS) + 1).round().astype(int)
    measured = torch.stack([right_after(turns < step) for step in steps.tolist()]).cpu().double().numpy()
    weights = np.stack([np.interp(np.arange(count + 1), steps, unit) for unit in np.eye(len(steps))], axis=1)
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
