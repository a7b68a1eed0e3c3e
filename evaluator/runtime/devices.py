"""Where the numbers are worked out, and in which precision."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import torch
from torch import Tensor

from elements_gen import ElementsError
from elements_gen.common.errors import suggestion

from .memory import is_out_of_memory
from .torch_settings import plain_float32

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
KINDS = ("cuda", "mps", "cpu")

_OTHER_BUILD = "Install a build of torch that fits it (pytorch.org/get-started), or use --device cpu."


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """The device called `name`, once it has been seen to work. `auto` takes a GPU if there is one that does."""
    name = str(name).lower()
    if name == "auto":
        return _best_device()
    kind, _, index = name.partition(":")
    if kind not in KINDS or (index and not index.isdecimal()):
        raise ElementsError(f"{name} is not a device. {suggestion(name, ['auto', *KINDS])}")
    if kind == "cpu":
        return torch.device("cpu")
    count = torch.cuda.device_count() if kind == "cuda" else int(torch.backends.mps.is_available())
    if count and int(index or 0) >= count:
        raise ElementsError(f"torch sees no {name} device on this machine, only {count} of that kind.")
    if fault := gpu_fault(name):
        raise ElementsError(fault)
    if not _is_available(kind):
        raise ElementsError(f"torch sees no {name} device on this machine. Use --device auto or cpu.")
    return torch.device(name)


def _is_available(kind: str) -> bool:
    return torch.cuda.is_available() if kind == "cuda" else torch.backends.mps.is_available()


def _best_device() -> torch.device:
    for kind in ("cuda", "mps"):
        if fault := gpu_fault(kind):
            say_once(f"{fault} The CPU is used.")
        elif _is_available(kind):
            return torch.device(kind)
    return torch.device("cpu")


@cache
def say_once(message: str) -> None:
    print(message, file=sys.stderr)


@cache
def gpu_fault(name: str) -> str | None:
    """Why torch cannot drive the GPU `name`. None if it can, or if the machine has no such GPU."""
    torch_name = f"torch {torch.__version__}"
    kind = name.partition(":")[0]
    if _is_available(kind):
        try:  # torch lists a GPU even if it holds no kernels for that model
            torch.ones(2, device=name).add(1).cpu()
        except RuntimeError as error:
            if is_out_of_memory(error):
                return f"The {name} device has no free memory. Free some, or use --device cpu."
            return f"{torch_name} cannot drive this machine's GPU ({str(error).splitlines()[0]}). {_OTHER_BUILD}"
    elif kind == "cuda" and (gpu := _nvidia_gpu()):
        needs = (
            f"it needs a driver for CUDA {torch.version.cuda}" if torch.version.cuda else "it was built without CUDA"
        )
        return f"{torch_name} cannot drive this machine's {gpu}: {needs}. {_OTHER_BUILD}"
    return None


def _nvidia_gpu() -> str | None:
    """The first GPU that NVIDIA's driver lists, unless the user has hidden them all."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, timeout=10, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    return listing.strip().partition("\n")[0] or None


def checked_precision(precision: str) -> str:
    if precision not in PRECISIONS:
        raise ElementsError(f"{precision} is not a precision. {suggestion(precision, PRECISIONS)}")
    return precision


@contextmanager
def exact_fp32() -> Iterator[None]:
    """Compute as torch does when fresh, and without TF32, whatever the caller has set.

    That undoes autocast, inference mode, and another default type or device. It also serves as a decorator.
    """
    with plain_float32, ExitStack() as stack:
        for kind in KINDS:
            if torch.is_autocast_enabled(kind):
                stack.enter_context(torch.autocast(kind, enabled=False))
        if torch.is_inference_mode_enabled():
            stack.enter_context(torch.inference_mode(False))
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        yield


@contextmanager
def computing_in(precision: str, device: torch.device) -> Iterator[None]:
    """Run a network, without gradients."""
    with exact_fp32(), torch.no_grad(), ExitStack() as stack:
        if precision != "fp32":
            stack.enter_context(torch.autocast(device.type, PRECISIONS[precision]))
        yield


def on_cpu(*tensors: Tensor) -> list[Tensor]:
    """The `tensors` on the CPU. The host waits for a GPU at each copy, so those of one type and device share one."""
    results = list(tensors)
    for kind in {(tensor.device, tensor.dtype) for tensor in tensors if not tensor.is_cpu}:
        places = [place for place, tensor in enumerate(tensors) if (tensor.device, tensor.dtype) == kind]
        joined = torch.cat([tensors[place].reshape(-1) for place in places]).cpu()
        for place, piece in zip(places, joined.split([tensors[place].numel() for place in places]), strict=True):
            results[place] = piece.view(tensors[place].shape).clone()
    return results
