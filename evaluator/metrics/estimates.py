"""A model's error, from its scores on unlabelled images.

Each exclusive group is a hidden choice that moves all of the scores. The moves of the groups add up, and what is left
is Gaussian noise. Fitting that model by EM gives each concept a chance of being true, which stands in for its label.
One model for all groups matters: a score that follows another group's concept is then explained, and not taken for
noise.
"""

import torch
from torch import Tensor

from ..fitting.blocks import row_blocks
from ..fitting.linear import moments, precise
from .decoding import Groups, free_concepts
from .limits import Estimate, Uncertain, proportion

ROUNDS = 15
RIDGE = 0.02
PRIOR_WEIGHT = 0.5
"""How far the concepts' fitted frequencies count as a prior. In full, a concept that loses images goes on losing."""
TIED, FREE_AND_SHIFTED = "training ties concepts", "a shift hides errors of free concepts"
"""Why an estimate is known to run low."""
_TINY = 1e-6
_LEAST_IN_A_GROUP, _LEAST_IF_FREE, _EVEN_ENOUGH, _IMAGES_PER_CONCEPT = 0.7, 0.5, 0.5, 3
_MOST_TIMES, _MOST_TIMES_FOR_A_CONCEPT, _MARGIN = 1.3, 2, 0.01
"""These seven were chosen on draws 0 to 2 of the study `mixtures` and seed 0 of scripts/coverage_of_intervals.py."""


def concept_chances(scores: Tensor, groups: Groups, logits: bool) -> Tensor:
    """The chance (n, K) that each concept is truly present, from a model's `scores` (n, K).

    If they are `logits`, their own confidence also counts for the free concepts.
    """
    scores = precise(scores)
    mean, deviation = moments(scores)
    standard = (scores - mean) / deviation
    chances = torch.empty_like(standard)
    if free := free_concepts(groups, scores.shape[1]):
        for columns in (free[block] for block in row_blocks(len(free), len(scores))):
            chances[:, columns] = _free_chances(standard[:, columns], scores[:, columns].sigmoid() if logits else None)
    if groups:
        columns = [concept for group in groups for concept in group]
        chances[:, columns] = _fit_groups(standard[:, columns], [len(group) for group in groups])
    return chances


def estimated_errors(chances: Tensor, decisions: Tensor) -> Tensor:
    """The chance (n, K) that each decision is wrong."""
    return torch.where(decisions.to(chances.device), 1 - chances, chances)


def least_shares(decoded: Tensor, groups: Groups) -> Tensor:
    """The share (K,) of each concept's estimated error that is surely real, from the `decoded` concepts (n, K).

    The fit splits the absences of a rare concept in two, and so finds errors where there are none. It does likewise
    with few images for each concept, and with a free concept, which has no rivals to be checked against.
    """
    frequencies = decoded.mean(dim=0).cpu().double()
    evenness = 2 * torch.minimum(frequencies, 1 - frequencies)
    shares = torch.full_like(evenness, _LEAST_IF_FREE)
    for group in groups:
        evenness[group], shares[group] = len(group) * frequencies[group].min(), _LEAST_IN_A_GROUP
    enough_images = max(0, 1 - _IMAGES_PER_CONCEPT * decoded.shape[1] / len(decoded))
    return shares * (evenness / _EVEN_ENOUGH).clamp(max=1).square() * enough_images


def true_error(estimate: Tensor | float, least_share: Tensor | float, image_count: int, is_floor: bool) -> Uncertain:
    """An estimated error, or one for each concept (K,), with 95% limits for the true one.

    They allow for the choice of images, and for how far the estimate can be off.
    """
    value, share = (
        torch.as_tensor(part, dtype=torch.float64, device="cpu").numpy().clip(0, 1) for part in (estimate, least_share)
    )
    over_images = proportion(value * image_count, image_count)
    low, high = over_images.limits()
    most_times = _MOST_TIMES_FOR_A_CONCEPT if value.ndim else _MOST_TIMES
    return over_images.widened(
        below=(1 - share) * low + _MARGIN, above=1 if is_floor else (most_times - 1) * high + _MARGIN
    )


def true_accuracy(estimate: float, least_share: float, image_count: int, is_at_most: bool) -> Estimate:
    _, least_wrong, most_wrong = true_error(1 - estimate, least_share, image_count, is_at_most).interval()
    return Estimate(estimate, 1 - most_wrong, 1 - least_wrong)


def drawn_concepts(chances: Tensor, groups: Groups, seed: int) -> Tensor:
    """One draw (n, K) of the concepts from their `chances`, on the CPU, so that every device gets the same."""
    chances, generator = chances.cpu().float(), torch.Generator().manual_seed(seed)
    uniform = torch.rand(chances.shape, generator=generator)
    concepts = (uniform < chances).float()
    for group in groups:
        chosen = (chances[:, group].cumsum(dim=1)[:, :-1] < uniform[:, group[:1]]).sum(dim=1)
        concepts[:, group] = torch.nn.functional.one_hot(chosen, len(group)).float()
    return concepts


def _fit_groups(scores: Tensor, sizes: list[int]) -> Tensor:
    """Mean-field EM on standardised `scores`, whose columns come group by group. It starts from their softmax."""
    chances = torch.cat([block.softmax(dim=1) for block in scores.split(sizes, dim=1)], dim=1)
    starts = [sum(sizes[:number]) for number in range(len(sizes))]
    blocks = [slice(start, start + size) for start, size in zip(starts, sizes, strict=True)]
    identity = torch.eye(scores.shape[1], dtype=scores.dtype, device=scores.device)
    score_covariance = scores.T @ scores / len(scores)
    for _ in range(ROUNDS):
        frequencies = chances.mean(dim=0)
        centred = chances - frequencies
        concept_covariance = centred.T @ centred / len(scores)
        for block in blocks:  # the concepts of one group exclude each other, however unsure we are of them
            concept_covariance[block, block] = frequencies[block].diag() - frequencies[block].outer(frequencies[block])
        cross_covariance = centred.T @ scores / len(scores)
        # With their ridges both matrices can be inverted. `solve` would wait for a GPU to confirm that.
        moves = torch.linalg.solve_ex(concept_covariance + 1e-4 * identity, cross_covariance).result
        noise = score_covariance - cross_covariance.T @ moves + RIDGE * identity

        detectors = torch.linalg.solve_ex(noise, moves.T).result
        overlaps = moves @ detectors
        prior = PRIOR_WEIGHT * (frequencies + _TINY).log()
        evidence = scores @ detectors + frequencies @ overlaps - overlaps.diagonal() / 2 + prior
        for block in blocks:
            chances[:, block] = 0
            explained_by_others = chances @ overlaps[:, block]
            chances[:, block] = (evidence[:, block] - explained_by_others).softmax(dim=1)
    return chances


def _free_chances(scores: Tensor, own_chances: Tensor | None) -> Tensor:
    """From standardised `scores`. A start in the middle suits a concept whose scores have shifted, but splits the
    absences of a rare one in two. So the model's own chances are a second start, and the likelier fit counts."""
    chances, likelihood = _two_clusters(scores, (3 * scores).sigmoid())
    if own_chances is None:
        return chances
    from_own, own_likelihood = _two_clusters(scores, own_chances)
    return (torch.where(own_likelihood > likelihood, from_own, chances) + own_chances) / 2


def _two_clusters(scores: Tensor, start: Tensor) -> tuple[Tensor, Tensor]:
    """For each column of standardised `scores`, the chance of the upper of two Gaussians that share a variance.

    Also each column's mean log likelihood, up to a constant.
    """
    chances = start
    for _ in range(ROUNDS):
        share = chances.mean(dim=0).clamp(_TINY, 1 - _TINY)
        upper = (chances * scores).mean(dim=0) / share
        lower = ((1 - chances) * scores).mean(dim=0) / (1 - share)
        variance = 1 - share * upper.square() - (1 - share) * lower.square() + RIDGE / 2
        chances = ((upper - lower) / variance * (scores - (upper + lower) / 2) + share.logit()).sigmoid()
    in_upper = share.log() - (scores - upper).square() / (2 * variance)
    in_lower = (1 - share).log() - (scores - lower).square() / (2 * variance)
    return chances, (torch.logaddexp(in_upper, in_lower) - variance.log() / 2).mean(dim=0)
