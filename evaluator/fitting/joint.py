"""A concept layer and a head that are trained together."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, linear

from .heads import fit_head
from .lbfgs import minimise, with_gradient
from .linear import Linear
from .probes import PENALTY, fit_probes

CBM_HEAD_PENALTY = 1e-3
ROUNDS = 300


def fit_joint(
    activations: Tensor, labels: Tensor, classes: Tensor, class_count: int, concept_weight: float
) -> tuple[Linear, Linear]:
    """Minimise CE(y) + concept_weight · BCE(c) + L2 penalties, starting from the sequential model.

    BCE is the sum over concepts, as in Koh et al. The layer's penalty is that of the probes, so that a large weight
    gives them back. `labels` (n, K) are NaN where unknown, and `classes` (n,) are -1. The result is the map from raw
    `activations` (n, d) to K logits, and that from those to C logits.
    """
    mean = activations.mean(dim=0)
    scale = (activations - mean).square().mean().sqrt().clamp(min=1e-20)
    inputs, has_class = (activations - mean) / scale, classes >= 0
    cell_weights = ~labels.isnan() / (~labels.isnan()).sum(dim=0).clamp(min=1)
    targets = labels.nan_to_num(0)

    first_layer = fit_probes(inputs, labels)
    first_head = fit_head(first_layer(inputs)[has_class], classes[has_class], class_count, CBM_HEAD_PENALTY)
    parts = [*first_layer, *first_head]

    def unpacked(parameters: Tensor) -> list[Tensor]:
        pieces = parameters[0].split([part.numel() for part in parts])
        return [piece.view(part.shape) for piece, part in zip(pieces, parts, strict=True)]

    def losses(parameters: Tensor) -> Tensor:
        weight, bias, head_weight, head_bias = unpacked(parameters)
        logits = linear(inputs, weight, bias)
        concept_loss = binary_cross_entropy_with_logits(logits, targets, cell_weights, reduction="sum")
        concept_loss = concept_loss + PENALTY / 2 * weight.square().sum()
        class_loss = cross_entropy(linear(logits, head_weight, head_bias), classes, ignore_index=-1)
        class_loss = class_loss + CBM_HEAD_PENALTY / 2 * head_weight.square().sum()
        return ((class_loss + concept_weight * concept_loss) / (1 + concept_weight))[None]

    start = torch.cat([part.flatten() for part in parts])[None]
    weight, bias, head_weight, head_bias = unpacked(minimise(with_gradient(losses), start, 1e-4, ROUNDS))
    return Linear(weight, bias).after(mean, scale), Linear(head_weight, head_bias)
