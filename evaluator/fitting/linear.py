"""A linear map, and the standardising that fits start from."""

from typing import NamedTuple

import torch
from torch import Tensor


class Linear(NamedTuple):
    weight: Tensor
    """(outputs, inputs)."""
    bias: Tensor

    def __call__(self, values: Tensor) -> Tensor:
        # The device first and then the type: from MPS to float64 in one step writes nothing.
        weight, bias = (part.to(values.device).to(values.dtype) for part in self)
        return torch.addmm(bias, values, weight.T)

    def after(self, mean: Tensor, scale: Tensor) -> "Linear":
        """The map on raw values, if this one takes `(values - mean) / scale`."""
        weight = self.weight / scale
        return Linear(weight, self.bias - weight @ mean)

    def standardised(self, mean: Tensor, scale: Tensor) -> "Linear":
        """The map whose outputs are `(outputs - mean) / scale`."""
        return Linear(self.weight / scale[:, None], (self.bias - mean) / scale)


def product(rows: Tensor, others: Tensor) -> Tensor:
    """`rows @ others.T`. For thin float32 matrices on a CPU, oneDNN is over twice as fast as torch's BLAS."""
    if rows.is_cpu and rows.dtype == torch.float32 and torch.backends.mkldnn.is_available():
        return torch.ops.mkldnn._linear_pointwise(rows, others, None, "none", [], "")
    return rows @ others.T


def precise(values: Tensor) -> Tensor:
    """In float64, which Apple's GPUs lack."""
    return (values.cpu() if values.is_mps else values).double()


def moments(values: Tensor) -> tuple[Tensor, Tensor]:
    """Each column's mean and deviation. A constant column has deviation 1, so it standardises to 0."""
    constant = values.amax(dim=0) == values.amin(dim=0)
    mean = torch.where(constant, values[0], values.mean(dim=0))
    return mean, torch.where(constant, 1, (values - mean).square().mean(dim=0).sqrt().clamp(min=1e-30))
