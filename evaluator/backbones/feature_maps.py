"""A network's activations before they are pooled: one vector for each place in the image."""

import math
from contextlib import ExitStack
from functools import partial
from typing import Any

from torch import Tensor, nn

from elements_gen import ElementsError

from .layers import Forward

_POOLS = (nn.AdaptiveAvgPool1d, nn.AdaptiveAvgPool2d, nn.AdaptiveMaxPool2d)
_MOST_EXTRA_TOKENS = 9
"""A class token and eight registers."""


def no_maps(subject: str, reason: str) -> ElementsError:
    return ElementsError(
        f"{subject} has no feature maps: {reason}. Choose a backbone that reads images, such as cnn or a pretrained "
        "one, and if need be name a `layer` before its pooling."
    )


def last_map_layer(module: nn.Module, forward: Forward, inputs: Tensor, label: str) -> str:
    """The name of the last of a network's own parts that gives a map or tokens, before anything pools them."""
    calls: list[tuple[str, bool]] = []

    def note(name: str, part: nn.Module, _inputs: Any, output: Any) -> None:
        output = getattr(output, "last_hidden_state", output)
        output = output[0] if isinstance(output, tuple) and output else output
        if isinstance(output, Tensor) and output.ndim >= 2:
            pools = output.ndim == 2 or any(isinstance(step, _POOLS) for step in (part, getattr(part, "pool", None)))
            calls.append((name, pools))

    with ExitStack() as stack:
        for name, part in module.named_children():
            is_list = isinstance(part, nn.ModuleList)  # which is never called itself
            for inner_name, inner in part.named_children() if is_list else [("", part)]:
                stack.enter_context(inner.register_forward_hook(partial(note, f"{name}.{inner_name}".rstrip("."))))
        forward(inputs)
    found = None
    for name, pools in calls:
        if pools and found:
            break
        found = None if pools else name
    if found is None:
        raise no_maps(label, "none of its parts gives a map or patch tokens")
    return found


def as_maps(positions: Tensor, module: nn.Module, label: str) -> Tensor:
    """A layer's output (n, d, ...) arranged as the image is: (n, d, h, w), without class and register tokens."""
    if positions.ndim == 4:
        return positions
    if positions.ndim != 3:
        raise no_maps(label, f"it gives shape {tuple(positions.shape[1:])} for an image")
    count = positions.shape[2]
    registers = getattr(getattr(module, "config", None), "num_register_tokens", 0)
    side = math.isqrt(max(0, count - getattr(module, "num_prefix_tokens", registers)))
    if side == 0 or count - side**2 > _MOST_EXTRA_TOKENS:
        raise no_maps(label, f"its {count} tokens are no square grid of patches")
    return positions[:, :, count - side**2 :].unflatten(2, (side, side))
