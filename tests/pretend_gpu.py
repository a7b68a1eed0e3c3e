"""A pretend CUDA or MPS device. It computes on the CPU, and fails wherever the real one would.

A tensor is on the device if its storage is tagged, so views and in-place results stay there.
"""

import inspect
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path

import pytest
import torch
import torchgen
import yaml
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from evaluator.runtime import devices

CPU = torch.device("cpu")
INDEXING = {"__getitem__", "__setitem__"}
TAKE_EITHER_DEVICE = {"copy_", "_has_compatible_shallow_copy_type", "__set__", "expand_as", "view_as", "reshape_as"}
NEED_THE_CPU = {"numpy", "__array__", "pin_memory"}
READS = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__", "__format__", "equal", "allclose"}
SIZED_BY_THEIR_VALUES = {"nonzero", "argwhere", "unique", "unique_consecutive", "masked_select", "bincount"}
CHECKED_FOR_FAILURE = {f"linalg_{name}" for name in ("inv", "solve", "cholesky", "eigh", "svd", "pinv", "lstsq")}
RANDOM_STATE = torch.get_rng_state()


class Misplaced(BaseException):
    """Not an Exception, so that no handler in the code under test can swallow it."""


def on_gpu(tensor):
    with torch._C.DisableTorchFunction():
        return not tensor.is_mkldnn and getattr(tensor.untyped_storage(), "on_pretend_gpu", False)


def tagged(result):
    for tensor in tensors_in(result):
        tensor.untyped_storage().on_pretend_gpu = True
    return result


def tensors_in(value):
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            if isinstance(item, Tensor | list | tuple):
                yield from tensors_in(item)


class Stream:
    def __init__(self, *_):
        pass

    def synchronize(self):
        pass


class Event:
    """The device lags behind the host: an event has passed only when it is asked about for the third time."""

    def __init__(self):
        self.queries = 0

    def record(self, _stream):
        pass

    def query(self):
        self.queries += 1
        return self.queries >= 3


def waits_for_the_device(name, arguments):
    """Whether the host needs values from the device before this call can return."""
    if name in INDEXING:
        masks = [index for index in tensors_in([arguments[1]]) if index.dtype == torch.bool and on_gpu(index)]
        fills_with_a_number = name == "__setitem__" and not isinstance(arguments[2], Tensor)
        return bool(masks) and not fills_with_a_number
    return name in READS | SIZED_BY_THEIR_VALUES | CHECKED_FOR_FAILURE


def record_stream(tensor, _stream):
    if not on_gpu(tensor):
        raise Misplaced("record_stream on a CPU tensor")


class Recording(TorchDispatchMode):
    def __init__(self, operators):
        super().__init__()
        self.operators = operators

    def __torch_dispatch__(self, operator, _types, arguments=(), options=None):
        self.operators.add(operator.name())
        return operator(*arguments, **(options or {}))


class PretendGPU(TorchFunctionMode):
    def __init__(self, kind):
        super().__init__()
        self.kind, self.device = kind, torch.device(kind, 0)
        self.operators = set()
        """Those that ran on the device, such as `aten::add.Tensor`."""
        self.syncs = Counter()
        """How often the host waited for values from the device, by the file and line that asked for them."""
        self._recorded = set()

    def __torch_function__(self, function, _types, arguments=(), options=None):
        options, name = dict(options or {}), getattr(function, "__name__", "")
        if name == "__get__":
            return self._attribute(function, arguments[0])
        if name in ("to", "cpu", "cuda", "type_as"):
            return self._moved(name, *arguments, **options)
        if name in ("device", "_parse_to"):
            return function(*arguments, **options)

        inputs = list(tensors_in([*arguments, *options.values()]))
        places = [on_gpu(tensor) for tensor in inputs]
        gpu = any(places)
        if options.get("device") is not None:
            gpu = torch.device(options["device"]).type == self.kind
            options["device"] = CPU if gpu else options["device"]
            if gpu and name in ("tensor", "as_tensor"):
                return self._checked(tagged(function(*arguments, **options).clone()), name)
        elif gpu:
            self._check_inputs(name, inputs, places)
        options.pop("pin_memory", None)
        if not gpu:
            return function(*arguments, **options)
        self._require(options.get("generator") is None, f"{name} on the device with a CPU generator")
        if waits_for_the_device(name, arguments):
            self._count_sync()
        call = function, *((tensor.dtype, tensor.ndim) for tensor in inputs[:3])
        with nullcontext() if call in self._recorded else Recording(self.operators):
            result = function(*arguments, **options)
        self._recorded.add(call)
        if name in TAKE_EITHER_DEVICE and not places[0]:
            return result
        return self._checked(tagged(result), name)

    def _count_sync(self):
        frame = inspect.currentframe()
        while frame.f_globals["__name__"].partition(".")[0] in (__name__, "torch"):
            frame = frame.f_back
        self.syncs[f"{frame.f_globals['__name__']}:{frame.f_lineno}"] += 1

    def _require(self, condition, fault):
        if not condition:
            raise Misplaced(f"{self.kind}: {fault}")

    def _check_inputs(self, name, inputs, places):
        self._require(name not in NEED_THE_CPU, f"{name} on a tensor that is on the device")
        if name in TAKE_EITHER_DEVICE:
            return
        for number, (tensor, place) in enumerate(zip(inputs, places, strict=True)):
            written_to = number == 0 and name.endswith("_") and not name.endswith("__")
            is_index = name in INDEXING and places[0] and not tensor.is_floating_point()
            self._require(place or is_index or (tensor.ndim == 0 and not written_to), f"{name} mixes devices")

    def _checked(self, result, name):
        if self.kind == "mps":
            self._require(all(tensor.dtype != torch.float64 for tensor in tensors_in(result)), f"float64 from {name}")
        return result

    def _attribute(self, getter, tensor):
        name = getter.__self__.__name__
        if not on_gpu(tensor):
            return getter(tensor)
        answers = {"device": self.device, "is_cpu": False, f"is_{self.kind}": True}
        return answers[name] if name in answers else tagged(getter(tensor))

    def _moved(self, name, tensor, *arguments, copy=False, **options):
        was_on_gpu = on_gpu(tensor)
        if name in ("cpu", "cuda"):
            gpu, dtype, layout = name == "cuda", None, None
        elif arguments and isinstance(arguments[0], Tensor):
            gpu, dtype, layout = on_gpu(arguments[0]), arguments[0].dtype, None
        else:
            device, dtype, _, layout = torch._C._nn._parse_to(*arguments, **options)
            gpu = was_on_gpu if device is None else device.type == self.kind
        if self.kind == "mps" and was_on_gpu:
            self._require(dtype != torch.float64, "from the device to float64 in one step")
        if was_on_gpu and not gpu and not options.get("non_blocking"):
            self._count_sync()
        layout = layout or torch.preserve_format
        result = tensor.to(dtype or tensor.dtype, copy=copy or gpu != was_on_gpu, memory_format=layout)
        return self._checked(tagged(result), name) if gpu else result


@contextmanager
def pretend_gpu(kind):
    """Within it, torch has one device of this kind, in this thread and in thread pools."""
    mode, submit, owner = PretendGPU(kind), ThreadPoolExecutor.submit, threading.get_ident()

    def in_mode(function, *arguments, **options):
        with nullcontext() if threading.get_ident() == owner else mode:
            return function(*arguments, **options)

    replacements = {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "current_device": lambda: 0,
        "manual_seed": lambda _: None,
        "get_rng_state": lambda *_: RANDOM_STATE,
        "set_rng_state": lambda *_: None,
        "Event": Event,
        "Stream": Stream,
        "current_stream": Stream,
        "stream": lambda _: nullcontext(),
        "device": nullcontext,
        "_lazy_init": lambda: None,
    }
    torch.optim.Adam([torch.zeros(1)])  # its first use imports much of torch, which must see the real machine
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.cuda, "is_available", lambda: False)
        patch.setattr(torch.backends.mps, "is_available", lambda: kind == "mps")
        patch.setattr(torch.accelerator, "current_accelerator", lambda *_, **__: None)
        patch.setattr(Tensor, "record_stream", record_stream)
        for name, replacement in replacements.items():
            if hasattr(getattr(torch, kind), name):
                patch.setattr(getattr(torch, kind), name, replacement)
        patch.setattr(
            ThreadPoolExecutor, "submit", lambda pool, *call, **options: submit(pool, in_mode, *call, **options)
        )
        devices.gpu_fault.cache_clear()
        try:
            with mode:
                yield mode
        finally:
            devices.gpu_fault.cache_clear()


@cache
def _kernels():
    """From torch's own table of operators: for each, the backends that it has kernels for."""
    path = Path(torchgen.__file__).parent / "packaged/ATen/native/native_functions.yaml"
    table = {entry["func"].partition("(")[0]: entry for entry in yaml.load(path.read_text(), yaml.CSafeLoader)}
    kernels = {}
    for name, entry in table.items():
        sources = [entry, table.get(entry.get("structured_delegate"), {})]
        backends = {key.strip() for source in sources for keys in source.get("dispatch", {}) for key in keys.split(",")}
        backends |= {"CPU", "CUDA"} if any("ufunc_inner_loop" in source for source in sources) else set()
        kernels[f"aten::{name}"] = backends or {"Composite"}
    return kernels


def lacking_kernels(operators, kind):
    """Those of `operators` that torch cannot run on this kind of device."""
    chosen_for_the_cpu = {name for name in operators if name.endswith("_for_cpu") or name.startswith("profiler::")}
    return sorted(
        name
        for name in set(operators) - chosen_for_the_cpu
        if not any(backend == kind.upper() or backend.startswith("Composite") for backend in _kernels().get(name, ()))
    )
