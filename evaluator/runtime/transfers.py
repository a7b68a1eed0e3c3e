"""Taking tensors off a GPU. The host waits for the device at each copy, so several tensors share one."""

import torch
from torch import Tensor


def on_cpu(*tensors: Tensor) -> list[Tensor]:
    """The `tensors` on the CPU, with their shapes and types. Those of one type and device leave it in one copy."""
    results = list(tensors)
    for kind in {(tensor.device, tensor.dtype) for tensor in tensors if not tensor.is_cpu}:
        places = [place for place, tensor in enumerate(tensors) if (tensor.device, tensor.dtype) == kind]
        joined = torch.cat([tensors[place].reshape(-1) for place in places]).cpu()
        for place, piece in zip(places, joined.split([tensors[place].numel() for place in places]), strict=True):
            results[place] = piece.view(tensors[place].shape).clone()
    return results
