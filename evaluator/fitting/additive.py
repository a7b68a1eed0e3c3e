"""The additive model of activations: each concept that is present moves them by a vector of its own."""

import torch
from torch import Tensor

from .linear import Linear, precise


def covariance(values: Tensor) -> Tensor:
    """The covariance (d, d) of `values` (n, d), in float64 and on the CPU, so that every device factorises it alike."""
    centred = values - values.mean(dim=0)
    return (centred.T @ centred).cpu().double() / len(values)


def matrix_power(matrix: Tensor, power: float, ridge: float = 0.0) -> Tensor:
    """Raise a covariance (d, d) to a power, such as -1/2 to whiten.

    `ridge` is the share of the mean eigenvalue that is first added to each.
    """
    values, vectors = torch.linalg.eigh(matrix)
    values = (values + ridge * values.mean()).clamp(min=1e-20)
    return (vectors * values**power) @ vectors.T


def inverse_covariance(values: Tensor, ridge: float) -> Tensor:
    """(d, d), of `values` (n, d), once the share `ridge` of their mean variance is added in every direction."""
    return matrix_power(covariance(values), -1, ridge).to(values.dtype).to(values.device)


def fit_additive(activations: Tensor, labels: Tensor) -> Linear:
    """The least-squares map from `labels` (n, K), all known, to `activations` (n, d).

    Concepts that always come together share their move equally.
    """
    frequencies, mean = labels.mean(dim=0), activations.mean(dim=0)
    centred = precise(labels) - precise(labels).mean(dim=0)
    inverse = torch.linalg.pinv(covariance(centred), rtol=1e-8, hermitian=True).to(activations.dtype)
    moves = (activations - mean).T @ (labels - frequencies) / len(labels) @ inverse.to(activations.device)
    return Linear(moves, mean - moves @ frequencies)


def discriminant(means: Tensor, noise: Tensor, ridge: float) -> Linear:
    """The map to C logits that tells apart equally likely Gaussians with these `means` (C, d).

    They share the covariance of `noise` (n, d), and `ridge` is as for `inverse_covariance`.
    """
    centre = means.mean(dim=0)
    weight = (means - centre) @ inverse_covariance(noise, ridge)
    return Linear(weight, -(weight * (means + centre)).sum(dim=1) / 2)
