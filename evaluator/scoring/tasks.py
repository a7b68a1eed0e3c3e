"""What the concepts are meant to predict: one class for each image, or any number of labels.

Both kinds answer with how far each test image is right, with NaN where that is not scored.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from elements_gen import ClassRule, NearestRow, Part

from ..bench.rows import RowReader, Rows
from ..fitting.blocks import in_blocks
from ..fitting.heads import fit_head, fit_multilabel_head
from ..fitting.linear import Linear
from ..fitting.rules import Classifier, counted_rule, fit_class_rule
from ..metrics.undefined import Undefined
from ..runtime.devices import say_once

TRAIN, VALIDATION = Part("task", "train"), Part("task", "validation")
_FEWEST_ROWS = 30
"""With all their concepts known, for a rule to be fitted."""
_MOST_UNMET = 0.05
"""The share of test images that may be left out because the rule never met their class."""
_MOST_FITTED_SCENES = 20_000
MAX_HEAD_WEIGHTS = 25_000_000
"""A fit holds about 60 numbers for each."""
_SLOW_CELLS = 100_000_000
"""Rows times classes."""


@dataclass(frozen=True)
class _Rule:
    """From concepts (n, K) to each class's share of the answer, and to its chance; both (n, C)."""

    answer: Callable[[Tensor], Tensor]
    chances: Callable[[Tensor], Tensor]
    is_exact: bool
    """Whether no function of the concepts does noticeably better."""
    is_guessing: Callable[[Tensor], Tensor] | None = None
    """Which rows (n,) have a combination that it never met."""
    met: Tensor | None = None
    """Whether it knows each class (C,). None if it knows all."""


def _stated(rule: ClassRule, met: Tensor | None = None) -> _Rule:
    def answer(concepts: Tensor) -> Tensor:
        return torch.from_numpy(rule(concepts.cpu().double().numpy())).to(concepts.dtype).to(concepts.device)

    return _Rule(answer, answer, is_exact=met is None, met=met)


def _among(rule: ClassRule, met: np.ndarray) -> ClassRule:
    """From a `rule` that knows only the classes that were `met` (C,), to one that answers for all."""

    def answer(concepts: np.ndarray) -> np.ndarray:
        shares = np.zeros((len(concepts), len(met)))
        shares[:, met] = rule(concepts)
        return shares

    return rule if met.all() else answer


def _require_room_to_fit(values: Tensor, class_count: int) -> None:
    """For a classifier on `values` (n, columns)."""
    row_count, column_count = values.shape
    if column_count * class_count > MAX_HEAD_WEIGHTS:
        raise Undefined(
            f"A classifier from {column_count:,} columns to {class_count:,} classes has "
            f"{column_count * class_count:,} weights. The limit is {MAX_HEAD_WEIGHTS:,}."
        )
    if values.is_cpu and row_count * class_count > _SLOW_CELLS:
        say_once(
            f"Classifiers for {class_count:,} classes can take hours to fit on a CPU. "
            "The figures of concepts need none: name those with `only`."
        )


class ClassTask:
    """Each image has one class, which may be unknown.

    Args:
        reader: The data's labels.
        test: The split that is scored.
    """

    def __init__(self, reader: RowReader, test: Part) -> None:
        self._reader, self._test = reader, test
        self.class_count = len(reader.space.classes)

    @property
    def exists(self) -> bool:
        """Whether the tested images can have classes at all."""
        is_single = self._reader.data.has_classes(self._test.domain)
        return self.class_count > 0 and (is_single or bool((self._reader.rows(self._test).classes_on_host >= 0).all()))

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
        _require_room_to_fit(train_scores, self.class_count)
        head = fit_head(*self.with_known_class(train_scores), self.class_count)
        return lambda scores: self.right(self.named_by(head, scores))

    def named_by(self, classifier: Linear | Classifier, values: Tensor) -> Tensor:
        """The class (n,) to which a head or the `rule` gives most, for each row of `values`."""
        return in_blocks(lambda rows: classifier(rows).argmax(dim=1), self.class_count, values)

    def through_rule(self, concepts: Tensor) -> Tensor:
        """Each test image's chance (n,) that the true rule names its class from `concepts` (n, K)."""

        def share_of_the_class(rows: Tensor, true_classes: Tensor) -> Tensor:
            return self.rule(rows).gather(1, true_classes[:, None])[:, 0]

        classes = self.classes_of(self._test)
        right = in_blocks(share_of_the_class, self.class_count, concepts, classes.clamp(min=0))
        return right.masked_fill((classes < 0) | self._unmet, torch.nan)

    def rule(self, concepts: Tensor) -> Tensor:
        """Each class's share (n, C) of the true rule's answer for `concepts` (n, K)."""
        return self._rule.answer(concepts).to(concepts.dtype)

    def class_chances(self, concepts: Tensor) -> Tensor:
        """The chance of each class (n, C), if `concepts` (n, K) are the true ones."""
        return self._rule.chances(concepts).to(concepts.dtype)

    @property
    def rule_is_exact(self) -> bool:
        return self._rule.is_exact

    def new_to_the_rule(self) -> Tensor:
        """The test images (n,) whose true concepts it never met. A model may beat it there by fair means."""
        rows = self._reader.rows(self._test)
        return self._rule.is_guessing(rows.likeliest) if self._rule.is_guessing else torch.zeros_like(rows.is_guessed)

    @cached_property
    def _unmet(self) -> Tensor:
        """The test images (n,) of a class that the rule never met."""
        classes = self.classes_of(self._test)
        if self._rule.met is None:
            return torch.zeros_like(classes, dtype=torch.bool)
        unmet = (classes >= 0) & ~self._rule.met[classes]
        if (share := float(unmet.sum() / (classes >= 0).sum())) > _MOST_UNMET:
            raise Undefined(
                f"{share:.0%} of the test images have a class of which no other row has all its concepts known, so "
                "the rule from concepts to classes never met it."
            )
        return unmet

    @property
    def _rule(self) -> _Rule:
        if stated := self._reader.space.class_rule:
            return _stated(stated)
        return self._reader.memo.once(("rule", self._test), lambda: self._of_fresh_scenes() or self._of_known_rows())

    def _of_fresh_scenes(self) -> _Rule | None:
        if (fresh := self._reader.fresh_labels(self._test.domain)) is None:
            return None
        concepts, classes = (torch.tensor(values[fresh.classes >= 0]) for values in (fresh.concepts, fresh.classes))
        concepts, classes, groups = concepts.float(), classes.long(), self._reader.groups_in(self._test)
        if counted := counted_rule(concepts, classes, self.class_count, groups):
            return _Rule(counted, counted.chances, True, counted.is_guessing)
        concepts, classes = (values[:_MOST_FITTED_SCENES].to(self._reader.device) for values in (concepts, classes))
        fitted = fit_class_rule(concepts, classes, self.class_count)
        return _Rule(fitted, fitted.chances, False, fitted.is_guessing)

    def _of_known_rows(self) -> _Rule:
        """From the task's and the tested domain's other splits."""
        parts = [
            part for domain in dict.fromkeys(("task", self._test.domain)) for part in self._reader.parts_of(domain)
        ]
        others = [self._reader.rows(part) for part in parts if part.split != "test" and part != self._test]
        known = [(rows, (rows.classes >= 0) & ~rows.is_guessed) for rows in others]
        if sum(int(is_known.sum()) for _, is_known in known) < _FEWEST_ROWS:
            raise Undefined(
                f"The rule from concepts to classes needs {_FEWEST_ROWS} rows outside the test whose class and "
                "concepts are all known."
            )
        concepts = torch.cat([rows.likeliest[is_known] for rows, is_known in known])
        classes = torch.cat([rows.classes[is_known] for rows, is_known in known])
        met = torch.bincount(classes.cpu(), minlength=self.class_count) > 0
        class_rows = torch.zeros(self.class_count, concepts.shape[1]).index_copy_(0, classes.cpu(), concepts.cpu())
        if (class_rows[classes.cpu()] == concepts.cpu()).all() and len(class_rows[met].unique(dim=0)) == met.sum():
            return _stated(_among(NearestRow(class_rows[met].numpy() > 0), met.numpy()), met.to(classes.device))
        _require_room_to_fit(concepts, self.class_count)
        # A rule is chosen on the last fifth of the rows, which must not be one split or one class.
        order = torch.randperm(len(classes), generator=torch.Generator().manual_seed(0)).to(classes.device)
        fitted = fit_class_rule(concepts[order], classes[order], self.class_count)
        return _Rule(fitted, fitted.chances, False, fitted.is_guessing, met.to(classes.device))


class MultilabelTask:
    """Each image has any number of L labels. Accuracy is the mean over labels of balanced accuracy.

    So it answers with 2L cells for each image: each label among its positives, and among its negatives.

    Args:
        reader: The data's labels.
        test: The split that is scored.
    """

    exists = rule_is_exact = True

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

    def fit_head(self, train_scores: Tensor, train_labels: Tensor | None = None) -> Callable[[Tensor], Tensor]:
        """A linear head, as a function from the test images' scores to how far each cell (n, 2L) is right."""
        head = fit_multilabel_head(train_scores, self._labels(TRAIN) if train_labels is None else train_labels)
        labels = self._test_labels

        def right(scores: Tensor) -> Tensor:
            is_right = ((head(scores) > 0) == labels).float()
            return torch.cat([is_right.masked_fill(labels != side, torch.nan) for side in (0, 1)], dim=1)

        return right

    def through_rule(self, concepts: Tensor) -> Tensor:
        """The same for the head that is fitted on true concepts."""

        def fit() -> Callable[[Tensor], Tensor]:
            if (fresh := self._reader.fresh_labels(self._test.domain)) is None:
                return self.fit_head(self._reader.rows(self._reader.require(*TRAIN)).likeliest)
            scenes = (values[:_MOST_FITTED_SCENES] for values in (fresh.concepts, fresh.multilabels))
            return self.fit_head(*(torch.tensor(values).float().to(self._reader.device) for values in scenes))

        return self._reader.memo.once(("multi-label rule", self._test), fit)(concepts)

    def new_to_the_rule(self) -> Tensor:
        return torch.zeros_like(self._reader.rows(self._test).is_guessed)


def task_of(reader: RowReader, test: Part) -> ClassTask | MultilabelTask:
    """Multi-label classes count where the images have no single ones."""
    has_single_classes = all(reader.data.has_classes(domain) for domain in ("task", test.domain))
    if reader.space.multilabel_classes and not has_single_classes:
        return MultilabelTask(reader, test)
    return ClassTask(reader, test)
