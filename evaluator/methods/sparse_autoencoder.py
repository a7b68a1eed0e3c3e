"""A top-k sparse autoencoder (Gao et al., 2024), from its mathematics. It reads no label."""

import torch
from torch import Tensor, nn

from ..fitting.linear import Linear, only_top
from ..fitting.training import train
from ..submissions.projection import Projection

BATCH = 256


def sae(activations: Tensor, labels: Tensor, width: int = 128, active: int = 16, steps: int = 1000) -> Projection:
    """Learn a dictionary in which a few columns rebuild each row: minimise ‖a − Dz‖² for z = TopK(Wa + b).

    It has `width` columns, of which at most `active` are not 0 for one image, and trains on `steps` batches of 256
    rows. The decoder's columns have unit length, and the encoder starts as its transpose. `labels` are not read:
    scoring pairs the columns with the concepts afterwards.
    """
    mean = activations.mean(dim=0)
    scale = (activations - mean).square().mean().sqrt().clamp(min=1e-20)
    inputs = (activations - mean) / scale
    encoder, decoder = nn.Linear(len(mean), width), nn.Linear(width, len(mean))
    encoder.weight.data = nn.functional.normalize(decoder.weight.data, dim=0).T.clone()
    model = nn.ModuleList([encoder, decoder]).to(inputs.device)

    def loss_of(rows: Tensor) -> Tensor:
        code = only_top(encoder(inputs[rows]), active)
        rebuilt = nn.functional.linear(code, nn.functional.normalize(decoder.weight, dim=0), decoder.bias)
        return (rebuilt - inputs[rows]).square().mean()

    batches = torch.randint(len(inputs), (steps, BATCH)).to(inputs.device)
    train(model, loss_of, batches, steps, rate=5e-3, weight_decay=0)
    layer = Linear(encoder.weight.detach(), encoder.bias.detach()).after(mean, scale)
    return Projection(layer, scale="unscaled", top_k=active)


sae.match = True  # type: ignore[attr-defined]
