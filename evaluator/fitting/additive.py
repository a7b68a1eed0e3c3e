"""The additive model of activations: each concept that is present moves them by a vector of its own."""

import torch
from torch import Tensor

from .linear import Linear, precise


def covariance(values: Tensor) -> Tensor:
    """Measure how columns vary together.

    Args:
        values: (n, d).

    Returns:
        Their covariance (d, d), in float64 and on the CPU, where every device gets the same factorisations.
    """
    centred = values - values.mean(dim=0)
    return (centred.T @ centred).cpu().double() / len(values)


def matrix_power(matrix: Tensor, power: float, ridge: float = 0.0) -> Tensor:
    """Raise a covariance to a power, such as -1/2 to whiten.

    Args:
        matrix: (d, d), symmetric and with no negative eigenvalue.
        power: The exponent.
        ridge: The share of the mean eigenvalue that is first added to each.

    Returns:
        The power (d, d).
    """
    values, vectors = torch.linalg.eigh(matrix)
    values = (values + ridge * values.mean()).clamp(min=1e-20)
    return (vectors * values**power) @ vectors.T


def fit_additive(activations: Tensor, labels: Tensor) -> Linear:
    """Regress activations on labels by least squares. Concepts that always come together share their move equally.

    Args:
        activations: (n, d).
        labels: (n, K), all known.

    Returns:
        The map from a row of labels to the activations that it should have.
    """
    frequencies, mean = labels.mean(dim=0), activations.mean(dim=0)
    centred = precise(labels) - precise(labels).mean(dim=0)
    inverse = torch.linalg.pinv(covariance(centred), rtol=1e-8, hermitian=True).to(activations.dtype)
    moves = (activations - mean).T @ (labels - frequencies) / len(labels) @ inverse.to(activations.device)
    return Linear(moves, mean - moves @ frequencies)


def discriminant(means: Tensor, noise: Tensor, ridge: float) -> Linear:
    """Tell apart Gaussians that are equally likely and share a covariance.

    Args:
        means: Their centres (C, d).
        noise: Examples (n, d) of the scatter about a centre.
        ridge: The share of the noise's mean variance that is added in every direction.

    Returns:
        The map from a point to C logits.
    """
    centre = means.mean(dim=0)
    precision = matrix_power(covariance(noise), -1, ridge).to(means.dtype).to(means.device)
    weight = (means - centre) @ precision
    return Linear(weight, -(weight * (means + centre)).sum(dim=1) / 2)
