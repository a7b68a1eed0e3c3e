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
        """Fold a standardising of the inputs into the map.

        Args:
            mean: (inputs,).
            scale: (inputs,), or one number.

        Returns:
            The map on raw values, if this one takes `(values - mean) / scale`.
        """
        weight = self.weight / scale
        return Linear(weight, self.bias - weight @ mean)

    def standardised(self, mean: Tensor, scale: Tensor) -> "Linear":
        """Fold a standardising of the outputs into the map.

        Args:
            mean: (outputs,).
            scale: (outputs,).

        Returns:
            The map whose outputs are `(outputs - mean) / scale`.
        """
        return Linear(self.weight / scale[:, None], (self.bias - mean) / scale)


def product(left: Tensor, right: Tensor) -> Tensor:
    """Multiply float32 matrices on a CPU with oneDNN, which can be twice as fast as torch's BLAS, and others as usual.

    Args:
        left: (m, d). It is copied, so it should be the smaller of the two.
        right: (n, d). It is copied unless it is contiguous.

    Returns:
        `left @ right.T` (m, n).
    """
    if left.is_cpu and left.dtype == torch.float32 and torch.backends.mkldnn.is_available():
        return torch.nn.functional.linear(left.to_mkldnn(), right).to_dense()
    return left @ right.T


def precise(values: Tensor) -> Tensor:
    """Convert to float64.

    Args:
        values: On any device.

    Returns:
        The values on the same device, or on the CPU if that is an Apple GPU, which lacks float64.
    """
    if values.is_mps:
        values = values.cpu()
    return values.double()


def moments(values: Tensor) -> tuple[Tensor, Tensor]:
    """Measure what standardising needs.

    Args:
        values: (n, d).

    Returns:
        Each column's mean (d,) and deviation (d,). A constant column has deviation 1, so it standardises to 0.
    """
    constant = values.amax(dim=0) == values.amin(dim=0)
    mean = torch.where(constant, values[0], values.mean(dim=0))
    deviation = (values - mean).square().mean(dim=0).sqrt()
    return mean, torch.where(constant, 1, deviation.clamp(min=1e-30))


def only_top(scores: Tensor, count: int) -> Tensor:
    """Make a sparse code.

    Args:
        scores: (n, columns).
        count: How many to keep in each row.

    Returns:
        The highest `count` of each row where they are positive, and 0 elsewhere.
    """
    values, columns = scores.topk(min(count, scores.shape[1]), dim=1)
    return torch.zeros_like(scores).scatter(1, columns, values.relu())
