"""One model on one test split: what a metric's function is given."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, wraps
from typing import TypeVar

from torch import Tensor

from elements_gen import Part, Scenes

from ..bench.bench import Bench
from ..bench.diagnostics import Diagnostics
from ..bench.rows import RowReader
from ..metrics.concepts import best_thresholds
from ..metrics.decoding import decode, free_concepts
from ..metrics.ties import Tie
from ..metrics.undefined import Undefined
from ..runtime.memo import Memo
from ..submissions.submission import Submission
from .concept_scores import ConceptScores, OwnActivations
from .tasks import TRAIN, VALIDATION, ClassTask, task_of
from .training import Training

T = TypeVar("T")

THRESHOLDS = {"logit": 0.0, "probability": 0.5}


class Evaluation:
    """One model on one test split. Whatever the submission or the dataset cannot give raises `Undefined`.

    `scores`, `truth`, `decisions`, `classes` and `activations` are those of the test images. Each is a copy.

    Args:
        submission: The model.
        bench: The data. The backbone is the one that the submission names.
        test: The split that is scored.
    """

    def __init__(self, submission: Submission, bench: Bench, test: Part) -> None:
        self.data, self.space, self.reader, self.device = bench.data, bench.vocabulary, bench.reader, bench.device
        self.concepts, self.groups, self.test = self.space.concepts, self.space.groups, test
        self.rows, self.test_groups = self.reader.rows(test), self.reader.groups_in(test)
        self.view = bench.views.through(submission.about.backbone)
        self.model = ConceptScores(submission, self.view, _rows_to_match_on(submission, self.reader, test))
        self.training = Training(self.model, submission.own_labels)
        self.diagnostics = self.view.diagnostics
        if submission.scorer.own_backbone:
            self.diagnostics = Diagnostics(self.reader, OwnActivations(self.model))
        self.class_task, self.task = ClassTask(self.reader, test), task_of(self.reader, test)
        self.tuning = TRAIN if test == VALIDATION else VALIDATION
        """The labelled rows on which thresholds and offsets are chosen."""
        self.memo = Memo()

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
        return (self.scores > self.thresholds) & self.model.has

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

    @cached_property
    def thresholds(self) -> Tensor | float:
        """A score above its threshold calls the concept present."""
        if self.model.about.scale != "unscaled":
            return THRESHOLDS[self.model.about.scale]
        try:
            scores = self.model.of(self.tuning)
        except Undefined as reason:
            raise Undefined(f"Unscaled scores take their thresholds from {self.tuning.split} rows. {reason}") from None
        return best_thresholds(scores, self.reader.rows(self.tuning).truth)

    def decoded(self, part: Part) -> Tensor:
        """The share (n, K) with which the model asserts each concept. Only free concepts need thresholds."""
        scores, groups = self.model.of(part), self.reader.groups_in(part)
        thresholds = self.thresholds if free_concepts(groups, len(self.concepts)) else 0.0
        return decode(scores, self.model.has, groups, thresholds)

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
        if data.has(*part) and (part != test or part.split == "train"):
            is_taught = about.labels in data.label_sets and part.domain == home
            yield part, reader.labels(part, about.labels if is_taught else None)


def shared(function: Callable[[Evaluation], T]) -> Callable[[Evaluation], T]:
    """For work that several metrics need. Whichever asks first has it done, so their order does not matter."""

    @wraps(function)
    def once(evaluation: Evaluation) -> T:
        return evaluation.memo.once(function, lambda: function(evaluation))

    return once
