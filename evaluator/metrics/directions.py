"""sim∢: how closely a model's concept directions follow the reference directions."""

import torch
from torch import Tensor

from ..fitting.linear import Linear, precise
from .undefined import Undefined

SATURATED = 0.001
ROWS_PER_DIMENSION = 1.5


def cosines(one: Tensor, other: Tensor) -> Tensor:
    """Between matching rows. A row of zeros gives 0."""
    one, other = precise(one), precise(other)
    lengths = one.norm(dim=1) * other.norm(dim=1)
    return torch.where(lengths > 0, (one * other).sum(dim=1) / lengths, 0).clamp(-1, 1)


def score_correlations(one: Tensor, other: Tensor, activations: Tensor) -> Tensor:
    """The cosines weighted by the covariance of `activations`: the correlations of the two scores."""
    centred = precise(activations - activations.mean(dim=0)).T
    return cosines(precise(one) @ centred, precise(other) @ centred)


def as_logits(scores: Tensor, probabilities: bool) -> Tensor:
    """In float64, with NaN for probabilities too near 0 or 1 to give their logit back."""
    scores = precise(scores)
    if not probabilities:
        return scores
    return scores.logit().masked_fill((scores <= SATURATED) | (scores >= 1 - SATURATED), torch.nan)


def least_squares(activations: Tensor, logits: Tensor) -> Linear:
    """The linear map from `activations` (n, d) that best gives `logits` (n, K), over the rows that are not NaN."""
    usable, width = ~logits.isnan(), activations.shape[1]
    if (fewest := int(usable.sum(dim=0).min())) < ROWS_PER_DIMENSION * width:
        raise Undefined(
            f"{fewest:,} usable train rows are too few to recover a direction in {width:,} dimensions. "
            "Submit logits, or the projection."
        )
    activations = activations.to(logits.device)
    if usable.all():
        return _solve(activations, logits)
    fits = [_solve(activations[rows], logits[rows, k : k + 1]) for k, rows in enumerate(usable.T)]
    return Linear(torch.cat([fit.weight for fit in fits]), torch.cat([fit.bias for fit in fits]))


def _solve(activations: Tensor, targets: Tensor) -> Linear:
    """The shortest solution. The rank is judged on standardised columns, so a rarely active unit still counts."""
    centred = activations.to(torch.float64, copy=True)
    mean, level = centred.mean(dim=0), torch.where((targets == targets[0]).all(dim=0), targets[0], targets.mean(dim=0))
    centred -= mean
    scale = torch.where(activations.amax(dim=0) > activations.amin(dim=0), centred.norm(dim=0), torch.inf)
    centred /= scale
    values, vectors = torch.linalg.eigh(centred.T @ centred)
    kept = values > 1e-11 * values[-1]
    weight = vectors[:, kept] / values[kept] @ (vectors[:, kept].T @ (centred.T @ (targets - level))) / scale[:, None]
    unseen = torch.linalg.qr(vectors[:, ~kept] / scale.nan_to_num(posinf=1)[:, None]).Q
    weight -= unseen @ (unseen.T @ weight)
    return Linear(weight.T, level - mean @ weight)


def explained(fit: Linear, activations: Tensor, logits: Tensor) -> Tensor:
    """Each concept's R² (K,) on held-out rows; 1 where the scores do not vary."""
    residual = (logits - fit(precise(activations))).square().nansum(dim=0)
    total = (logits - logits.nanmean(dim=0)).square().nansum(dim=0)
    return torch.where(total > 0, 1 - residual / total, 1)
