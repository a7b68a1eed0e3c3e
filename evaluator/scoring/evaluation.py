"""One model on one test split: what a metric's function is given."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, wraps
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from elements_gen import Part, Scenes

from ..bench.bench import Bench
from ..bench.diagnostics import Diagnostics
from ..bench.rows import RowReader
from ..metrics.decoding import decode, free_concepts
from ..metrics.ties import Tie
from ..metrics.undefined import Undefined
from ..reports.verdict import some
from ..runtime.devices import on_cpu
from ..runtime.memo import Memo
from ..submissions.submission import Submission
from .concept_scores import ConceptScores, OwnActivations
from .tasks import TRAIN, VALIDATION, ClassTask, task_of
from .thresholds import Thresholds, chosen_thresholds, tuning_rows
from .training import Training

T = TypeVar("T")

THRESHOLDS = {"logit": 0.0, "probability": 0.5}


class OnHost(NamedTuple):
    """An evaluation's tensors (n, K) of the same names, on the CPU. They are shared, and must not be changed."""

    scores: Tensor
    truth: Tensor
    ranked_truth: Tensor
    decided_truth: Tensor
    decisions: Tensor


class Evaluation:
    """One model on one test split. Whatever the submission or the dataset cannot give raises `Undefined`.

    `scores`, `truth`, `decisions`, `classes` and `activations` are those of the test images. Each is a copy.

    Args:
        submission: The model.
        bench: The data. The backbone is the one that the submission names.
        test: The split that is scored.
        model: The submission's scores, if they are at hand.
    """

    def __init__(self, submission: Submission, bench: Bench, test: Part, model: ConceptScores | None = None) -> None:
        self._submission, self._bench = submission, bench
        self.data, self.space, self.reader, self.device = bench.data, bench.vocabulary, bench.reader, bench.device
        self.concepts, self.groups, self.test = self.space.concepts, self.space.groups, test
        self.rows, self.test_groups = self.reader.rows(test), self.reader.groups_in(test)
        self.view = bench.views.through(submission.about.backbone)
        self.model = model or ConceptScores(
            submission, self.view, _rows_to_match_on(submission, self.reader, test), test
        )
        self.training = Training(self.model, submission.own_labels)
        self.diagnostics = self.view.diagnostics
        if submission.scorer.own_backbone:
            self.diagnostics = Diagnostics(self.reader, OwnActivations(self.model))
        self.class_task, self.task = ClassTask(self.reader, test), task_of(self.reader, test)
        self.memo = Memo()

    def on(self, part: Part) -> "Evaluation":
        """The same model on another split. Raises `Undefined` if it has no scores there."""
        self.model.outputs(part)
        return Evaluation(self._submission, self._bench, part, self.model)

    @property
    def scores(self) -> Tensor:
        """(n, K), in the dataset's order of concepts, with 0 for a concept that the model lacks."""
        return self.model.of(self.test)

    @property
    def truth(self) -> Tensor:
        """The true concepts (n, K), as 0 and 1, with NaN where unknown."""
        return self.rows.truth.clone()

    @property
    def decisions(self) -> Tensor:
        """Whether the model calls each concept present (n, K)."""
        return (self.scores > self.thresholds.on_scored_rows) & self.model.has

    @property
    def classes(self) -> Tensor:
        """The true classes (n,), with -1 where unknown."""
        return self.classes_of(self.test).clone()

    @property
    def activations(self) -> Tensor:
        """(n, d), of the backbone or of the model itself."""
        return self.diagnostics.activations(self.test).clone()

    def classes_of(self, part: Part) -> Tensor:
        return self.class_task.classes_of(part)

    @cached_property
    def head(self) -> Callable[[Tensor], Tensor]:
        """From all of the model's columns on the test images, to how far a head fitted on train is right."""
        return self.task.fit_head(self.model.every_column(TRAIN))

    def tuning_rows(self) -> Iterator[tuple[Tensor, Tensor]]:
        """The scores and true labels on which thresholds and offsets are chosen, in the order in which they serve."""
        return tuning_rows(self.model.of, self.reader.labels, "task", self.test)

    @cached_property
    def best_thresholds(self) -> Thresholds:
        return chosen_thresholds(self.tuning_rows(), self.scores, self.ranked_truth)

    @cached_property
    def thresholds(self) -> Thresholds:
        """A score above its threshold calls the concept present."""
        if self.model.about.scale == "unscaled":
            return self.best_thresholds
        each = torch.full_like(self.scores[0], THRESHOLDS[self.model.about.scale])
        return Thresholds(each, each.expand(len(self.rows.ids), -1))

    @cached_property
    def ranked_truth(self) -> Tensor:
        """The labels (n, K) that scores are held against. A concept whose column is in doubt has none."""
        labels = self.rows.only_scored(self.rows.truth)
        labels[:, self.model.in_doubt] = torch.nan
        return labels

    @cached_property
    def decided_truth(self) -> Tensor:
        """The same for decisions. A concept without a threshold has none either."""
        return self.ranked_truth.masked_fill(self.thresholds.each.isnan() & self.model.has, torch.nan)

    @cached_property
    def on_host(self) -> OnHost:
        """For limits, which are worked out on the CPU. They leave a GPU together."""
        return OnHost(*on_cpu(self.scores, self.truth, self.ranked_truth, self.decided_truth, self.decisions))

    def decoded(self, part: Part) -> Tensor:
        """The share (n, K) with which the model asserts each concept. Only free concepts need thresholds."""
        scores, groups = self.model.of(part), self.reader.groups_in(part)
        if in_doubt := [self.concepts[concept] for concept in self.model.in_doubt]:
            raise Undefined(f"Too few labels say which column scores {some(in_doubt)}.")
        if not (free := free_concepts(groups, len(self.concepts))):
            return decode(scores, self.model.has, groups)
        if lacking := [self.concepts[concept] for concept in free if concept in self._without_threshold]:
            raise Undefined(f"Unscaled scores need a threshold, and too few labels give one for {some(lacking)}.")
        thresholds = self.thresholds.on_scored_rows if part == self.test else self.thresholds.each
        return decode(scores, self.model.has, groups, thresholds)

    @cached_property
    def _without_threshold(self) -> set[int]:
        return set((self.thresholds.each.isnan() & self.model.has).cpu().nonzero()[:, 0].tolist())

    @property
    def ties_that_may_part(self) -> list[Tie]:
        """The training domain's ties, if it is known and is not the test's."""
        with suppress(Undefined):
            if self.training.domain != self.test.domain:
                return self.training.ties
        return []

    @property
    def scenes(self) -> Scenes:
        """The test split's scenes, if drawing them gives its very images."""
        if not self.data.can_redraw(self.test.domain):
            raise Undefined(
                "These images cannot be drawn again here: they are photos, stand on photos, or need another renderer."
            )
        return self.reader.memo.once(("scenes", self.test), lambda: self.data.scenes(*self.test))


def _rows_to_match_on(submission: Submission, reader: RowReader, test: Part) -> Iterator[tuple[Part, Tensor]]:
    """Rows and labels that the model was allowed, where it says which those are; and then the task's."""
    about, data = submission.about, reader.data
    home = about.trained_on if about.trained_on in data.domains else "task"
    for part in (Part(home, "validation"), Part(home, "train"), VALIDATION, TRAIN):
        if data.has(*part) and part != test:
            is_taught = about.labels in data.label_sets and part.domain == home
            yield part, reader.labels(part, about.labels if is_taught else None)


def shared(function: Callable[[Evaluation], T]) -> Callable[[Evaluation], T]:
    """For work that several metrics need. Whichever asks first has it done, so their order does not matter."""

    @wraps(function)
    def once(evaluation: Evaluation) -> T:
        return evaluation.memo.once(function, lambda: function(evaluation))

    return once
