"""sim∢: how closely a model's concept directions follow the reference directions."""

import torch
from torch import Tensor

from ..fitting.linear import Linear, precise
from .half_samples import Halved, on_halves
from .undefined import Undefined

SATURATED = 0.001
ROWS_PER_DIMENSION = 1.5
_RANK_TOLERANCE = 1e-11


def cosines(first: Tensor, second: Tensor) -> Tensor:
    """Between matching rows. A row of zeros gives 0."""
    first, second = precise(first), precise(second)
    lengths = first.norm(dim=1) * second.norm(dim=1)
    return torch.where(lengths > 0, (first * second).sum(dim=1) / lengths, 0).clamp(-1, 1)


def score_correlations(first: Tensor, second: Tensor) -> Tensor:
    """(K,), of two sets of scores (n, K): the cosines of their directions, weighted by the activations' covariance."""
    return cosines((first - first.mean(dim=0)).T, (second - second.mean(dim=0)).T)


def agreement(scores: Tensor, reference: Tensor, truth: Tensor) -> Halved:
    """`score_correlations` with their spread, on the CPU. That of a rare concept turns on its few positives."""
    frequency = truth.nanmean(dim=0).nan_to_num(0.5)
    fewer_side = len(scores) * torch.minimum(frequency, 1 - frequency)
    in_halves = on_halves(lambda rows: score_correlations(scores[rows], reference[rows]), len(scores))
    return Halved(score_correlations(scores, reference), in_halves, (-1, 1), 0.5 / (1 + fewer_side))


def as_logits(scores: Tensor, probabilities: bool) -> Tensor:
    """In float64, with NaN for probabilities too near 0 or 1 to give their logit back."""
    scores = precise(scores)
    if not probabilities:
        return scores
    return scores.logit().masked_fill((scores <= SATURATED) | (scores >= 1 - SATURATED), torch.nan)


def least_squares(activations: Tensor, logits: Tensor) -> tuple[Linear, Tensor]:
    """The linear map from `activations` (n, d) that best gives `logits` (n, K), over the rows that are not NaN.

    With it comes the share (K,) of each direction's squared length that is noise. That is what fits on two halves of
    the rows would disagree by, on average over all ways to halve them. A high R² does not rule it out: rounding is
    magnified along the directions in which the activations hardly vary.
    """
    usable, width = ~logits.isnan(), activations.shape[1]
    if (fewest := int(usable.sum(dim=0).min())) < ROWS_PER_DIMENSION * width:
        raise Undefined(
            f"{fewest:,} usable train rows are too few to recover a direction in {width:,} dimensions. "
            "Submit logits, or the projection."
        )
    activations = precise(activations).to(logits.device)
    if usable.all():
        solutions = [_solve(activations, logits)]
    else:
        solutions = [_solve(activations[rows], logits[rows, k : k + 1]) for k, rows in enumerate(usable.T)]
    weight, bias, variance = map(torch.cat, zip(*solutions, strict=True))
    return Linear(weight, bias), variance / weight.square().sum(dim=1).clamp(min=1e-300)


def _solve(activations: Tensor, targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The shortest weights (K, d), their biases (K,), and the summed variance (K,) of each target's weights.

    The rank is judged on standardised columns, so a rarely active unit still counts.
    """
    mean = activations.mean(dim=0)
    level = torch.where((targets == targets[0]).all(dim=0), targets[0], targets.mean(dim=0))
    standard = activations - mean
    scale = torch.where(activations.amax(dim=0) > activations.amin(dim=0), standard.norm(dim=0), torch.inf)
    standard /= scale
    values, vectors = torch.linalg.eigh(standard.T @ standard)
    kept = values > _RANK_TOLERANCE * values[-1]
    weight = vectors[:, kept] / values[kept] @ (vectors[:, kept].T @ (standard.T @ (targets - level))) / scale[:, None]
    unseen = torch.linalg.qr(vectors[:, ~kept] / scale.nan_to_num(posinf=1)[:, None]).Q
    weight -= unseen @ (unseen.T @ weight)
    bias = level - mean @ weight

    whitening = vectors[:, kept] / values[kept].sqrt()
    whitened = standard @ whitening
    influences = (whitened @ whitening.T / scale).square().sum(dim=1)
    return weight.T, bias, influences @ _row_variances(whitened, targets - (activations @ weight + bias))


def _row_variances(whitened: Tensor, residuals: Tensor) -> Tensor:
    """The noise (n, K) that each row's residual stands for."""
    leverages = whitened.square().sum(dim=1, keepdim=True)
    pooled = residuals.square().sum(dim=0) / max(1, len(residuals) - whitened.shape[1])
    # A row that alone activates some unit is fitted exactly, and shows no noise of its own.
    return torch.where(leverages < 0.9, residuals.square() / (1 - leverages), pooled)


def explained(fit: Linear, activations: Tensor, logits: Tensor) -> Tensor:
    """Each concept's R² (K,) on held-out rows; 1 where the scores do not vary."""
    residual = (logits - fit(precise(activations))).square().nansum(dim=0)
    total = (logits - logits.nanmean(dim=0)).square().nansum(dim=0)
    return torch.where(total > 0, 1 - residual / total, 1)
