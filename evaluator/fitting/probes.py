"""Logistic probes, many concepts in one batch."""

from typing import NamedTuple

import torch
from torch import Tensor

from .lbfgs import Objective, minimise
from .linear import Linear, product

PENALTY = 0.01
TOLERANCE = 1e-4
_CERTAIN = 20.0
"""The logit of a probe whose labels all agree."""
_CPU_BATCH = 128
"""Probes that a CPU fits together. The logits and the solver's history of many more would outgrow its caches."""
_GPU_BATCH = 4096


class _Damping(NamedTuple):
    """The few directions along which activations vary most, which would otherwise set the number of rounds."""

    basis: Tensor
    """(d, rank), orthonormal."""
    shares: Tensor
    """(rank,): how much of a gradient to take away along each."""

    def __call__(self, gradient: Tensor) -> Tensor:
        return gradient - (gradient @ self.basis * self.shares) @ self.basis.T


def _find_damping(inputs: Tensor, penalty: float) -> _Damping:
    """One step of subspace iteration on about 1,024 rows. What MPS cannot factorise goes to the CPU."""
    device = inputs.device
    sample = inputs[:: max(1, len(inputs) // 1024)]
    rank = min(64, *sample.shape)
    first_guess = sample[torch.linspace(0, len(sample) - 1, rank, device=device).long()].T
    iterated = sample.T @ (sample @ first_guess)
    basis = torch.linalg.qr(iterated.cpu() if iterated.is_mps else iterated).Q.to(device)
    reduced = sample @ basis
    covariance = reduced.T @ reduced / len(sample)
    variances, rotation = torch.linalg.eigh(covariance.cpu())
    curvatures = 0.02 * variances.to(device).clamp(min=0) + penalty
    return _Damping(basis @ rotation.to(device), 1 - curvatures[0] / curvatures)


def _objective(
    inputs: Tensor, transposed: Tensor, targets: Tensor, weights: Tensor, dimensions: Tensor, penalty: float
) -> Objective:
    """Of parameters (B, d + 1), offset last. `transposed` is `inputs` (n, d) as a contiguous (d, n)."""

    # By hand, the gradient can work in place: with autograd, 10 probes take 1.2 times as long, and 80 take 1.5.
    def objective(parameters: Tensor) -> tuple[Tensor, Tensor]:
        directions, offsets = parameters[:, :-1], parameters[:, -1:]
        logits = product(directions, inputs).add_(offsets)
        row_losses = _softplus(logits).addcmul_(targets, logits, value=-1)
        losses = row_losses.mul_(weights).sum(dim=1) + penalty / 2 * directions.square().sum(dim=1)
        residuals = logits.sigmoid_().sub_(targets).mul_(weights)
        by_direction = product(residuals, transposed).add_(directions, alpha=penalty).mul_(dimensions)
        by_offset = residuals.sum(dim=1, keepdim=True)
        return losses, torch.cat([by_direction, by_offset], dim=1)

    return objective


def _softplus(logits: Tensor) -> Tensor:
    """torch's own takes longer on a CPU than both matrix products of a round."""
    return logits.relu().sub_(logits.abs().sigmoid_().log_())


def _fit_batch(
    inputs: Tensor,
    transposed: Tensor,
    damping: _Damping,
    labels: Tensor,
    row_weights: Tensor,
    dimensions: Tensor,
    penalty: float,
) -> Tensor:
    """The parameters (B, d + 1) of the probes with `labels` (B, n), `row_weights` (B, n) and `dimensions` (B, d)."""
    targets = labels.nan_to_num(0).to(inputs.dtype).contiguous()
    weights = torch.where(labels.isnan(), 0, row_weights).to(inputs.dtype).contiguous()
    has_positive = (weights * targets).sum(dim=1) > 0
    has_negative = (weights * (1 - targets)).sum(dim=1) > 0
    has_both = has_positive & has_negative
    weights *= torch.where(has_both, 1 / weights.sum(dim=1).clamp(min=1e-20), 0)[:, None]

    def precondition(gradient: Tensor) -> Tensor:
        return torch.cat([damping(gradient[:, :-1]) * dimensions, gradient[:, -1:]], dim=1)

    objective = _objective(inputs, transposed, targets, weights, dimensions, penalty)
    start = inputs.new_zeros(len(targets), inputs.shape[1] + 1)
    parameters = minimise(objective, start, TOLERANCE, precondition=precondition)
    constant_logits = torch.where(has_positive, _CERTAIN, -_CERTAIN)
    parameters[:, -1] = torch.where(has_both, parameters[:, -1], constant_logits)
    return parameters


def fit_probes(
    activations: Tensor,
    labels: Tensor,
    row_weights: Tensor | None = None,
    dimensions: Tensor | None = None,
    penalty: float = PENALTY,
) -> Linear:
    """Fit a logistic probe to each column of `labels` (n, B), which are NaN where unknown.

    Each minimises the mean logistic loss + penalty / 2 · ‖w‖², on `activations` (n, d) that are centred and divided by
    their root-mean-square deviation. The result takes raw ones. A column with one value gives a probe that always
    answers it.

    `row_weights` (n, B) weigh the rows in each probe's mean. `dimensions` (B, d) are 1 where a probe may use a
    dimension, and 0 elsewhere.
    """
    mean = activations.mean(dim=0)
    inputs = (activations - mean).contiguous()
    scale = (inputs.norm(dim=1).square().mean() / inputs.shape[1]).sqrt().clamp(min=1e-20)
    inputs /= scale
    transposed = inputs.T.contiguous()
    damping = _find_damping(inputs, penalty)
    if row_weights is None:
        row_weights = inputs.new_ones(1, 1)
    if dimensions is None:
        dimensions = inputs.new_ones(1, 1)
    row_weights = row_weights.expand(labels.shape)
    dimensions = dimensions.expand(labels.shape[1], inputs.shape[1])

    batch_size = _CPU_BATCH if inputs.is_cpu else _GPU_BATCH
    parameters = inputs.new_empty(labels.shape[1], inputs.shape[1] + 1)
    for first in range(0, len(parameters), batch_size):
        batch = slice(first, first + batch_size)
        parameters[batch] = _fit_batch(
            inputs, transposed, damping, labels.T[batch], row_weights.T[batch], dimensions[batch], penalty
        )
    return Linear(parameters[:, :-1], parameters[:, -1]).after(mean, scale)
