"""An ONNX graph that has been checked, and runs within the limits."""

import threading
import time
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from elements_gen import ElementsError

from ..runtime import graph_contract as contract
from ..runtime.devices import say_once
from ..runtime.graph_contract import Message
from ..runtime.graph_process import GraphProcess
from .frozen_graphs import in_batches_of

_TYPES = {
    "tensor(float)": torch.float32,
    "tensor(double)": torch.float64,
    "tensor(float16)": torch.float16,
    "tensor(bool)": torch.bool,
    "tensor(int64)": torch.int64,
}
_MOST_PROCESSES = 4
"""A leaderboard holds hundreds of graphs. Those not used of late give up their process, and start anew if asked."""
_MOST_FIXED_BATCH = 1024
_NO_CUDA = "this ONNX Runtime is built without CUDA. docs/networks.md says how to add `onnxruntime-gpu`."
_CUDA_FAILS = "ONNX Runtime could not start CUDA. Install an `onnxruntime-gpu` that fits torch's version of CUDA."
_processes: "weakref.WeakKeyDictionary[Graph, GraphProcess]" = weakref.WeakKeyDictionary()
_lock = threading.RLock()


@dataclass(frozen=True)
class Port:
    """An input or output. A size is None where the graph leaves it open."""

    kind: str
    shape: list[int | None]


class Graph:
    """Making one checks the ONNX file's `content`. Messages call it `source`. It must keep up `seconds_per_image`."""

    def __init__(self, content: bytes, source: str, seconds_per_image: float) -> None:
        _require_small(len(content), source)
        self.content, self.source, self._rate = content, source, seconds_per_image
        self._spare_seconds = contract.SPARE_SECONDS
        with _lock:
            loaded, tensors = self._start(None)
        self.inputs = {name: Port(*port) for name, port in loaded["inputs"].items()}
        self.outputs = {name: Port(*port) for name, port in loaded["outputs"].items()}
        self.weights_digest: str = loaded["digest"]
        self.head_tensors = {name: torch.from_numpy(values) for name, values in tensors.items()}
        for name, port in self.inputs.items():
            if port.kind not in _TYPES:
                raise ElementsError(f"{source} takes {name} as {port.kind}. Make it float32.")
        self.fixed_batch_size = next((port.shape[0] for port in self.inputs.values() if port.shape), None)
        if (self.fixed_batch_size or 0) > _MOST_FIXED_BATCH:
            raise ElementsError(f"{source} fixes its batch size above the limit of {_MOST_FIXED_BATCH:,}.")

    @classmethod
    def read(cls, path: Path, seconds_per_image: float) -> "Graph":
        if not path.is_file():
            raise ElementsError(f"{path} is missing, or is no file.")
        _require_small(path.stat().st_size, str(path))
        return cls(path.read_bytes(), str(path), seconds_per_image)

    def _start(self, gpu: int | None) -> Message:
        _processes.pop(self, None)
        for graph in list(_processes)[: 1 - _MOST_PROCESSES]:
            _processes.pop(graph).close()
        _processes[self], self._gpu = GraphProcess(self.source), gpu
        request = {"task": "load", "gpu": gpu, "threads": torch.get_num_threads(), "memory": contract.MAX_MEMORY_BYTES}
        arrays = {"graph": np.frombuffer(self.content, np.uint8)}
        seconds = contract.SECONDS_TO_LOAD
        loaded, tensors = _processes[self].ask(request, arrays, seconds, f"{seconds:g} s to load")
        if gpu is not None and not loaded["on_gpu"]:
            say_once(f"Stored networks run on the CPU, since {_CUDA_FAILS if loaded['has_cuda'] else _NO_CUDA}")
        return loaded, tensors

    def run(self, inputs: dict[str, Tensor], device: torch.device) -> dict[str, Tensor]:
        """Its outputs, on the CPU. It takes those of `inputs` that it has, and works on `device` if it can."""
        taken = {name: inputs[name].to("cpu", _TYPES[port.kind]) for name, port in self.inputs.items()}
        gpu = (device.index or 0) if device.type == "cuda" else None

        def on_rows(rows: Tensor) -> dict[str, Tensor]:
            return self._run({name: values[rows].numpy() for name, values in taken.items()}, len(rows), gpu)

        rows = torch.arange(len(next(iter(taken.values()))))
        return in_batches_of(self.fixed_batch_size, on_rows, rows) if self.fixed_batch_size else on_rows(rows)

    def _run(self, arrays: dict[str, Any], count: int, gpu: int | None) -> dict[str, Tensor]:
        with _lock:
            if self not in _processes or not _processes[self].is_usable or gpu != self._gpu:
                self._start(gpu)
            process = _processes[self] = _processes.pop(self)  # the latest to be used stands last
            seconds, started = self._spare_seconds + self._rate * count, time.monotonic()
            words = f"{self._rate:g} s for each image and {contract.SPARE_SECONDS:g} s to spare"
            _, outputs = process.ask({"task": "run"}, arrays, seconds, words)
            self._spare_seconds = min(contract.SPARE_SECONDS, seconds - (time.monotonic() - started))
        for name, values in outputs.items():
            if values.shape[:1] != (count,):
                raise ElementsError(f"{self.source} gives {name} of shape {values.shape} for {count} images.")
        return {name: torch.from_numpy(values) for name, values in outputs.items()}


def _require_small(size: int, source: str) -> None:
    most = contract.MAX_FILE_BYTES
    if size > most:
        raise ElementsError(f"{source} is larger than the size limit of {most >> 20} MB for a graph.")
