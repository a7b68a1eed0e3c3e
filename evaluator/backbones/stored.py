"""`stored`: the activations that a dataset holds in place of images."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from elements_gen import RowDataset, Scenes

from ..metrics.undefined import Undefined
from .feature_maps import no_maps
from .spec import STORED, BackboneSpec


class Stored:
    def __init__(self, device: torch.device) -> None:
        self.spec = BackboneSpec.model_validate(STORED)
        self.key: dict[str, Any] | None = self.spec.record()
        self._device = device

    def activations(self, data: RowDataset, domain: str, split: str) -> Tensor:
        return torch.tensor(data.stored_activations(domain, split), dtype=torch.float32, device=self._device)

    def on_scenes(self, scenes: Scenes) -> Tensor:
        raise Undefined("Stored activations cannot be worked out for new images.")

    def feature_maps(self, batches: Iterable[np.ndarray]) -> Iterator[Tensor]:
        raise no_maps(STORED, "the dataset holds one vector for each image")
