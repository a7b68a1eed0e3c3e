"""A backbone that reads pixels, and whose activations are cached."""

import hashlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, Protocol, runtime_checkable

import numpy as np
import torch
from torch import Tensor, nn

from elements_gen import RENDERER_VERSION, ElementsError, Painting, RowDataset, Scenes

from ..runtime.cache import cached
from ..runtime.devices import computing_in
from .exported import Graph, checked_graph, is_worth_exporting
from .feature_maps import as_maps, last_map_layer
from .layers import LayerTap
from .libraries import Call, plain_call
from .pipeline import batch_size, on_device, run_batches
from .spec import BackboneSpec, Preprocessing

PIPELINE_VERSION = 2
"""Part of every cache key. Raise it with any change to how images become activations."""


@runtime_checkable
class Backbone(Protocol):
    spec: BackboneSpec
    """With nothing left open, so that it names these very activations."""
    key: dict[str, Any] | None
    """All that activations depend on beside the pixels. None if they must not be cached."""

    def activations(self, data: RowDataset, domain: str, split: str) -> Tensor: ...

    def on_scenes(self, scenes: Scenes) -> Tensor: ...

    def feature_maps(self, batches: Iterable[np.ndarray]) -> Iterator[Tensor]:
        """Unpooled maps (n, d, h, w) on the backbone's device, one for each batch of uint8 images. Never cached.

        They are those of the spec's `layer`, or else the last map or the patch tokens before the pooling.
        """


def drawn(scenes: Scenes) -> Iterator[np.ndarray]:
    painting = Painting(scenes)
    return map(painting.pixels, painting.slices())


class Normaliser:
    """uint8 images (n, height, width, 3) to a network's input, channels last in memory."""

    def __init__(self, steps: Preprocessing, device: torch.device) -> None:
        assert steps.size and steps.mean and steps.std
        self.size, self.crop, self.interpolation = steps.size, steps.crop or steps.size, steps.interpolation
        self.bgr = steps.bgr
        mean = torch.tensor(steps.mean, dtype=torch.float32, device=device).view(1, 3, 1, 1)
        std = torch.tensor(steps.std, dtype=torch.float32, device=device).view(1, 3, 1, 1)
        self.gain, self.offset = 1 / (255 * std), -mean / std

    def __call__(self, images: Tensor) -> Tensor:
        return self.scaled(self.fitted(images))

    def fitted(self, images: Tensor) -> Tensor:
        """The images resized and cropped, still as uint8 (n, side, side, 3)."""
        if images.shape[1:3] != (self.size, self.size):
            inputs = images.permute(0, 3, 1, 2).float()
            for shape in ((inputs.shape[2], self.size), (self.size, self.size)):  # as Pillow does: across, then down
                inputs = nn.functional.interpolate(inputs, shape, mode=self.interpolation, antialias=True)
                inputs = inputs.add_(0.5).floor_().clamp_(0, 255)
            images = inputs.permute(0, 2, 3, 1).to(torch.uint8)
        edge = round((self.size - self.crop) / 2)
        return images[:, edge : edge + self.crop, edge : edge + self.crop]

    def scaled(self, fitted: Tensor) -> Tensor:
        inputs = fitted.permute(0, 3, 1, 2).float().mul_(self.gain).add_(self.offset)
        return inputs.flip(1) if self.bgr else inputs


class CachingBackbone(ABC):
    """Looks activations up in the cache, and encodes the images whose activations are not there."""

    def __init__(self, spec: BackboneSpec, device: torch.device, precision: str) -> None:
        self.layer, self.label, self.device, self.precision = spec.layer, spec.label, device, precision
        self.key: dict[str, Any] | None = None
        self.name_as(spec)

    def name_as(self, spec: BackboneSpec) -> None:
        """Take `spec` as the name of these activations, in records and in the cache."""
        self.spec = spec
        self.key = spec.record() | {
            "pipeline": PIPELINE_VERSION,
            "precision": self.precision,
            "device": self.device.type,
        }

    @abstractmethod
    def encode(self, batches: Iterable[np.ndarray], total: int, description: str = "Activations") -> Tensor:
        """Activations (total, d) of uint8 images, uncached."""

    @abstractmethod
    def feature_maps(self, batches: Iterable[np.ndarray]) -> Iterator[Tensor]:
        """See `Backbone`."""

    def _cached(self, pixels: Any, batches: Iterable[np.ndarray], total: int, description: str) -> Tensor:
        found = cached("activations", [self.key, pixels], lambda: {"a": self.encode(batches, total, description)})
        return found["a"].to(self.device)

    def activations(self, data: RowDataset, domain: str, split: str) -> Tensor:
        part = data.split(domain, split)
        return self._cached(part.pixel_digest, data.images(domain, split), part.rows, f"Activations {domain}/{split}")

    def on_scenes(self, scenes: Scenes) -> Tensor:
        tables = (scenes.objects, scenes.ground)
        arrays = [np.ascontiguousarray(table[name]) for table in tables for name in table.dtype.names or ()]
        digest = hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()
        pixels = [RENDERER_VERSION, scenes.image_size, *scenes.vocabulary.drawing_key, digest]
        return self._cached(pixels, drawn(scenes), len(scenes), "Activations of changed scenes")


class Network(CachingBackbone):
    def __init__(
        self,
        module: nn.Module,
        spec: BackboneSpec,
        device: torch.device,
        precision: str = "fp32",
        call: Call = plain_call,
    ) -> None:
        super().__init__(spec, device, precision)
        self.module = module.eval().requires_grad_(False).to(device=device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.normalise = Normaliser(spec.preprocessing, device)
        self.tap = LayerTap(self.module, spec.layer, spec.layout)
        self._run = partial(call, self.module)
        self._map_tap = self.tap if spec.layer else None
        self._graphs: dict[int, Graph | None] = {}
        """By the number of threads."""
        self._turn = threading.RLock()
        """An export swaps the module's tensors for stand-ins, so no other thread may run the module meanwhile."""

    def forward(self, images: Tensor) -> Tensor:
        """Activations (n, d) of uint8 images (n, side, side, 3) on the network's device, by torch."""
        with self._turn, computing_in(self.precision, self.device):
            return self._of_fitted(self.normalise.fitted(images))

    def _of_fitted(self, images: Tensor) -> Tensor:
        return self.tap.run(self._run, self.normalise.scaled(images))[1]

    def _forward_exported(self, images: Tensor) -> Tensor:
        """`forward` by ONNX Runtime, if that agrees with torch on the first batch."""
        fitted, threads = self.normalise.fitted(images), torch.get_num_threads()
        with self._turn:
            if threads not in self._graphs:
                self._graphs[threads] = checked_graph(self.module, self._of_fitted, fitted.contiguous(), self.key)
        graph = self._graphs[threads]
        return graph(fitted) if graph else self.forward(images)

    def encode(self, batches: Iterable[np.ndarray], total: int, description: str = "Activations") -> Tensor:
        is_exported = (self.device.type, self.precision) == ("cpu", "fp32") and is_worth_exporting(
            self.module, total, self.normalise.crop
        )
        forward = self._forward_exported if is_exported else self.forward
        ready = on_device(batches, batch_size(self.device, self.normalise.size), self.device)
        values = run_batches(lambda images: {"a": forward(images)}, ready, total, description)["a"]
        if not values.isfinite().all():
            raise ElementsError(
                f"{self.label} gives NaN or infinite activations in {self.precision}. Check its weights."
            )
        return values

    def feature_maps(self, batches: Iterable[np.ndarray]) -> Iterator[Tensor]:
        size = batch_size(self.device, self.normalise.size)
        for images in batches:
            yield torch.cat([self._maps(part) for part in on_device([images], size, self.device)])

    def _maps(self, images: Tensor) -> Tensor:
        inputs = self.normalise(images)
        with self._turn, computing_in(self.precision, self.device):
            if self._map_tap is None:
                self._map_tap = LayerTap(self.module, last_map_layer(self.module, self._run, inputs, self.label))
            return as_maps(self._map_tap.unpooled(self._run, inputs), self.module, self.label).contiguous()
