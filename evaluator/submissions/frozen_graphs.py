"""Traced and exported models, which keep the mode and the batch size that they were made with."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

from elements_gen import ElementsError

Forward = Callable[[Tensor], dict[str, Tensor]]


def runnable(model: Any) -> Any:
    """An exported program as a module; anything else as it is."""
    return model.module() if isinstance(model, torch.export.ExportedProgram) else model


def fixed_batch_size(modules: Iterable[nn.Module]) -> int | None:
    """The only batch size that an exported graph among `modules` takes."""
    for part in (part for module in modules for part in module.modules()):
        if isinstance(part, torch.fx.GraphModule):
            examples = [node.meta.get("val") for node in part.graph.nodes if node.op == "placeholder"]
            if examples and isinstance(examples[0], Tensor) and isinstance(examples[0].shape[0], int):
                return examples[0].shape[0]
    return None


def in_batches_of(size: int, forward: Forward, inputs: Tensor) -> dict[str, Tensor]:
    """`forward(inputs)`, in batches of exactly `size`. Copies of the first image fill the last."""
    filler = inputs[:1].expand(-len(inputs) % size, *inputs.shape[1:])
    results = [forward(batch) for batch in torch.cat([inputs, filler]).split(size)]
    return {key: torch.cat([result[key] for result in results])[: len(inputs)] for key in results[0]}


def refuse_training_graphs(modules: Iterable[nn.Module], forward: Forward, inputs: Tensor) -> None:
    """A graph made in training mode stays in it: it drops units at random, or normalises by the batch."""
    frozen = (torch.jit.ScriptModule, torch.fx.GraphModule)
    graphs = [part for module in modules for part in module.modules() if isinstance(part, frozen)]
    if not graphs:
        return

    def state() -> list[Tensor]:
        scores = forward(inputs)["scores"]
        buffers = (named for graph in graphs for named in graph.named_buffers())
        return [scores, *(buffer.clone() for name, buffer in buffers if name.endswith("num_batches_tracked"))]

    for first, second in zip(state(), state(), strict=True):
        rounding = 1e-2 * float(first.std()) if first.is_floating_point() else 0
        if (first.float() - second.float()).abs().max() > rounding:
            raise ElementsError(
                "The model was traced or exported in training mode, and cannot leave it. "
                "Call `model.eval()` before `torch.jit.trace` or `torch.export.export`, or pass the module itself."
            )
