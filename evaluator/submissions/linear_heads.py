"""Finding the linear head of a model."""

from collections.abc import Callable, Iterable, Mapping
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
    for layer, taken, given in calls:
        gives_classes = _same(given, classes) or _same(given.argmax(dim=-1), classes)
        if gives_classes and any(_same(taken, reading) for reading in _readings(scores)):
            return layer
    return None


def makes_the_classes(tensors: Mapping[str, Tensor], scores: Tensor, classes: Tensor) -> bool:
    """Whether a graph's `head.weight` and `head.bias` give its `classes` from its `scores`."""
    weight = tensors.get("head.weight")
    if weight is None or weight.shape[1:] != scores.shape[1:] or classes.shape[1:] not in ((), weight.shape[:1]):
        return False
    bias = tensors.get("head.bias", torch.zeros(len(weight)))
    if not len(weight) or bias.shape != weight.shape[:1]:
        return False
    for reading in _readings(scores):
        logits = nn.functional.linear(reading.float(), weight, bias)
        if classes.ndim == 2:
            differences = logits - classes
        else:
            chosen = classes.long().clamp(max=len(weight) - 1)
            differences = logits.amax(dim=1) - logits[torch.arange(len(logits)), chosen]
        if differences.abs().max() < 1e-3 * logits.abs().max():
            return True
    return False


def _readings(scores: Tensor) -> tuple[Tensor, ...]:
    return scores, scores.sigmoid(), scores > 0, scores > 0.5


def _same(first: Tensor, second: Tensor) -> bool:
    return first.shape == second.shape and torch.allclose(first.cpu().float(), second.cpu().float(), atol=1e-3)
