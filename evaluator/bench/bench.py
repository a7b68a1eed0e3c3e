"""A dataset seen through a backbone."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from elements_gen import DataSource, Part, RowDataset, Scenes, open_dataset

from ..backbones.loading import BackboneName, as_spec
from ..backbones.network import Backbone
from ..backbones.spec import DEFAULT_BACKBONE, STORED, BackboneSpec
from ..runtime.devices import checked_precision, choose_device, exact_fp32
from ..runtime.memo import Memo
from .backbone_pool import BackbonePool, identity
from .diagnostics import Diagnostics
from .images import DrawnImages, SplitImages
from .rows import RowReader, Rows


def as_rows(data: DataSource | RowDataset) -> RowDataset:
    return data if isinstance(data, RowDataset) else open_dataset(data)


class Bench:
    """Hold one to score many submissions on the same data and backbone without loading either again.

    Args:
        data: A dataset folder, a Hub name or a dataset.
        backbone: A backbone's name or spec, or None if each submission names its own. A dataset of
            activations needs none.
        device: auto, cpu, cuda or mps.
        precision: Of the backbone: fp32, bf16 or fp16.
    """

    @exact_fp32()
    def __init__(
        self,
        data: DataSource | RowDataset,
        backbone: BackboneName | Backbone | None = DEFAULT_BACKBONE,
        *,
        device: str | torch.device = "auto",
        precision: str = "fp32",
    ) -> None:
        self.data = as_rows(data)
        self.vocabulary = self.data.label_space
        self.device, self.precision = choose_device(device), checked_precision(precision)
        self.reader = RowReader(self.data, self.device)
        self._pool = BackbonePool(self.data, self.device, precision)
        if backbone == DEFAULT_BACKBONE and not self.data.has_images:
            backbone = STORED
        if isinstance(backbone, Backbone):
            self._look_through(self._pool.add(backbone))
        else:
            self._look_through(None if backbone is None else self._pool.get(as_spec(backbone)))
        self._siblings = {identity(self.backbone_spec): self}

    def _look_through(self, backbone: Backbone | None) -> None:
        self.backbone = backbone
        self.diagnostics = Diagnostics(self.reader, self)
        self.memo = Memo()
        """For whatever else follows from this data and backbone."""

    @property
    def backbone_spec(self) -> BackboneSpec | None:
        return self.backbone.spec if self.backbone else None

    @exact_fp32()
    def with_backbone(self, spec: BackboneSpec | None) -> "Bench":
        """A bench on the same data with the backbone `spec`: this one if it fits, or one made before."""
        backbone = None if spec is None else self._pool.get(spec)
        name = identity(backbone.spec if backbone else None)
        if name not in self._siblings:
            self._siblings[name] = copy.copy(self)
            self._siblings[name]._look_through(backbone)
        return self._siblings[name]

    def rows(self, domain: str, split: str) -> Rows:
        """A split's `ids`, true concepts (`truth`), `classes` and `scored` cells."""
        return self.reader.rows(Part(domain, split))

    def labels(self, domain: str, split: str, label_set: str | None = None) -> Tensor:
        """A split's labels (n, K), true or of `label_set`, with NaN where there is none."""
        return self.reader.labels(Part(domain, split), label_set)

    @exact_fp32()
    def activations(self, domain: str, split: str) -> Tensor:
        """A split's activations (n, d), as a copy that the caller may change."""
        return self.activations_of(Part(domain, split)).clone()

    def activations_of(self, part: Part) -> Tensor:
        return self.images(part).activations

    @property
    def activations_key(self) -> dict[str, Any] | None:
        return self.backbone.key if self.backbone else None

    def activations_of_scenes(self, scenes: Scenes) -> Tensor:
        return self.drawn_images(scenes, "new scenes").activations

    @property
    def may_know_the_labels(self) -> bool:
        return self.backbone_spec is not None and self.backbone_spec.is_local

    def attributes(self, part: Part) -> dict[str, np.ndarray]:
        """What the images look like apart from their concepts: a value (n,) for each attribute."""
        return self.memo.once(("attributes", part), lambda: self.data.attributes(*part))

    def images(self, part: Part) -> SplitImages:
        return self.memo.once(part, lambda: SplitImages(self.data, part, self.backbone, self.device))

    def drawn_images(self, scenes: Scenes, name: str) -> DrawnImages:
        return DrawnImages(scenes, name, self.backbone, self.device)
