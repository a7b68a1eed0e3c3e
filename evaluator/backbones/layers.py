"""Reading one vector for each image from a layer of any network, whatever the order of that layer's axes."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import torch
from torch import Tensor, nn

from elements_gen import ElementsError
from elements_gen.common.errors import suggestion

from ..runtime.memory import is_out_of_memory
from ..runtime.torch_settings import uncompiled
from .spec import Layout

Forward = Callable[[Tensor], Any]

_LAYOUTS = get_args(Layout)
_CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.ConvTranspose2d)
_BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm)
_PARALLEL = (nn.DataParallel, nn.parallel.DistributedDataParallel)
_HOOK_LOCK = threading.RLock()
"""A hook sees the calls of every thread, and the switch that turns compilation off is global."""


@dataclass(frozen=True)
class _Pass:
    """What one call of the network showed."""

    result: Any
    output: Tensor
    """The layer's output, unpooled."""
    widths: set[int]
    """The channel counts of the latest linear or convolutional layer, and of the latest normalisation."""


class LayerTap:
    """The activations of one layer: its output, averaged over places or tokens.

    A layer that runs several times in a pass gives its last output. One that returns a tuple gives the first item.

    Args:
        module: The network that holds the layer. Without a `layer` it may be a function, or None.
        layer: A submodule's name, with or without what `torch.compile` and `DataParallel` put before it.
            None takes the network's result.
        layout: The order of the output's axes. None establishes it on first use, by running a few more inputs.
    """

    def __init__(self, module: Any, layer: str | None, layout: Layout | None = None) -> None:
        if layout is not None and layout not in _LAYOUTS:
            raise ElementsError(f"{layout} is not a layout. {suggestion(str(layout), _LAYOUTS)}")
        self.layout = layout
        self._parts = list(module.modules()) if isinstance(module, nn.Module) else []
        self._layer = None if layer is None else _find_layer(module, layer)
        self._subject = "The backbone" if layer is None else f"The layer {layer}"
        self._shape: torch.Size | None = None
        """Of the output for a few images. None until the layout is established."""

    @property
    def axis_count(self) -> int:
        """How many axes the layer's output has before pooling. Known after the first `run`."""
        assert self._shape is not None
        return len(self._shape)

    def run(self, forward: Forward, inputs: Tensor) -> tuple[Any, Tensor]:
        """What `forward` gives for a batch of n images, and the layer's activations (n, d) in float32.

        On first use, `forward` is also called on other batch and image sizes.
        """
        seen = self._read(forward, inputs)
        return seen.result, self._pooled(seen.output, len(inputs))

    def unpooled(self, forward: Forward, inputs: Tensor) -> Tensor:
        """Like `run`, but gives only the layer's output, as (n, d, positions...) in float32."""
        output = self._read(forward, inputs).output.float()
        if self.layout == "tokens_first":
            return output.permute(1, 2, 0)
        return output.movedim(-1, 1) if self.layout == "channels_last" else output

    def _read(self, forward: Forward, inputs: Tensor) -> _Pass:
        if self._shape is None:
            with _HOOK_LOCK, uncompiled():
                self._establish(forward, inputs)
        return self._observe(forward, inputs)

    def _observe(self, forward: Forward, inputs: Tensor, measure_widths: bool = False) -> _Pass:
        latest_widths: dict[str, int] = {}
        outputs: list[tuple[Tensor, set[int]]] = []

        def note_width(part: nn.Module, *_: Any) -> None:
            latest_widths.update(_declared_width(part))

        def keep_output(_part: nn.Module, _inputs: Any, output: Any) -> None:
            copy = self._tensor_in(output).detach().clone()  # a later layer may work in place
            outputs[:] = [(copy, set(latest_widths.values()))]

        with ExitStack() as stack:
            if measure_widths:
                for part in filter(_declared_width, self._parts):
                    stack.enter_context(part.register_forward_hook(note_width))
            if self._layer is not None:
                stack.enter_context(_HOOK_LOCK)
                stack.enter_context(uncompiled())
                stack.enter_context(_on_one_gpu(self._parts))
                stack.enter_context(self._layer.register_forward_hook(keep_output))
            result = forward(inputs)
        if self._layer is None:
            return _Pass(result, self._tensor_in(result).detach(), set(latest_widths.values()))
        if outputs:
            return _Pass(result, *outputs[0])
        if any(isinstance(part, torch.fx.GraphModule) for part in self._parts):
            raise _closed_graph(self._subject, "an exported graph")
        raise ElementsError(f"{self._subject} never runs. Choose another.")

    def _tensor_in(self, output: Any) -> Tensor:
        if isinstance(output, Tensor):
            return output
        if isinstance(output, np.ndarray):
            return torch.from_numpy(output.astype(np.float32))
        if isinstance(output, Mapping) and "last_hidden_state" in output:
            return self._tensor_in(output["last_hidden_state"])
        if isinstance(output, tuple) and output and self._layer is not None:
            return self._tensor_in(output[0])  # attention and recurrent layers add their weights or their state
        found = f"a {type(output).__name__}"
        if isinstance(output, Mapping | tuple | list):
            values = output.values() if isinstance(output, Mapping) else output
            items = [item for item in values if item is not None]
            if len(items) == 1:
                return self._tensor_in(items[0])
            found += f" of {len(items)} items"
        raise ElementsError(
            f"{self._subject} gives {found}, not one tensor. Name a `layer` that gives the activations alone, "
            "or pass a function that returns them as `backbone`."
        )

    def _attempt(self, forward: Forward, inputs: Tensor) -> _Pass | None:
        """A pass on inputs that the network is free to refuse."""
        try:
            return self._observe(forward, inputs, measure_widths=True)
        except Exception as error:  # networks refuse a size in many ways
            if is_out_of_memory(error):
                raise
            return None

    def _establish(self, forward: Forward, inputs: Tensor) -> None:
        sample = _with_count(inputs, 2)
        seen = self._attempt(forward, sample.clone())
        larger = seen and self._attempt(forward, _with_count(inputs, 3))
        if seen is None or larger is None:  # it takes one batch size only, or fails on any
            sample, larger = inputs, None
            seen = self._observe(forward, sample.clone(), measure_widths=True)
        shape = seen.output.shape
        image_axis = self._image_axis(shape, len(sample), larger.output.shape if larger else None)
        if image_axis == 1:
            if self.layout not in (None, "tokens_first"):
                raise ElementsError(f"{self._subject} has its images on the second axis. Its `layout` is tokens_first.")
            if self.layout is None and self._channel_layout(forward, sample, seen, (0, 2)) != "channels_last":
                raise self._unknown_layout(shape, len(sample))
            self.layout = "tokens_first"
        elif self.layout == "tokens_first":
            raise ElementsError(f"{self._subject} has its images on the first axis, so it is not tokens_first.")
        elif self.layout is None:
            self.layout = self._channel_layout(forward, sample, seen, tuple(range(1, len(shape))))
            if self.layout is None:
                raise self._unknown_layout(shape, len(sample))
        self._shape = shape

    def _image_axis(self, shape: torch.Size, count: int, with_one_more: torch.Size | None) -> int:
        possible = [0, 1] if len(shape) == 3 else [0]
        axes = [axis for axis in possible if shape[axis : axis + 1] == (count,)]
        if with_one_more is not None:
            axes = [axis for axis in axes if with_one_more == (*shape[:axis], count + 1, *shape[axis + 1 :])]
        if not axes:
            raise self._no_image_axis(shape, count)
        if len(axes) == 1:
            return axes[0]
        if self.layout is None:
            raise self._unknown_layout(shape, count)
        return 1 if self.layout == "tokens_first" else 0

    def _channel_layout(self, forward: Forward, sample: Tensor, seen: _Pass, axes: tuple[int, ...]) -> Layout | None:
        """Whether the channels are the first or the last of `axes`, which are all but the images'. None if in doubt."""
        if len(axes) <= 1:
            return "channels_first"
        shape = seen.output.shape
        layouts: dict[int, Layout] = {axes[0]: "channels_first", axes[-1]: "channels_last"}

        # Positions follow the image's size, and channels do not.
        smaller = self._attempt(forward, _halved(sample)) if sample.ndim == 4 else None
        candidates = list(axes)
        if smaller and smaller.output.ndim == len(shape):
            candidates = [axis for axis in axes if smaller.output.shape[axis] == shape[axis]]
        if len(candidates) > 1:
            candidates = [axis for axis in candidates if shape[axis] > 1] or candidates[-1:]
        if len(candidates) == 1:
            return layouts.get(candidates[0])

        # The network fixes its size. Channels are as many as the layers just before have weights for.
        matching = [axis for axis in candidates if shape[axis] in seen.widths]
        if len(matching) == 1:
            return layouts.get(matching[0])
        if isinstance(self._layer, _CONVOLUTIONS + _BATCH_NORMS):
            return "channels_first"
        if type(self._layer) is nn.LayerNorm and len(self._layer.normalized_shape) == 1:
            return "channels_last"

        # A square image gives a square map.
        if len(shape) == 4 and sample.ndim == 4 and sample.shape[2] == sample.shape[3]:
            if shape[1] != shape[2] == shape[3]:
                return "channels_first"
            if shape[1] == shape[2] != shape[3]:
                return "channels_last"
        return None

    def _pooled(self, output: Tensor, count: int) -> Tensor:
        assert self._shape is not None
        image_axis = 1 if self.layout == "tokens_first" else 0
        if count == 1 and output.ndim < len(self._shape):  # `squeeze()` drops the axis of a single image
            with suppress(RuntimeError):
                output = output.reshape(*self._shape[:image_axis], 1, *self._shape[image_axis + 1 :])
        if output.ndim != len(self._shape) or output.shape[image_axis] != count:
            raise self._no_image_axis(output.shape, count)
        if output.ndim <= 2:
            return output.float().reshape(count, -1).clone()
        channel_axis = 1 if self.layout == "channels_first" else output.ndim - 1
        positions = [axis for axis in range(output.ndim) if axis not in (image_axis, channel_axis)]
        return output.float().mean(dim=positions)

    def _no_image_axis(self, shape: torch.Size, count: int) -> ElementsError:
        return ElementsError(
            f"{self._subject} gives shape {tuple(shape)} for {count} images, which is not one entry for each image. "
            "It may work on windows or on parts of the batch. Choose a layer outside them, such as the whole block."
        )

    def _unknown_layout(self, shape: torch.Size, count: int) -> ElementsError:
        return ElementsError(
            f"{self._subject} gives shape {tuple(shape)} for {count} images, and nothing shows which axis holds the "
            "channels. State `layout`: channels_first for (images, channels, ...), channels_last for "
            "(images, ..., channels), or tokens_first for (tokens, images, channels)."
        )


def _find_layer(module: Any, layer: str) -> nn.Module:
    if isinstance(module, torch.export.ExportedProgram):
        raise _closed_graph(f"The layer {layer}", "an exported graph")
    if not isinstance(module, nn.Module):
        raise ElementsError("A function has no layers. Pass the module that holds the `layer` as `backbone`.")
    if not isinstance(layer, str):
        raise ElementsError('`layer` is the name of a submodule of an nn.Module, such as "encoder" or "4".')
    plain_names = dict(_unwrapped_modules(module))
    full_names = {uncompiled_name(name): part for name, part in module.named_modules(remove_duplicate=False)}
    found = (plain_names | full_names).get(uncompiled_name(layer))
    if found is None:
        raise ElementsError(f"The model has no layer {layer}. {suggestion(layer, list(filter(None, plain_names)))}")
    if isinstance(found, torch.jit.ScriptModule):
        raise _closed_graph(f"The layer {layer}", "TorchScript")
    return found


def uncompiled_name(name: str) -> str:
    """The name of a layer or tensor without what `torch.compile` adds to it."""
    return ".".join(step for step in name.split(".") if step != "_orig_mod")


def _unwrapped_modules(module: nn.Module, name: str = "") -> Iterator[tuple[str, nn.Module]]:
    """Every submodule, by the name that it had before it was compiled or made parallel."""
    children = dict(module.named_children())
    wrapped = children.get("module" if isinstance(module, _PARALLEL) else "_orig_mod")
    if wrapped is not None:
        yield from _unwrapped_modules(wrapped, name)
        return
    yield name, module
    for child_name, child in children.items():
        yield from _unwrapped_modules(child, f"{name}.{child_name}" if name else child_name)


def _closed_graph(subject: str, kind: str) -> ElementsError:
    return ElementsError(
        f"{subject} is part of {kind}, whose layers cannot be read. Pass the original module, "
        "or leave `layer` out and pass a function that returns the activations as `backbone`."
    )


def _declared_width(part: nn.Module) -> dict[str, int]:
    """The number of channels that a layer gives, under its role. Empty if its type does not say."""
    if isinstance(part, nn.Linear):
        return {"weights": part.out_features}
    if isinstance(part, _CONVOLUTIONS):
        return {"weights": part.out_channels}
    if isinstance(part, _BATCH_NORMS):
        return {"norm": part.num_features}
    if isinstance(part, nn.GroupNorm):
        return {"norm": part.num_channels}
    if isinstance(part, nn.LayerNorm | nn.RMSNorm) and len(part.normalized_shape) == 1:
        return {"norm": part.normalized_shape[0]}
    return {}


def _with_count(inputs: Tensor, count: int) -> Tensor:
    return torch.stack([inputs[index % len(inputs)] for index in range(count)])


def _halved(images: Tensor) -> Tensor:
    """The top left quarter of each image. A larger image could index past a table of positions, which stops a GPU."""
    colours_last = images.shape[3] < images.shape[1]
    for axis in (1, 2) if colours_last else (2, 3):
        images = images.narrow(axis, 0, max(1, images.shape[axis] // 2))
    return images.clone(memory_format=torch.contiguous_format)


@contextmanager
def _on_one_gpu(parts: list[nn.Module]) -> Iterator[None]:
    """Across several GPUs, `DataParallel` would show a hook the pieces of a batch in any order."""
    device_ids = {part: part.device_ids for part in parts if isinstance(part, nn.DataParallel)}
    for part, ids in device_ids.items():
        part.device_ids = ids[:1]
    try:
        yield
    finally:
        for part, ids in device_ids.items():
            part.device_ids = ids
