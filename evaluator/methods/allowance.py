"""What a method may see of a dataset."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from elements_gen import ElementsError, Part

from ..bench.bench import Bench


class Allowance:
    """The labelled rows of one train split, resampled if there is a seed, and perhaps the task's unlabelled rows."""

    def __init__(
        self, bench: Bench, domain: str, label_set: str | None, may_see_unlabelled: bool, seed: int | None
    ) -> None:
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
            "classes": self._classes,
            "class_names": lambda: list(vocabulary.classes),
            "seed": lambda: self._seed,
            "rows": self._rows.clone,
            "label_scores": self._label_scores,
            "unlabelled": self._unlabelled,
        }

    def _classes(self) -> Tensor:
        """Those of the rows that it has, with -1 where unknown."""
        classes = self._bench.rows(*self._part).classes[self._rows]
        if (classes < 0).all() or ((classes < 0).any() and not self._bench.data.has_classes(self.domain)):
            raise ElementsError(f"This method needs classes, and the images of {self.domain} have none.")
        return classes

    def _label_scores(self) -> Tensor | None:
        scores = None if self.label_set is None else self._bench.data.label_scores(*self._part, self.label_set)
        return None if scores is None else torch.tensor(scores, device=self._bench.device)[self._rows]

    def _unlabelled(self) -> Tensor | None:
        """Shuffled, because the order of the task's rows says which of them differ in class."""
        if not self.may_see_unlabelled:
            return None
        activations = self._bench.activations_of(Part("task", "train"))
        return activations[torch.randperm(len(activations), generator=self._generator()).to(activations.device)]
