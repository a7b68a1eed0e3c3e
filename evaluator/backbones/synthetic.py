"""`synthetic`: activations that are linear in the scene, so that the true concept directions are known."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from elements_gen import RowDataset, Scenes
from elements_gen.common.rng import Stream

from .feature_maps import no_maps
from .spec import BackboneSpec

SPARE = 22
NOISE = 0.1


class Synthetic:
    """a = Σ c_k · directions[k] + the look + noise, the last two in directions at right angles to all concepts.

    So `directions @ a` is the true concepts, to rounding, in every domain. It reads scenes and never pixels.
    Hidden concepts have directions of their own, so that they can leak.
    """

    key: dict[str, Any] | None = None

    def __init__(self, concept_count: int, device: torch.device, hidden_count: int = 0) -> None:
        self.spec = BackboneSpec.model_validate("synthetic")
        width = concept_count + hidden_count + SPARE
        # The orthonormal cosine basis: dense, and the same on every machine.
        places = np.arange(width) + 0.5
        self._basis = (
            torch.tensor(np.sqrt(2 / width) * np.cos(np.pi / width * np.outer(places, places))).float().to(device)
        )
        self.directions = self._basis[:concept_count]
        """(K, d), orthonormal."""

    def activations(self, data: RowDataset, domain: str, split: str) -> Tensor:
        return self.on_scenes(data.scenes(domain, split))

    def on_scenes(self, scenes: Scenes) -> Tensor:
        objects, ground, present = scenes.objects, scenes.ground, scenes.present
        attributes = [objects["x"] + objects["size"] / 2, objects["y"] + objects["size"] / 2, objects["body"]]
        means = [(values * present).sum(axis=1) / present.sum(axis=1) for values in attributes]
        look = [*(mean / scenes.image_size for mean in means), *(ground["color"].T / 255), ground["noise"] / 100]
        noise = Stream(0, "synthetic", "").bits("noise", ground["seed"], SPARE) / 2**32 - 0.5
        spare = NOISE * 12**0.5 * noise + np.pad(np.stack(look, axis=1), ((0, 0), (0, SPARE - len(look))))
        return (
            torch.tensor(np.hstack([scenes.concepts, scenes.hidden_concepts, spare]), dtype=torch.float32).to(
                self._basis.device
            )
            @ self._basis
        )

    def feature_maps(self, batches: Iterable[np.ndarray]) -> Iterator[Tensor]:
        raise no_maps("synthetic", "it reads scenes, and no pixels")
