"""Finding the linear head of a live model."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack

import torch
from torch import Tensor, nn


def linear_head(
    modules: Iterable[nn.Module], forward: Callable[[Tensor], dict[str, Tensor]], inputs: Tensor
) -> nn.Linear | None:
    """The layer among `modules` that makes the class logits from the scores, their sigmoid or their decisions."""
    calls: list[tuple[nn.Linear, Tensor, Tensor]] = []

    def record(layer: nn.Module, arguments: tuple[Tensor, ...], output: Tensor) -> None:
        if arguments and isinstance(layer, nn.Linear):
            calls.append((layer, arguments[0].clone(), output.clone()))

    layers = {layer for module in modules for layer in module.modules() if isinstance(layer, nn.Linear)}
    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(record))
        outputs = forward(inputs)
    if "classes" not in outputs:
        return None
    scores, classes = outputs["scores"], outputs["classes"]
    readings = scores, scores.sigmoid(), scores > 0, scores > 0.5
    for layer, taken, given in calls:
        gives_classes = _same(given, classes) or _same(given.argmax(dim=-1), classes)
        if gives_classes and any(_same(taken, reading) for reading in readings):
            return layer
    return None


def _same(first: Tensor, second: Tensor) -> bool:
    return first.shape == second.shape and torch.allclose(first.cpu().float(), second.cpu().float(), atol=1e-3)
