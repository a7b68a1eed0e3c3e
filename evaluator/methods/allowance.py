"""What a method may see of a dataset."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from elements_gen import ElementsError, Part

from ..bench.bench import Bench
from ..submissions.model_inputs import Reads
from .image_rows import ImageRows, gathered


class Allowance:
    """The labelled rows of one train split, resampled if there is a seed, and perhaps the task's unlabelled rows.

    All that it hands over is a copy. Images come in the form that the method `reads`.
    """

    def __init__(
        self,
        bench: Bench,
        domain: str,
        label_set: str | None,
        may_see_unlabelled: bool,
        seed: int | None,
        may_see_classes: bool = True,
        reads: Reads = "activations",
    ) -> None:
        self.may_see_classes, self.reads = may_see_classes, reads
        self.gave_classes = False
        self.domain, self.label_set, self.may_see_unlabelled = domain, label_set, may_see_unlabelled
        self._bench, self._part, self._seed = bench, Part(domain, "train"), seed or 0
        self._labels = bench.labels(*self._part, label_set)
        self._rows = (~self._labels.isnan()).any(dim=1).nonzero()[:, 0]
        if not len(self._rows):
            raise ElementsError(f"The label set {label_set} covers no row of {self._part}.")
        if seed is not None:
            draws = torch.randint(len(self._rows), self._rows.shape, generator=self._generator())
            self._rows = self._rows[draws.to(bench.device)]

    def _generator(self) -> torch.Generator:
        return torch.Generator().manual_seed(self._seed)

    def inputs(self) -> tuple[Any, ...]:
        """A method's first arguments: images with their labels inside, or else a tensor and the labels."""
        if self.reads != "images":
            return self._through_backbone(self._part, self._rows), self.labels()
        classes = self._bench.rows(*self._part).classes[self._rows].cpu()
        if not self.may_see_classes:
            classes = torch.full_like(classes, -1)
        self.gave_classes |= bool((classes >= 0).any())
        return (ImageRows(self._pixels(self._part, self._rows), self.labels().cpu(), classes),)

    def _through_backbone(self, part: Part, rows: Tensor) -> Tensor:
        if self.reads == "activations":
            return self._bench.activations_of(part)[rows]
        assert self._bench.backbone is not None
        distinct, places = rows.cpu().unique(return_inverse=True)
        return gathered(self._bench.backbone.feature_maps(self._bench.data.images(*part, distinct.numpy())), places)

    def _pixels(self, part: Part, rows: Tensor) -> Tensor:
        distinct, places = rows.cpu().unique(return_inverse=True)
        batches = self._bench.data.images(*part, distinct.numpy())
        return gathered((torch.tensor(batch).permute(0, 3, 1, 2) for batch in batches), places)

    def activations(self) -> Tensor:
        return self._bench.activations_of(self._part)[self._rows]

    def labels(self) -> Tensor:
        return self._labels[self._rows]

    def offers(self) -> dict[str, Callable[[], Any]]:
        """A method gets each of these if it has a parameter of that name."""
        vocabulary = self._bench.vocabulary
        return {
            "concepts": lambda: list(vocabulary.concepts),
            "groups": lambda: [list(group) for group in vocabulary.groups],
            "classes": self.classes,
            "class_names": lambda: list(vocabulary.classes),
            "phrases": vocabulary.every_phrase,
            "backbone": lambda: self._bench.backbone_spec,
            "seed": lambda: self._seed,
            "rows": self._rows.clone,
            "label_scores": self._label_scores,
            "unlabelled": self._unlabelled,
        }

    def classes(self) -> Tensor:
        """Those of the rows that it has, with -1 where unknown."""
        if not self.may_see_classes:
            raise ElementsError("This method or head needs classes, which are not allowed here.")
        classes = self._bench.rows(*self._part).classes[self._rows]
        if (classes < 0).all() or ((classes < 0).any() and not self._bench.data.has_classes(self.domain)):
            raise ElementsError(f"This method or head needs classes, and the images of {self.domain} have none.")
        self.gave_classes = True
        return classes

    def _label_scores(self) -> Tensor | None:
        scores = None if self.label_set is None else self._bench.data.label_scores(*self._part, self.label_set)
        return None if scores is None else torch.tensor(scores, device=self._bench.device)[self._rows]

    def _unlabelled(self) -> Tensor | ImageRows | None:
        """Shuffled, because the order of the task's rows says which of them differ in class."""
        if not self.may_see_unlabelled:
            return None
        part = Part("task", "train")
        rows = torch.randperm(self._bench.data.split(*part).rows, generator=self._generator())
        if self.reads != "images":
            return self._through_backbone(part, rows)
        unknown = torch.full((len(rows), self._labels.shape[1]), torch.nan)
        return ImageRows(self._pixels(part, rows), unknown, torch.full((len(rows),), -1))
