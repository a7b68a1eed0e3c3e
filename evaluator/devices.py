"""Where the numbers are worked out, and in which precision."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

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


def checked_precision(precision: str) -> str:
    if precision not in PRECISIONS:
        raise ElementsError(f"{precision} is not a precision. {suggestion(precision, PRECISIONS)}")
    return precision


@contextmanager
def exact_fp32() -> Iterator[None]:
    """fp32 means fp32. cuDNN uses TF32 unless told not to, and a caller may have lowered the precision of products."""
    backends: Any = torch.backends
    switches = (backends.cudnn.conv, backends.cuda.matmul, backends.mkldnn.conv, backends.mkldnn.matmul)
    before = [switch.fp32_precision for switch in switches]
    for switch in switches:
        switch.fp32_precision = "ieee"
    try:
        yield
    finally:
        for switch, setting in zip(switches, before, strict=True):
            switch.fp32_precision = setting


@contextmanager
def computing_in(precision: str, device: torch.device) -> Iterator[None]:
    """Run a network, without gradients."""
    reduced = precision != "fp32"
    with (
        exact_fp32(),
        torch.no_grad(),
        torch.autocast(device.type, PRECISIONS[precision] if reduced else None, reduced),
    ):
        yield
