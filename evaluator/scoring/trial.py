"""One model on one test split: what several families of metrics share."""

from functools import cached_property

import torch
from torch import Tensor

from elements_gen import Scenes

from ..bench.bench import Bench, Part
from ..fitting.heads import fit_head
from ..fitting.linear import Linear
from ..metrics import Undefined
from ..metrics.concepts import best_thresholds
from .concept_scores import ConceptScores


class Trial:
    """Its properties raise `Undefined` where the submission or the dataset lacks what they need."""

    def __init__(self, scores: ConceptScores, bench: Bench, on: str, numbered_classes: bool) -> None:
        self.numbered_classes = numbered_classes
        self.scores, self.bench, self.on = scores, bench, on
        self.test: Part = (on, "test")
        self.rows = bench.rows(*self.test)
        self.values = scores.of(*self.test)
        self.groups = bench.vocabulary.group_columns
        self.class_count = len(bench.vocabulary.classes)

    def classes(self, domain: str, split: str) -> Tensor:
        classes = self.bench.rows(*self.bench.require(domain, split)).classes
        if (classes < 0).any():
            raise Undefined(f"Scenes of {domain} mix object types, so an image has no single class.")
        return classes

    def require_seen_classes(self) -> None:
        """For what rests on a classifier of the task's train split."""
        if not torch.isin(self.classes(*self.test), self.classes("task", "train")).all():
            raise Undefined("The test has classes that the task's train split lacks, and no fitted head names those.")

    @cached_property
    def head(self) -> Linear:
        return fit_head(self.scores.submitted("task", "train"), self.classes("task", "train"), self.class_count)

    @cached_property
    def thresholds(self) -> Tensor | float:
        if self.scores.about.scale != "unscaled":
            return {"logit": 0.0, "probability": 0.5}[self.scores.about.scale]
        try:
            values = self.scores.of("task", "validation")
        except Undefined as reason:
            raise Undefined(f"Unscaled scores take their thresholds from validation rows. {reason}") from None
        return best_thresholds(values, self.bench.rows("task", "validation").truth)

    @property
    def training_domain(self) -> str:
        about = self.scores.about
        if about.trained_on == "none":
            raise Undefined("The model was trained on no domain.")
        if about.trained_on is None and not self.scores.surrogate:
            raise Undefined("The submission does not say what it was trained_on.")
        return about.trained_on or "task"

    @cached_property
    def scenes(self) -> Scenes:
        """The test split's scenes."""
        if not self.bench.data.can_redraw(self.on):
            raise Undefined("These scenes cannot be drawn again here: they stand on photos, or on another renderer.")
        return self.bench.once(("scenes", self.on), lambda: self.bench.data.scenes(*self.test))

    def only_scored(self, cells: Tensor) -> Tensor:
        return cells.masked_fill(~self.rows.scored, torch.nan)
