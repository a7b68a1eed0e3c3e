"""A small CBM that is trained from the pixels up."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset, RandomSampler

from ..fitting.training import class_loss, concept_loss, train
from .built_in import SMALL_CNN_SIDE
from .image_rows import shrunk

WIDTHS = (3, 16, 32, 48, 64)
BATCH = 32


class SmallCBM(nn.Module):
    """Four strided convolutions, a concept layer, and a linear head on the concepts' probabilities."""

    layer = "encoder"

    def __init__(self, concept_count: int, class_count: int) -> None:
        super().__init__()
        blocks = [
            nn.Sequential(nn.Conv2d(before, after, 3, 2, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU())
            for before, after in pairwise(WIDTHS)
        ]
        self.encoder = nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten())
        self.bottleneck = nn.Linear(WIDTHS[-1], concept_count)
        self.head = nn.Linear(concept_count, class_count)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        scores = self.bottleneck(self.encoder(2 * shrunk(images, SMALL_CNN_SIDE) - 1))
        return {"scores": scores, "classes": self.head(scores.sigmoid())}

    def intervene(self, scores: Tensor, truth: Tensor, corrected: Tensor) -> Tensor:
        return self.head(torch.where(corrected, truth, scores.sigmoid()))


def small_cnn(
    images: Dataset[Any], concepts: list[str], class_names: list[str], concept_weight: float = 5.0, steps: int = 800
) -> nn.Module:
    """Train a `SmallCBM` jointly, on the CPU, on `steps` batches of 32 `images`.

    `concept_weight` is the weight of the mean concept loss beside the class's.
    """
    model = SmallCBM(len(concepts), max(1, len(class_names)))

    def loss_of(batch: dict[str, Tensor]) -> Tensor:
        outputs = model(batch["image"].contiguous(memory_format=torch.channels_last))
        of_classes = class_loss(outputs["classes"], batch["label"])
        return of_classes + concept_weight * concept_loss(outputs["scores"], batch["concepts"])

    sampler = RandomSampler(images, replacement=True, num_samples=BATCH * steps)  # type: ignore[arg-type]
    train(model, loss_of, DataLoader(images, BATCH, sampler=sampler), steps, rate=2e-2)
    return model
