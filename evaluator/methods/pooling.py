"""A method on feature maps: a concept is present if some place of the image shows it."""

from torch import Tensor, nn

from ..fitting.linear import Linear
from ..fitting.pooled_probes import fit_pooled_probes, log_mean_exp
from ..fitting.probes import PENALTY


class PooledProbes(nn.Module):
    """From feature maps (n, d, h, w) to logits (n, K): `probes` score each place, and a soft maximum pools them."""

    weight: Tensor
    bias: Tensor

    def __init__(self, probes: Linear) -> None:
        super().__init__()
        self.register_buffer("weight", probes.weight)
        self.register_buffer("bias", probes.bias)

    def forward(self, feature_maps: Tensor) -> Tensor:
        return log_mean_exp(self.weight @ feature_maps.flatten(2)) + self.bias


def pooled(feature_maps: Tensor, labels: Tensor, *, penalty: float = PENALTY, ground_weight: float = 10.0) -> nn.Module:
    """Fit a probe for each concept that looks for it at each place of the `feature_maps` (n, d, h, w).

    `penalty` is the strength of the probes' penalty. `ground_weight` is how much more it costs them to respond to the
    ground, which is an image's median place.
    """
    return PooledProbes(fit_pooled_probes(feature_maps, labels, penalty, ground_weight))
