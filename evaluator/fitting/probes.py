"""Logistic probes, all concepts in one batch."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import softplus

from .lbfgs import minimise
from .linear import Linear, product

PENALTY = 0.01
TOLERANCE = 1e-4
_CERTAIN = 20.0


def _preconditioner(inputs: Tensor, penalty: float, dimensions: Tensor | None) -> Callable[[Tensor], Tensor]:
    """Damp the few directions along which activations vary most, which otherwise set the number of rounds."""
    sample = inputs[:: max(1, len(inputs) // 1024)]
    rank = min(64, *sample.shape)
    basis = sample[torch.linspace(0, len(sample) - 1, rank, device=inputs.device).long()].T
    basis = torch.linalg.qr((sample.T @ (sample @ basis)).cpu())[0].to(inputs.device)
    reduced = sample @ basis
    variances, turn = (part.to(inputs.device) for part in torch.linalg.eigh((reduced.T @ reduced / len(sample)).cpu()))
    basis, curvature = basis @ turn, 0.02 * variances.clamp(min=0) + penalty
    damping = curvature[0] / curvature - 1

    def precondition(gradient: Tensor) -> Tensor:
        weights = gradient[:, :-1] + (gradient[:, :-1] @ basis * damping) @ basis.T
        return torch.cat([weights if dimensions is None else weights * dimensions, gradient[:, -1:]], dim=1)

    return precondition


def fit_probes(
    activations: Tensor,
    labels: Tensor,
    row_weights: Tensor | None = None,
    dimensions: Tensor | None = None,
    penalty: float = PENALTY,
) -> Linear:
    """One probe for each column of `labels` (n, B), where NaN is unknown, on `activations` (n, d).

    Each minimises the mean logistic loss + penalty / 2 · ‖w‖², on activations that are centred and divided by their
    root-mean-square deviation. `row_weights` (n, B) weight the mean; `dimensions` (B, d) are those a probe may use.
    A column with one value gives a probe that always answers it.
    """
    mean = activations.mean(dim=0)
    inputs = activations - mean
    scale = (inputs.norm(dim=1).square().mean() / inputs.shape[1]).sqrt().clamp(min=1e-20)
    inputs /= scale
    targets = labels.T.nan_to_num(0).to(inputs.dtype).contiguous()
    weights = (~labels.isnan() * (1.0 if row_weights is None else row_weights)).T.to(inputs.dtype).contiguous()
    positive, negative = (weights * targets).sum(dim=1) > 0, (weights * (1 - targets)).sum(dim=1) > 0
    weights *= ((positive & negative) / weights.sum(dim=1).clamp(min=1e-20))[:, None]

    def objective(parameters: Tensor) -> tuple[Tensor, Tensor]:
        direction, offset = parameters[:, :-1], parameters[:, -1:]
        logits = product(inputs, direction.contiguous()).T.contiguous().add_(offset)
        loss = (weights * (softplus(logits) - targets * logits)).sum(dim=1) + penalty / 2 * direction.square().sum(
            dim=1
        )
        residual = logits.sigmoid_().sub_(targets).mul_(weights)
        slope = product(residual, inputs.T).add_(direction, alpha=penalty)
        slope = slope if dimensions is None else slope * dimensions
        return loss, torch.cat([slope, residual.sum(dim=1, keepdim=True)], dim=1)

    start = inputs.new_zeros(len(targets), inputs.shape[1] + 1)
    solved = minimise(objective, start, TOLERANCE, precondition=_preconditioner(inputs, penalty, dimensions))
    offset = torch.where(positive & negative, solved[:, -1], torch.where(positive, _CERTAIN, -_CERTAIN))
    return Linear(solved[:, :-1], offset).after(mean, scale)
