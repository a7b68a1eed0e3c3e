"""What the concepts are meant to predict: one class for each image, or any number of labels.

Both kinds answer with how far each test image is right, with NaN where that is not scored.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from elements_gen import Part

from ..bench.rows import RowReader, Rows
from ..fitting.heads import fit_head, fit_multilabel_head
from ..fitting.rules import FittedRule, fit_class_rule
from ..metrics.undefined import Undefined

TRAIN, VALIDATION = Part("task", "train"), Part("task", "validation")
_MOST_GUESSED = 0.75


class ClassTask:
    """Each image has one class, which may be unknown.

    Args:
        reader: The data's labels.
        test: The split that is scored.
    """

    def __init__(self, reader: RowReader, test: Part) -> None:
        self._reader, self._test = reader, test
        self.class_count = len(reader.space.classes)

    def classes_of(self, part: Part) -> Tensor:
        """(n,), with -1 where the class is unknown."""
        return self._rows_with_classes(part).classes

    def _rows_with_classes(self, part: Part) -> Rows:
        rows = self._reader.rows(self._reader.require(*part))
        classes = rows.classes_on_host
        if not self._reader.space.classes:
            raise Undefined("The dataset has no classes.")
        if not self._reader.data.has_classes(part.domain) and (classes < 0).any():
            raise Undefined(f"Scenes of {part.domain} mix object types, so an image has no single class.")
        if (classes < 0).all():
            raise Undefined(f"No image of {part} has a known class.")
        return rows

    def require_seen_classes(self) -> None:
        """For what rests on a classifier of the task's train split."""
        tested, trained = (self._rows_with_classes(part).classes_on_host for part in (self._test, TRAIN))
        if not np.isin(tested[tested >= 0], trained).all():
            raise Undefined("The test has classes that the task's train split lacks, and no fitted head names those.")

    def with_known_class(self, values: Tensor, part: Part = TRAIN) -> tuple[Tensor, Tensor]:
        """The rows of `values` (n, ...) whose class is known, and those classes."""
        rows = self._rows_with_classes(part)
        known = torch.from_numpy(np.flatnonzero(rows.classes_on_host >= 0))
        return values[known], rows.classes[known]

    def right(self, predicted: Tensor) -> Tensor:
        """(n,), from a predicted class for each test image."""
        classes = self.classes_of(self._test)
        return (predicted == classes).float().masked_fill(classes < 0, torch.nan)

    def fit_head(self, train_scores: Tensor) -> Callable[[Tensor], Tensor]:
        """A linear head, as a function from the test images' scores to how far each is right."""
        self.classes_of(self._test)
        head = fit_head(*self.with_known_class(train_scores), self.class_count)
        return lambda scores: self.right(head(scores).argmax(dim=1))

    def through_rule(self, concepts: Tensor) -> Tensor:
        """Each test image's chance (n,) that the true rule names its class from `concepts` (n, K)."""
        classes = self.classes_of(self._test)
        return self.rule(concepts).gather(1, classes.clamp(min=0)[:, None])[:, 0].masked_fill(classes < 0, torch.nan)

    def rule(self, concepts: Tensor) -> Tensor:
        """Each class's share (n, C) of the true rule's answer for `concepts` (n, K)."""
        stated = self._reader.space.class_rule
        if stated is None:
            return self._fitted_rule(concepts).to(concepts.dtype)
        return torch.from_numpy(stated(concepts.cpu().double().numpy())).to(concepts.dtype).to(concepts.device)

    def class_chances(self, concepts: Tensor) -> Tensor:
        """The chance of each class (n, C), if `concepts` (n, K) are the true ones."""
        if self._reader.space.class_rule is None:
            return self._fitted_rule.chances(concepts).to(concepts.dtype)
        return self.rule(concepts)

    def ceiling_is_too_low(self) -> Tensor:
        """The test images (n,) on which a model may beat the rule by fair means.

        It may see a concept that the labels leave unknown, or know a class or combination that a fitted rule never met.
        """
        rows = self._reader.rows(self._test)
        if self._reader.space.class_rule is not None:
            return rows.is_guessed
        is_new_class = ~torch.isin(rows.classes, self.classes_of(TRAIN))
        is_new = is_new_class | self._fitted_rule.is_guessing(rows.likeliest)
        return rows.is_guessed | is_new | self._rule_needs_guesses()

    def _rule_needs_guesses(self) -> bool:
        """Whether too few train rows have all their concepts for a rule to be fitted on those alone."""
        is_guessed, _ = self.with_known_class(self._reader.rows(TRAIN).is_guessed)
        return bool(is_guessed.float().mean() > _MOST_GUESSED)

    @property
    def _fitted_rule(self) -> FittedRule:
        def fit() -> FittedRule:
            classes, train = self.classes_of(TRAIN), self._reader.rows(TRAIN)
            rows = (classes >= 0) & (~train.is_guessed | self._rule_needs_guesses())
            return fit_class_rule(train.likeliest[rows], classes[rows], self.class_count)

        return self._reader.memo.once("fitted rule", fit)


class MultilabelTask:
    """Each image has any number of L labels. Accuracy is the mean over labels of balanced accuracy.

    So it answers with 2L cells for each image: each label among its positives, and among its negatives.

    Args:
        reader: The data's labels.
        test: The split that is scored.
    """

    def __init__(self, reader: RowReader, test: Part) -> None:
        self._reader, self._test = reader, test

    def _labels(self, part: Part) -> Tensor:
        labels = self._reader.data.multilabels(*self._reader.require(*part))
        return torch.tensor(labels, dtype=torch.float32, device=self._reader.device)

    @cached_property
    def _test_labels(self) -> Tensor:
        """With NaN for a label that is the same on all test images, which has no balanced accuracy."""
        labels = self._labels(self._test)
        return labels.masked_fill(labels.amin(dim=0) == labels.amax(dim=0), torch.nan)

    def fit_head(self, train_scores: Tensor) -> Callable[[Tensor], Tensor]:
        """A linear head, as a function from the test images' scores to how far each cell (n, 2L) is right."""
        head, labels = fit_multilabel_head(train_scores, self._labels(TRAIN)), self._test_labels

        def right(scores: Tensor) -> Tensor:
            is_right = ((head(scores) > 0) == labels).float()
            return torch.cat([is_right.masked_fill(labels != side, torch.nan) for side in (0, 1)], dim=1)

        return right

    def through_rule(self, concepts: Tensor) -> Tensor:
        """The same for the head that is fitted on true concepts."""
        train = self._reader.require(*TRAIN)
        rule = self._reader.memo.once(
            ("multi-label rule", self._test), lambda: self.fit_head(self._reader.rows(train).likeliest)
        )
        return rule(concepts)

    def ceiling_is_too_low(self) -> Tensor:
        """The test images (n,) with an unknown concept, on which a model may beat the rule by fair means."""
        return self._reader.rows(self._test).is_guessed


def task_of(reader: RowReader, test: Part) -> ClassTask | MultilabelTask:
    """Multi-label classes count where the images have no single ones."""
    has_single_classes = all(reader.data.has_classes(domain) for domain in ("task", test.domain))
    if reader.space.multilabel_classes and not has_single_classes:
        return MultilabelTask(reader, test)
    return ClassTask(reader, test)
