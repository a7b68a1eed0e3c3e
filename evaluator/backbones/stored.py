"""`stored`: the activations that a dataset holds in place of images."""

from typing import Any

import torch
from torch import Tensor

from elements_gen import RowDataset, Scenes

from ..metrics.undefined import Undefined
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
