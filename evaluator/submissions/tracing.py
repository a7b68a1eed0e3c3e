"""Turning a live model into the bytes of ONNX graphs."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from elements_gen import ElementsError

from ..runtime.graph_contents import without_exporters_remarks
from ..runtime.quiet_export import quietly

OPSET = 18


class _Traced(nn.Module):
    """A function, with the modules that it runs as children, so that their tensors count as weights."""

    def __init__(self, function: Callable[..., Mapping[str, Tensor]], parts: Iterable[nn.Module], names: list[str]):
        super().__init__()
        self.function, self.names, self.parts = function, names, nn.ModuleList(parts)
        self.training = False

    def train(self, mode: bool = True) -> "_Traced":
        """The parts are borrowed, and stay in the mode that they have."""
        return self

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        outputs = self.function(*inputs)
        return tuple(outputs[name].clone() for name in self.names)


def graph_of(
    function: Callable[..., Mapping[str, Tensor]],
    modules: Iterable[nn.Module],
    inputs: dict[str, Tensor],
    outputs: list[str],
    tensors: Mapping[str, Tensor],
    any_batch: bool,
) -> bytes:
    """The ONNX file of a `function` that runs `modules`, and gives tensors by name, of which `outputs` are kept.

    `inputs` holds an example of each of its arguments, by name. With `any_batch`, their number of rows stays open
    unless the function fixes it. `tensors` are stored in the graph beside its weights.
    """
    traced, examples = _Traced(function, modules, outputs), tuple(inputs.values())
    if any(isinstance(part, torch.jit.ScriptModule) for part in traced.modules()):
        raise ElementsError("torch does not export TorchScript. Pass the module from which it was made.")
    try:
        with quietly():
            open_rows = (tuple({0: torch.export.Dim.AUTO} for _ in examples),) if any_batch else None
            program = torch.export.export(traced, examples, dynamic_shapes=open_rows, strict=False)
            names: dict[str, Any] = {"input_names": [f"in:{name}" for name in inputs]}
            names["output_names"] = [f"out:{name}" for name in outputs]
            exported = torch.onnx.export(program, opset_version=OPSET, verbose=False, **names)
            assert exported is not None
            _give_plain_names(exported.model.graph, [*inputs, *outputs])
            model = exported.model_proto
    except Exception as error:  # the user's code and the exporter may raise anything
        raise ElementsError(_first_cause(error)) from error
    for name, values in tensors.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(values.detach().float().cpu().numpy(), name))
    without_exporters_remarks(model)
    return model.SerializeToString()


def _give_plain_names(graph: Any, names: list[str]) -> None:
    """The exporter names inner values after the user's variables and operations, which may be called the same."""
    for value in (value for node in graph.all_nodes() for value in node.outputs if value.name in names):
        value.name = f"inner:{value.name}"
    for value, name in zip([*graph.inputs, *graph.outputs], names, strict=True):
        value.name = name


def _first_cause(error: BaseException) -> str:
    while error.__cause__ is not None:
        error = error.__cause__
    first_line = str(error).strip().partition("\n")[0][:300].rstrip(".")
    hint = " It branches on its input's values." if "data-dependent" in first_line else ""
    return f"torch's exporter stops with {type(error).__name__}: {first_line}.{hint}"
