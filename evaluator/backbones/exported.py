"""The fast route on a CPU: a network exported once, and run by ONNX Runtime."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..runtime.cache import cached
from ..runtime.devices import computing_in
from ..runtime.memory import is_out_of_memory
from ..runtime.quiet_export import quietly

FEWEST_PIXELS = 500 * 128 * 128
"""A smaller job would not repay the seconds that an export takes."""
FEWEST_WEIGHTS, MOST_WEIGHTS = 1_000_000, 450_000_000
"""A smaller network is quick as it is. A larger one passes the 2 GB that a graph can hold."""
TOLERANCE = 5e-4

Encoder = Callable[[Tensor], Tensor]
"""uint8 images (n, side, side, 3) to activations (n, d)."""

_CPU = torch.device("cpu")


def is_worth_exporting(module: nn.Module, image_count: int, side: int) -> bool:
    """It goes by the job alone, and never by what is cached, so that a rerun gives the very same numbers."""
    weight_count = sum(weights.numel() for weights in module.parameters())
    return image_count * side**2 >= FEWEST_PIXELS and FEWEST_WEIGHTS <= weight_count <= MOST_WEIGHTS


class Graph:
    """An exported encoder. It always runs on a full batch, so an image's result does not depend on the others."""

    def __init__(self, content: bytes) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.log_severity_level = 4  # a failure is raised too
        self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        [self._input] = self._session.get_inputs()

    def __call__(self, images: Tensor) -> Tensor:
        full = np.zeros(self._input.shape, np.uint8)
        full[: len(images)] = images.numpy()
        return torch.from_numpy(self._session.run(None, {self._input.name: full})[0][: len(images)])


def checked_graph(module: nn.Module, encoder: Encoder, images: Tensor, key: Any) -> Graph | None:
    """Export `encoder`, which runs `module`, or take its graph from the cache under `key`.

    None if it cannot be exported, or if the graph disagrees with torch on `images`, a full batch of real ones.
    """
    with computing_in("fp32", _CPU):
        expected = encoder(images)
    inputs = [key, list(images.shape), torch.__version__, version("onnxscript")]
    try:
        stored = cached("graphs", inputs, lambda: {"onnx": _export(_Encoding(module, encoder), images)})["onnx"]
        graph = Graph(stored.numpy().tobytes())
        gap = (graph(images) - expected).abs().max()
    except Exception:  # ONNX Runtime's errors have no common type
        return None
    return graph if gap <= TOLERANCE * expected.abs().max().clamp(max=1) else None


class _Encoding(nn.Module):
    def __init__(self, module: nn.Module, encoder: Encoder) -> None:
        super().__init__()
        self.module, self._encoder = module, encoder

    def forward(self, images: Tensor) -> Tensor:
        return self._encoder(images)


def _export(encoding: _Encoding, images: Tensor) -> Tensor:
    """The graph's bytes. There are none if it cannot be exported, which is worth remembering too."""
    content = b""
    try:
        with quietly(), computing_in("fp32", _CPU):
            program = torch.onnx.export(encoding.eval(), (images,), dynamo=True, verbose=False)
        assert program is not None
        content = program.model_proto.SerializeToString()
    except torch.onnx.OnnxExporterError as error:
        if is_out_of_memory(error.__cause__ or error):
            raise
    return torch.from_numpy(np.frombuffer(content, np.uint8).copy())
