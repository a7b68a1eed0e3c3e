"""What a method is handed."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from elements_gen import ElementsError, Part

from ..backbones.pipeline import rebatched
from ..bench.backbone_views import BackboneView
from ..submissions.model_inputs import Reads
from .allowance import Allowance
from .image_rows import ImageRows, gathered, shrunk

OFFERED = (
    *("concepts", "groups", "classes", "class_names", "phrases", "backbone"),
    *("seed", "rows", "label_scores", "unlabelled"),
)
"""A method gets each of these that it has a parameter for. Its other parameters are its options."""
_PIXELS_AT_ONCE = 1 << 23


class Handout:
    """The rows that an allowance covers, resampled if there is a seed. All that it hands over is a copy.

    Args:
        view: The data, through the backbone.
        allowance: What the method may see.
        seed: Of the resample.
        reads: The form in which the method takes images.
        withheld: Train rows (n,) that it does not get.
        most_side: Larger images are shrunk, so that more of them fit in memory.
    """

    def __init__(
        self,
        view: BackboneView,
        allowance: Allowance,
        seed: int | None,
        reads: Reads,
        withheld: Tensor | None = None,
        most_side: int | None = None,
    ) -> None:
        self._view, self._reader, self._data = view, view.reader, view.reader.data
        self._allowance, self._reads, self._seed = allowance, reads, seed or 0
        self._most_side = most_side
        self._part = Part(allowance.trained_on, "train")
        self._labels = self._reader.labels(self._part, allowance.labels)
        is_labelled = (~self._labels.isnan()).any(dim=1)
        self._rows = (is_labelled if withheld is None else is_labelled & ~withheld).nonzero()[:, 0]
        if not len(self._rows):
            raise ElementsError(f"No row of {self._part} has a label of {allowance.labels or 'any concept'}.")
        if seed is not None:
            draws = torch.randint(len(self._rows), self._rows.shape, generator=self._generator())
            self._rows = self._rows[draws.to(self._reader.device)]
        self.gave_classes = False

    def _generator(self) -> torch.Generator:
        return torch.Generator().manual_seed(self._seed)

    def inputs(self) -> tuple[Any, ...]:
        """A method's first arguments: images with their labels inside, or else a tensor and the labels."""
        if self._reads != "images":
            return self._through_backbone(self._part, self._rows), self.labels()
        classes = self._reader.rows(self._part).classes[self._rows].cpu()
        if not self._allowance.classes:
            classes = torch.full_like(classes, -1)
        self.gave_classes |= bool((classes >= 0).any())
        return (ImageRows(self._pixels(self._part, self._rows), self.labels().cpu(), classes),)

    def _through_backbone(self, part: Part, rows: Tensor) -> Tensor:
        if self._reads == "activations":
            return self._view.activations_of(part)[rows]
        assert self._view.backbone is not None
        distinct, places = rows.cpu().unique(return_inverse=True)
        return gathered(self._view.backbone.feature_maps(self._data.images(*part, distinct.numpy())), places)

    def _pixels(self, part: Part, rows: Tensor) -> Tensor:
        distinct, places = rows.cpu().unique(return_inverse=True)
        batches = self._data.images(*part, distinct.numpy())
        side = self._data.image_size
        pixels = (batch.permute(0, 3, 1, 2) for batch in rebatched(batches, max(1, _PIXELS_AT_ONCE // side**2)))
        return gathered((shrunk(batch, self._most_side or side) for batch in pixels), places)

    def activations(self) -> Tensor:
        return self._view.activations_of(self._part)[self._rows]

    def labels(self) -> Tensor:
        return self._labels[self._rows]

    def offer(self, name: str) -> Any:
        """One of `OFFERED`."""
        space = self._reader.space
        makers: dict[str, Callable[[], Any]] = {
            "concepts": lambda: list(space.concepts),
            "groups": lambda: [list(group) for group in space.groups],
            "classes": self.classes,
            "class_names": lambda: list(space.classes),
            "phrases": space.every_phrase,
            "backbone": lambda: self._view.spec,
            "seed": lambda: self._seed,
            "rows": self._rows.clone,
            "label_scores": self._label_scores,
            "unlabelled": self._unlabelled,
        }
        return makers[name]()

    def classes(self) -> Tensor:
        """Those of the rows that it has, with -1 where unknown."""
        if not self._allowance.classes:
            raise ElementsError("This method or head needs classes, which are not allowed here.")
        classes = self._reader.rows(self._part).classes[self._rows]
        if (classes < 0).all() or ((classes < 0).any() and not self._data.has_classes(self._part.domain)):
            raise ElementsError(f"This method or head needs classes, and the images of {self._part.domain} have none.")
        self.gave_classes = True
        return classes

    def _label_scores(self) -> Tensor | None:
        label_set = self._allowance.labels
        scores = None if label_set is None else self._data.label_scores(*self._part, label_set)
        return None if scores is None else torch.tensor(scores, device=self._reader.device)[self._rows]

    def _unlabelled(self) -> Tensor | ImageRows | None:
        """Shuffled, because the order of the task's rows says which of them differ in class."""
        if not self._allowance.unlabelled:
            return None
        part = Part("task", "train")
        rows = torch.randperm(self._data.split(*part).rows, generator=self._generator())
        if self._reads != "images":
            return self._through_backbone(part, rows)
        unknown = torch.full((len(rows), self._labels.shape[1]), torch.nan)
        return ImageRows(self._pixels(part, rows), unknown, torch.full((len(rows),), -1))
