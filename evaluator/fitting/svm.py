"""Linear support vector machines on few examples, all concepts in one batch."""

import torch
from torch import Tensor

from .linear import Linear, precise


def fit_svms(examples: Tensor, signs: Tensor, cost: float) -> Linear:
    """Minimise ½‖w‖² + cost · Σ hinge, with a free offset, for `examples` (B, m, d) and `signs` (B, m) of ±1.

    A sign of 0 pads a concept that has fewer examples. The dual is solved by sequential minimal optimisation.
    """
    points, signs = precise(examples), precise(signs)
    gram = points @ points.mT
    low, high = (cost * signs).clamp(max=0), (cost * signs).clamp(min=0)
    duals, residual = torch.zeros_like(signs), signs.clone()  # w = Σ dual · x, and residual = sign − w·x
    batch = torch.arange(len(signs), device=signs.device)
    for _ in range(100_000):
        top, up = residual.masked_fill(duals >= high, -torch.inf).max(dim=1)
        bottom, down = residual.masked_fill(duals <= low, torch.inf).min(dim=1)
        gap = (top - bottom).clamp(min=0)
        if gap.max() < 1e-4:
            break
        across = gram[batch, up] - gram[batch, down]
        room = torch.minimum((high - duals)[batch, up], (duals - low)[batch, down])
        step = torch.minimum(gap / (across[batch, up] - across[batch, down]).clamp(min=1e-12), room)
        duals[batch, up] += step
        duals[batch, down] -= step
        residual -= step[:, None] * across
    offset = ((top + bottom) / 2).nan_to_num(0, posinf=1, neginf=-1)
    return Linear((duals[:, None] @ points)[:, 0].to(examples), offset.to(examples))
