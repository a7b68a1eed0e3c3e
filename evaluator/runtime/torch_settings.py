"""torch's process-wide settings, which a caller may have changed and which all threads share."""

import random
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

_backends: Any = torch.backends
_PARENT_SWITCHES = (_backends, _backends.cudnn)
_CUDNN_SWITCHES = (_backends.cudnn.conv, _backends.cudnn.rnn)
_OTHER_SWITCHES = (_backends.cuda.matmul, _backends.mkldnn.conv, _backends.mkldnn.matmul, _backends.mkldnn.rnn)

_random_state = threading.RLock()


@contextmanager
def _without_tf32() -> Iterator[None]:
    """torch has an older and a newer set of switches, and reading the older raises unless the two agree."""
    newer = []
    # A switch that is "none" reads as its parent does, so the parents are cleared before the rest are read.
    for switch in (*_PARENT_SWITCHES, *_CUDNN_SWITCHES, *_OTHER_SWITCHES):
        newer.append((switch, switch.fp32_precision))
        switch.fp32_precision = "none"
    try:
        cudnn_allowed_tf32 = _backends.cudnn.allow_tf32
    except RuntimeError:  # it disagrees with the cleared switches
        cudnn_allowed_tf32 = True
    matmul_precision = torch.get_float32_matmul_precision()

    _backends.cudnn.allow_tf32 = False
    torch.set_float32_matmul_precision("highest")
    try:
        yield
    finally:
        _backends.cudnn.allow_tf32 = cudnn_allowed_tf32
        torch.set_float32_matmul_precision(matmul_precision)
        for switch, setting in newer:
            switch.fp32_precision = setting


@contextmanager
def default_dtype(dtype: torch.dtype) -> Iterator[None]:
    before = torch.get_default_dtype()
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(before)


class _PlainFloat32:
    """The first thread to need these settings makes them, and the last to finish takes them back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._undo = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if self._holders == 0:
                self._undo.enter_context(_without_tf32())
                self._undo.enter_context(default_dtype(torch.float32))
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if self._holders == 0:
                self._undo.close()


plain_float32 = _PlainFloat32()
"""Within it, new tensors are float32, and no product or convolution rounds to TF32 or bfloat16."""


@contextmanager
def _seeded_outside_torch(seed: int) -> Iterator[None]:
    pythons, numpys = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed % 2**32)
    try:
        yield
    finally:
        random.setstate(pythons)
        np.random.set_state(numpys)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the global generators of Python, NumPy and torch, for one thread at a time, and put them back."""
    on_gpu = device.type != "cpu"
    with (
        _random_state,
        _seeded_outside_torch(seed),
        torch.random.fork_rng([device] if on_gpu else [], device_type=device.type if on_gpu else "cuda"),
    ):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        elif device.type == "mps":
            torch.mps.manual_seed(seed)
        yield


@contextmanager
def uncompiled() -> Iterator[None]:
    """Compiled code skips hooks that were added after it was compiled, and compiles again for each new shape."""
    with ExitStack() as stack:
        if "torch._dynamo" in sys.modules:  # otherwise nothing is compiled, and importing it takes seconds
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        yield
