"""A linear map, and the standardising that fits start from."""

from typing import NamedTuple

import torch
from torch import Tensor


class Linear(NamedTuple):
    """The map from values (n, inputs) to `values @ weight.T + bias`."""

    weight: Tensor
    """(outputs, inputs)."""
    bias: Tensor
    """(outputs,)."""

    def __call__(self, values: Tensor) -> Tensor:
        # The device first and then the type: from MPS to float64 in one step writes nothing.
        weight = self.weight.to(values.device).to(values.dtype)
        bias = self.bias.to(values.device).to(values.dtype)
        return torch.addmm(bias, values, weight.T)

    def after(self, mean: Tensor, scale: Tensor) -> "Linear":
        """The map on raw values, if this one takes `(values - mean) / scale`.

        `mean` is (inputs,), and `scale` is the same or one number.
        """
        weight = self.weight / scale
        return Linear(weight, self.bias - weight @ mean)

    def standardised(self, mean: Tensor, scale: Tensor) -> "Linear":
        """The map that gives `(outputs - mean) / scale`, for a `mean` and a `scale` of shape (outputs,)."""
        return Linear(self.weight / scale[:, None], (self.bias - mean) / scale)


def product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right.T`. In float32 on a CPU it uses oneDNN, which can be twice as fast as torch's BLAS.

    `left` is then copied, so it should be the smaller of the two. `right` is copied unless it is contiguous.
    """
    if left.is_cpu and left.dtype == torch.float32 and torch.backends.mkldnn.is_available():
        return torch.nn.functional.linear(left.to_mkldnn(), right).to_dense()
    return left @ right.T


def precise(values: Tensor) -> Tensor:
    """In float64, on the same device. An Apple GPU lacks that type, so its values go to the CPU."""
    if values.is_mps:
        values = values.cpu()
    return values.double()


def moments(values: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the deviation (d,) by which to standardise `values` (n, d). A constant column has deviation 1."""
    constant = values.amax(dim=0) == values.amin(dim=0)
    mean = torch.where(constant, values[0], values.mean(dim=0))
    deviation = (values - mean).square().mean(dim=0).sqrt()
    return mean, torch.where(constant, 1, deviation.clamp(min=1e-30))


def only_top(scores: Tensor, count: int) -> Tensor:
    """A sparse code: the highest `count` of each row of `scores` where they are positive, and 0 elsewhere."""
    values, columns = scores.topk(min(count, scores.shape[1]), dim=1)
    return torch.zeros_like(scores).scatter(1, columns, values.relu())
