"""The images that a scorer is asked about: a split's, or those of scenes that are drawn for the purpose."""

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


class SplitImages:
    """All images of a split, or a sample of `most` of them, always the same and from all over it."""

    def __init__(
        self, data: RowDataset, part: Part, backbone: Backbone | None, device: torch.device, most: int | None = None
    ) -> None:
        self._data, self._part, self._backbone, self.device = data, part, backbone, device
        self.side, total = data.image_size, data.split(*part).rows
        self.name = str(part) if most is None else f"images of {part}"
        self.count = total if most is None else min(most, total)
        self._sample = None if most is None else np.arange(self.count) * total // self.count

    @cached_property
    def ids(self) -> list[str] | None:
        return self._data.ids(*self._part) if self._sample is None else None

    def pixels(self) -> Iterator[np.ndarray]:
        return self._data.images(*self._part, self._sample)

    def pictures(self) -> Iterator[Image.Image]:
        return self._data.pictures(*self._part, self._sample)

    @property
    def in_place_of_pixels(self) -> Tensor | None:
        if self._data.has_images:
            return None
        return self._sampled(torch.tensor(self._data.stored_activations(*self._part)))

    @cached_property
    def activations(self) -> Tensor:
        return self._sampled(_required(self._backbone).activations(self._data, *self._part))

    def feature_maps(self) -> Iterator[Tensor]:
        return _required(self._backbone).feature_maps(self.pixels())

    def _sampled(self, values: Tensor) -> Tensor:
        return values if self._sample is None else values[self._sample]


class DrawnImages:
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

    def feature_maps(self) -> Iterator[Tensor]:
        return _required(self._backbone).feature_maps(self.pixels())
