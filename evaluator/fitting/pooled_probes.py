"""Logistic probes that score each place of a feature map, and pool the scores by log-mean-exp."""

import math

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from .additive import covariance, matrix_power
from .lbfgs import minimise, with_gradient
from .linear import Linear

ROUNDS = 100
_BATCH = 32
"""Probes that are fitted together. Each holds a score for every place of every image."""


def log_mean_exp(scores: Tensor) -> Tensor:
    """A soft maximum over the last axis, which lies between the mean and the maximum."""
    return scores.logsumexp(dim=-1) - math.log(scores.shape[-1])


def fit_pooled_probes(feature_maps: Tensor, labels: Tensor, penalty: float, ground_weight: float) -> Linear:
    """Minimise the mean logistic loss + penalty / 2 · (‖w‖² + ground_weight · the variance of w · ground).

    An image's ground is the median of each channel of its `feature_maps` (n, d, h, w) over the places. Features are
    centred and divided by their root-mean-square deviation. `labels` (n, K) are NaN where unknown. The result maps one
    place's raw features to K scores, whose `log_mean_exp` over places is a logit.
    """
    width = feature_maps.shape[1]
    places = feature_maps.flatten(2).mT.to(torch.float32, copy=True, memory_format=torch.contiguous_format)
    mean = places.mean(dim=(0, 1))
    places -= mean
    scale = (places.norm(dim=2).square().mean() / width).sqrt().clamp(min=1e-20)
    places /= scale
    grounds = places.median(dim=1).values
    # In these coordinates the whole penalty is a plain L2, and the solver needs few rounds.
    whitening = matrix_power(torch.eye(width) + ground_weight * covariance(grounds), -0.5).float().to(places.device)
    parameters = torch.cat([_fit_batch(places, whitening, batch, penalty) for batch in labels.T.split(_BATCH)])
    return Linear(parameters[:, :-1] @ whitening, parameters[:, -1]).after(mean, scale)


def _fit_batch(places: Tensor, whitening: Tensor, labels: Tensor, penalty: float) -> Tensor:
    """The parameters (B, d + 1), offset last, of the probes with `labels` (B, n) on `places` (n, h · w, d)."""
    known, targets = ~labels.isnan(), labels.nan_to_num(0).float()
    weights = known / known.sum(dim=1, keepdim=True).clamp(min=1)

    def losses(parameters: Tensor) -> Tensor:
        directions, offsets = parameters[:, :-1], parameters[:, -1:]
        scores = directions @ whitening @ places.flatten(end_dim=1).T
        logits = log_mean_exp(scores.unflatten(1, places.shape[:2])) + offsets
        row_losses = binary_cross_entropy_with_logits(logits, targets, weights, reduction="none")
        return row_losses.sum(dim=1) + penalty / 2 * directions.square().sum(dim=1)

    start = places.new_zeros(len(labels), places.shape[2] + 1)
    start[:, -1] = (weights * targets).sum(dim=1).logit(eps=1e-6)
    return minimise(with_gradient(losses), start, 1e-3, ROUNDS)
