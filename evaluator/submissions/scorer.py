"""The questions that every kind of model answers. Scoring never asks which kind it holds."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from elements_gen import RowDataset


class Images(Protocol):
    """Some images. A scorer reads them in whichever form it needs, and the others are never worked out."""

    name: str
    count: int
    side: int
    device: torch.device
    """Where a stored model is to work on them."""

    @property
    def ids(self) -> list[str] | None:
        """None for images that are no rows of the dataset."""

    def pixels(self) -> Iterator[np.ndarray]:
        """Batches (n, height, width, 3) of uint8."""

    def pictures(self) -> Iterator[Image.Image]:
        """The same images one by one, each in its own size and shape."""

    @property
    def in_place_of_pixels(self) -> Tensor | None:
        """The activations (n, d) that the dataset holds, if it has no images."""

    @property
    def activations(self) -> Tensor:
        """(n, d) of the backbone that the submission names. The caller must not change them."""

    def feature_maps(self) -> Iterator[Tensor]:
        """Batches (n, d, h, w) of that backbone, before pooling."""


@dataclass(frozen=True)
class ClassPredictions:
    indices: Tensor
    """(n,), into `names`."""
    names: list[str]
    """A class's name, or its number in the dataset."""
    is_numbered: bool = False
    """Whether the model gave bare numbers, which say nothing of the classes that they count."""
    has_every_class: bool = False
    """Whether its head is known to have as many outputs as the dataset has classes."""
    counts_outputs: bool = False
    """Whether the numbers are known to be places among a head's outputs, and no names of classes."""


@dataclass(frozen=True)
class Outputs:
    """What a model gives for n images, on any device."""

    scores: Tensor
    """(n, the model's columns)."""
    classes: ClassPredictions | None = None
    activations: Tensor | None = None
    """(n, d), if the model has its own."""
    embeddings: Tensor | None = None
    """(n, the model's columns, e)."""


@dataclass(frozen=True)
class Corrections:
    """An expert's corrections to n images, in the model's order of columns."""

    cells: Tensor
    """(n, columns): which are corrected."""
    answers: Tensor
    """(n, columns) of 0 and 1, with 0 in the cells that are not corrected."""
    answers_as_scores: Callable[[], Tensor]
    """The same as high and low scores of this model. Raises `Undefined` if it has none for the train split."""


class Scorer(Protocol):
    """A kind of model. A subclass has `source` and `concepts`, and defines `outputs`, `renamed` and `write`."""

    source: str
    """What messages call it."""

    @property
    def concepts(self) -> list[str] | None:
        """The names of its columns. None if they are the dataset's, in its order."""

    def outputs(self, images: Images) -> Outputs:
        """Raises `Undefined` for images that it cannot score."""

    def renamed(self, concepts: list[str]) -> "Scorer":
        """The same model with these names for its columns."""

    def write(self, folder: Path) -> dict[str, Any]:
        """Write its files into `folder`, and return the keys that it needs in `submission.yaml`."""

    def check(self, data: RowDataset, aliases: Mapping[str, str]) -> list[str]:
        """Refuse a dataset that it was not made for. Returns notes for the report."""
        return []

    def check_batches(self, images: Images) -> None:
        """Refuse a model whose outputs for one of `images` depend on the rest of its batch."""
        return None

    def in_use(self) -> AbstractContextManager[object]:
        """Holds whatever it needs to make ready, so that several calls share that."""
        return nullcontext()

    def unnamed(self) -> "Scorer":
        """The same model, with no claim that its columns are the dataset's concepts in their order."""
        return self

    def classes_after_intervening(
        self, images: Images, outputs: Outputs, corrections: Corrections
    ) -> ClassPredictions | None:
        """Its head's classes once its `outputs` for `images` are corrected. None without such a head."""
        return None

    @property
    def head_weight(self) -> Tensor | None:
        """The weights (classes, columns) of its head, if that is linear."""
        return None

    def fingerprint(self) -> bytes | None:
        """Equal for copies of one model. None if that cannot be told."""
        return None

    @property
    def directions(self) -> Tensor | None:
        """The weights (columns, d), if its scores are linear in the backbone's activations."""
        return None

    @property
    def own_backbone(self) -> dict[str, str] | None:
        """What provenance says of its activations, if its outputs hold them."""
        return None

    @property
    def can_be_rerun(self) -> bool:
        """Whether its stored form can score new images, so that its figures can be verified."""
        return False

    @property
    def may_squash_logits(self) -> bool:
        """Whether scores that are declared as logits could have passed through a sigmoid or a softmax."""
        return True
