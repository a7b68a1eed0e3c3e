"""Linear support vector machines on few examples, all concepts in one batch."""

import torch
from torch import Tensor

from .linear import Linear, precise


def fit_svms(examples: Tensor, signs: Tensor, cost: float) -> Linear:
    """Minimise ½‖w‖² + cost · Σ hinge, with a free offset, by sequential minimal optimisation of the dual.

    `examples` (B, m, d) are the activations of each concept's examples. Their `signs` (B, m) are 1 for a positive and
    −1 for a negative, and 0 pads a concept that has fewer. The result maps activations to B decision values.
    """
    points, signs = precise(examples), precise(signs)
    gram = points @ points.mT
    lower_bounds = (cost * signs).clamp(max=0)
    upper_bounds = (cost * signs).clamp(min=0)
    duals = torch.zeros_like(signs)  # w = Σ dual · x
    residuals = signs.clone()  # sign − w·x
    concepts = torch.arange(len(signs), device=signs.device)
    for _ in range(100_000):
        highest, rising = residuals.masked_fill(duals >= upper_bounds, -torch.inf).max(dim=1)
        lowest, falling = residuals.masked_fill(duals <= lower_bounds, torch.inf).min(dim=1)
        gap = (highest - lowest).clamp(min=0)
        if gap.max() < 1e-4:
            break
        gram_difference = gram[concepts, rising] - gram[concepts, falling]
        squared_distance = gram_difference[concepts, rising] - gram_difference[concepts, falling]
        room = torch.minimum((upper_bounds - duals)[concepts, rising], (duals - lower_bounds)[concepts, falling])
        step = torch.minimum(gap / squared_distance.clamp(min=1e-12), room)
        duals[concepts, rising] += step
        duals[concepts, falling] -= step
        residuals -= step[:, None] * gram_difference
    weight = (duals[:, None] @ points)[:, 0]
    offset = ((highest + lowest) / 2).nan_to_num(0, posinf=1, neginf=-1)
    return Linear(weight.to(examples), offset.to(examples))
