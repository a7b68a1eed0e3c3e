"""How far auxiliary activations lie from the task's. Neither estimate reads a task label."""

import torch
from torch import Tensor

from ..fitting.linear import Linear, moments
from ..fitting.probes import fit_probes

MEMBERS = 8
MARGIN_FACTOR, MARGIN = 1.5, 0.02


def discriminator(aux: Tensor, task: Tensor, held_aux: Tensor, held_task: Tensor) -> Tensor:
    """2(1 − 2ε), at least 0, for the balanced error ε of a linear discriminator on the held-out rows.

    Each column is standardised first, or the penalty would let one wide column hide a shift in the others.
    """
    fitted = torch.cat([aux, task])
    mean, deviation = moments(fitted)
    is_task = torch.cat([aux.new_zeros(len(aux), 1), aux.new_ones(len(task), 1)])
    row_weights = is_task / len(task) + (1 - is_task) / len(aux)
    probe = fit_probes(fitted.sub_(mean).div_(deviation), is_task, row_weights).after(mean, deviation)
    error = ((probe(held_aux) > 0).float().mean() + (probe(held_task) <= 0).float().mean()) / 2
    return (2 * (1 - 2 * error)).clamp(min=0)


def fit_committee(aux: Tensor, labels: Tensor, seed: int = 0) -> Linear:
    """`MEMBERS` probes for each concept (concept by concept), each on a bootstrap and half of the dimensions."""
    (rows, width), count = aux.shape, labels.shape[1] * MEMBERS
    generator = torch.Generator().manual_seed(seed)  # drawn on the CPU, so that every device gets the same committee
    draws = torch.randint(rows, (rows, count), generator=generator)
    times = torch.zeros(rows, count).scatter_add_(0, draws, torch.ones(rows, count))
    halves = torch.rand(count, width, generator=generator).argsort(dim=1) < (width + 1) // 2
    return fit_probes(aux, labels.repeat_interleave(MEMBERS, dim=1), times.to(aux), halves.to(aux))


def votes(committee: Linear, activations: Tensor, concepts: int) -> Tensor:
    """(K, members, n) of ±1."""
    return torch.where(committee(activations) > 0, 1.0, -1.0).T.reshape(concepts, -1, len(activations))


def disagreement(cast: Tensor, weights: Tensor | None = None) -> Tensor:
    """(K, members, members): how often each pair disagrees, over rows weighted by `weights` (n, K)."""
    shares = torch.ones_like(cast[:, :1]) if weights is None else weights.T[:, None].to(cast)
    return (1 - (cast * shares) @ cast.mT / shares.sum(dim=2, keepdim=True)) / 2


def committee_gaps(on_aux: Tensor, aux_weights: Tensor, on_task: Tensor) -> Tensor:
    """Each concept's HΔH (K,): twice the largest gap, over pairs, between task and auxiliary disagreement."""
    return 2 * (disagreement(on_task) - disagreement(on_aux, aux_weights)).abs().amax(dim=(1, 2))


def committee_divergence(
    aux: Tensor, labels: Tensor, held_aux: Tensor, held_known: Tensor, task: Tensor, seed: int = 0
) -> Tensor:
    """Each concept's `d_committee` (K,); NaN for one with no held-out row, or with one value among `labels`."""
    committee, concept_count = fit_committee(aux, labels, seed), labels.shape[1]
    on_aux, on_task = votes(committee, held_aux, concept_count), votes(committee, task, concept_count)
    varies = (labels == 0).any(dim=0) & (labels == 1).any(dim=0)
    return committee_gaps(on_aux, held_known, on_task).masked_fill(~varies, torch.nan)


def error_bound(aux_accuracy: Tensor, divergence: Tensor, estimated_error: Tensor) -> Tensor:
    """The predicted ceiling on the task error: the auxiliary error plus half the divergence.

    A committee cannot see an error that all its members share. So the bound also keeps a margin above the error that
    the model's own scores suggest.
    """
    return torch.maximum(1 - aux_accuracy + divergence / 2, MARGIN_FACTOR * estimated_error + MARGIN).clamp(max=1)
