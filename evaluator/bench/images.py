"""The images that a scorer is asked about: a split's, or those of scenes that are drawn for the purpose."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from elements_gen import Part, RowDataset, Scenes

from ..backbones.network import Backbone, drawn
from ..metrics.undefined import Undefined


def _required(backbone: Backbone | None) -> Backbone:
    if backbone is None:
        raise Undefined("The submission names no backbone.")
    return backbone


class _ThroughBackbone(ABC):
    _backbone: Backbone | None

    @abstractmethod
    def pixels(self) -> Iterator[np.ndarray]: ...

    def feature_maps(self) -> Iterator[Tensor]:
        return _required(self._backbone).feature_maps(self.pixels())


class SplitImages(_ThroughBackbone):
    def __init__(self, data: RowDataset, part: Part, backbone: Backbone | None, device: torch.device) -> None:
        self._data, self._part, self._backbone, self.device = data, part, backbone, device
        self.name = str(part)
        self.count = data.split(*part).rows
        self.side = data.image_size

    @cached_property
    def ids(self) -> list[str] | None:
        return self._data.ids(*self._part)

    def pixels(self) -> Iterator[np.ndarray]:
        return self._data.images(*self._part)

    def pictures(self) -> Iterator[Image.Image]:
        return self._data.pictures(*self._part)

    @property
    def in_place_of_pixels(self) -> Tensor | None:
        return None if self._data.has_images else torch.tensor(self._data.stored_activations(*self._part))

    @cached_property
    def activations(self) -> Tensor:
        return _required(self._backbone).activations(self._data, *self._part)


class SampleImages(_ThroughBackbone):
    """At most `count` images of a split, always the same, from all over it."""

    ids: list[str] | None = None

    def __init__(
        self, data: RowDataset, part: Part, count: int, backbone: Backbone | None, device: torch.device
    ) -> None:
        self._data, self._part, self._backbone, self.device = data, part, backbone, device
        self._whole = SplitImages(data, part, backbone, device)
        self.name, self.side, self.count = f"images of {part}", data.image_size, min(count, self._whole.count)
        self._rows = np.arange(self.count) * self._whole.count // self.count

    def pixels(self) -> Iterator[np.ndarray]:
        return self._data.images(*self._part, self._rows)

    def pictures(self) -> Iterator[Image.Image]:
        return self._data.pictures(*self._part, self._rows)

    @property
    def in_place_of_pixels(self) -> Tensor | None:
        stored = self._whole.in_place_of_pixels
        return None if stored is None else stored[self._rows]

    @property
    def activations(self) -> Tensor:
        return self._whole.activations[self._rows]


class DrawnImages(_ThroughBackbone):
    ids: list[str] | None = None
    in_place_of_pixels: Tensor | None = None

    def __init__(self, scenes: Scenes, name: str, backbone: Backbone | None, device: torch.device) -> None:
        self._scenes, self._backbone, self.device = scenes, backbone, device
        self.name = name
        self.count = len(scenes)
        self.side = scenes.image_size

    def pixels(self) -> Iterator[np.ndarray]:
        return drawn(self._scenes)

    def pictures(self) -> Iterator[Image.Image]:
        return (Image.fromarray(image) for batch in self.pixels() for image in batch)

    @cached_property
    def activations(self) -> Tensor:
        return _required(self._backbone).on_scenes(self._scenes)
