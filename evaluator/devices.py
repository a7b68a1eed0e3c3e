"""Where the numbers are worked out, and in which precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from elements_gen import ElementsError, suggestion

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def choose_device(name: str | torch.device = "auto") -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    name = str(name).lower()
    if name == "auto":
        return torch.device(next(kind for kind, there in available.items() if there))
    kind, _, index = name.partition(":")
    if kind not in available or (index and not index.isdecimal()):
        raise ElementsError(f"{name} is not a device. {suggestion(name, ['auto', *available])}")
    if not available[kind] or (kind == "cuda" and int(index or 0) >= torch.cuda.device_count()):
        raise ElementsError(f"torch sees no {name} device on this machine. Use --device auto or cpu.")
    return torch.device(name)


@contextmanager
def computing_in(precision: str, device: torch.device) -> Iterator[None]:
    """Run a network without gradients. fp32 means fp32: cuDNN would otherwise use TF32."""
    switches = (torch.backends.cudnn.conv, torch.backends.cuda.matmul)  # type: ignore[attr-defined]
    before = [switch.fp32_precision for switch in switches]
    for switch in switches:
        switch.fp32_precision = "ieee"
    try:
        reduced = precision != "fp32"
        with torch.no_grad(), torch.autocast(device.type, PRECISIONS[precision] if reduced else None, reduced):
            yield
    finally:
        for switch, setting in zip(switches, before, strict=True):
            switch.fp32_precision = setting
