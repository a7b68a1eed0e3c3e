"""A backbone that reads pixels, and whose activations are cached."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from elements_gen import RENDERER_VERSION, Dataset, ElementsError, Painting, Scenes, suggestion

from ..cache import cached
from ..devices import computing_in
from .pipeline import batch_size, on_device, run_batches
from .spec import BackboneSpec, Preprocessing

PIPELINE_VERSION = 2
"""Part of every cache key. Raise it with any change to how images become activations."""


class Backbone(Protocol):
    spec: BackboneSpec | None
    """With nothing left open, so that it names these very activations. None for a user's own module."""
    key: dict[str, Any] | None
    """All that activations depend on beside the pixels. None if they must not be cached."""

    def activations(self, data: Dataset, domain: str, split: str) -> Tensor: ...

    def on_scenes(self, scenes: Scenes) -> Tensor: ...


def drawn(scenes: Scenes) -> Iterator[np.ndarray]:
    painting = Painting(scenes)
    return map(painting.pixels, painting.slices())


def pooled(output: Any, channels_last: bool = False) -> Tensor:
    """(n, d) from a layer's output: feature maps are averaged over places, sequences over tokens."""
    output = output if isinstance(output, Tensor) else output[0]
    if output.ndim == 4:
        return output.float().mean(dim=(1, 2) if channels_last else (2, 3))
    return output.float().mean(dim=1) if output.ndim == 3 else output.float().clone()


@contextmanager
def tapped(module: nn.Module, layer: str) -> Iterator[list[Tensor]]:
    """A list that receives the pooled output of `layer` each time it runs."""
    layers = dict(module.named_modules())
    if layer not in layers:
        raise ElementsError(f"The model has no layer {layer}. {suggestion(layer, [n for n in layers if n][:200])}")
    seen: list[Tensor] = []
    channels_last = str(getattr(module, "output_fmt", "")).endswith("NHWC")
    hook = layers[layer].register_forward_hook(lambda _, __, output: seen.append(pooled(output, channels_last)))
    try:
        yield seen
    finally:
        hook.remove()


class Normaliser:
    """uint8 images (n, side, side, 3) to a network's input, channels last in memory."""

    def __init__(self, steps: Preprocessing, device: torch.device) -> None:
        assert steps.size and steps.mean and steps.std
        self.size, self.crop, self.interpolation = steps.size, steps.crop or steps.size, steps.interpolation
        mean, std = (torch.tensor(values, device=device).view(1, 3, 1, 1) for values in (steps.mean, steps.std))
        self.gain, self.offset = 1 / (255 * std), -mean / std

    def __call__(self, images: Tensor) -> Tensor:
        inputs = images.permute(0, 3, 1, 2).float()
        if inputs.shape[-1] != self.size:
            for shape in ((inputs.shape[2], self.size), (self.size, self.size)):  # as Pillow does: across, then down
                inputs = nn.functional.interpolate(inputs, shape, mode=self.interpolation, antialias=True)
                inputs = inputs.add_(0.5).floor_().clamp_(0, 255)
        edge = round((self.size - self.crop) / 2)
        return inputs[..., edge : edge + self.crop, edge : edge + self.crop].mul_(self.gain).add_(self.offset)


class Network:
    def __init__(self, module: nn.Module, spec: BackboneSpec, device: torch.device, precision: str = "fp32") -> None:
        self.module = module.eval().requires_grad_(False).to(device=device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.spec: BackboneSpec | None = spec
        self.layer, self.label, self.device, self.precision = spec.layer, spec.label, device, precision
        self.normalise = Normaliser(spec.preprocessing, device)
        self.key: dict[str, Any] | None = spec.record() | {
            "pipeline": PIPELINE_VERSION,
            "precision": precision,
            "device": device.type,
        }

    def forward(self, images: Tensor) -> Tensor:
        inputs = self.normalise(images)
        with computing_in(self.precision, self.device):
            if self.layer is None:
                return pooled(self.module(inputs))
            with tapped(self.module, self.layer) as seen:
                self.module(inputs)
        if not seen:
            raise ElementsError(f"The layer {self.layer} never runs in {self.label}. Choose another.")
        return seen[-1]

    def encode(self, batches: Iterable[np.ndarray], total: int, description: str = "Activations") -> Tensor:
        """Activations (total, d) of uint8 images, uncached."""
        ready = on_device(batches, batch_size(self.device, self.normalise.size), self.device)
        values = run_batches(lambda images: {"a": self.forward(images)}, ready, total, description)["a"]
        if not values.isfinite().all():
            raise ElementsError(
                f"{self.label} gives NaN or infinite activations in {self.precision}. Check its weights."
            )
        return values

    def _cached(self, pixels: Any, batches: Iterable[np.ndarray], total: int, description: str) -> Tensor:
        found = cached("activations", [self.key, pixels], lambda: {"a": self.encode(batches, total, description)})
        return found["a"].to(self.device)

    def activations(self, data: Dataset, domain: str, split: str) -> Tensor:
        part = data.split(domain, split)
        return self._cached(part.pixel_digest, data.images(domain, split), part.rows, f"Activations {domain}/{split}")

    def on_scenes(self, scenes: Scenes) -> Tensor:
        arrays = [
            np.ascontiguousarray(one[name]) for one in (scenes.objects, scenes.ground) for name in one.dtype.names or ()
        ]
        digest = hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()
        pixels = [RENDERER_VERSION, scenes.image_size, scenes.vocabulary.groups, scenes.vocabulary.paints, digest]
        return self._cached(pixels, drawn(scenes), len(scenes), "Activations of changed scenes")
