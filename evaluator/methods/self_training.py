"""Self-training: probes from another domain label the task's images, and learn from those labels."""

import torch
from torch import Tensor

from ..fitting.additive import covariance, inverse_covariance, matrix_power
from ..fitting.linear import moments
from ..fitting.probes import fit_probes
from ..metrics.decoding import Groups, decode
from ..submissions.projection import Projection
from .baselines import complete_rows

SHARPNESS = 3.0
"""Turns scores that vary as labels of 0 and 1 do into logits. It is low, so that a wrong guess can still change."""
MIN_SHIFT = 0.05
"""The squared distance between the domains' means, as a share of the task's variance, below which they count as one."""


def self_trained(
    activations: Tensor, labels: Tensor, groups: Groups, unlabelled: Tensor, rounds: int = 60, ridge: float = 0.2
) -> Projection:
    """Guess the labels of the task's images, refine the guesses `rounds` times, and fit probes on both domains.

    It assumes that concepts, and pairs of them, are about as frequent in the task as in the labelled rows. If both
    domains look alike, guesses could only spoil the labels, and this is `pcbm`.

    `ridge` is the share of the task activations' mean variance that each round's regression adds in every direction.
    """
    aligned = _Alignment(labels[complete_rows(labels, "self-trained")], groups)
    probes = fit_probes(activations, labels)
    centred = unlabelled - unlabelled.mean(dim=0)
    shift = (unlabelled.mean(dim=0) - activations.mean(dim=0)).square().sum()
    if shift < MIN_SHIFT * centred.square().sum(dim=1).mean():
        return Projection(probes)

    inverse = inverse_covariance(centred, ridge)
    scores = aligned(probes(unlabelled))
    for _ in range(rounds):
        weight = inverse @ (centred.T @ _chances(scores, groups) / len(centred))
        scores = aligned(centred @ weight)
    guesses = decode(scores, torch.ones_like(scores[0], dtype=torch.bool), groups, thresholds=0.5)
    return Projection(fit_probes(torch.cat([activations, unlabelled]), torch.cat([labels, guesses])))


class _Alignment:
    """Gives scores (m, K) the means and the covariance of `labels` (n, K), and turns them as little as it can."""

    def __init__(self, labels: Tensor, groups: Groups) -> None:
        self.groups, self.frequencies = groups, labels.mean(dim=0)
        self.colouring = matrix_power(covariance(labels), 0.5)

    def __call__(self, scores: Tensor) -> Tensor:
        scores = scores.clone()
        for group in self.groups:  # what a group's scores share says nothing about which of them wins
            scores[:, group] -= scores[:, group].mean(dim=1, keepdim=True)
        mean, deviation = moments(scores)
        standard = (scores - mean) / deviation
        mixing = matrix_power(covariance(standard), -0.5, ridge=1e-3) @ self.colouring
        return standard @ mixing.to(scores.dtype).to(scores.device) + self.frequencies


def _chances(scores: Tensor, groups: Groups) -> Tensor:
    """Soft labels (m, K) from aligned `scores`. A free concept is treated as a group of itself and its absence."""
    chances = (SHARPNESS * (2 * scores - 1)).sigmoid()
    for group in groups:
        chances[:, group] = (SHARPNESS * scores[:, group]).softmax(dim=1)
    return chances
