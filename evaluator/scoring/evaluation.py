"""One model on one test split: what a metric's function is given."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, wraps
from typing import TypeVar

from torch import Tensor

from elements_gen import Part, Scenes

from ..bench.bench import Bench
from ..bench.diagnostics import Diagnostics
from ..metrics.concepts import best_thresholds
from ..metrics.decoding import Groups, decode, free_concepts
from ..metrics.ties import Tie
from ..metrics.undefined import Undefined
from ..runtime.memo import Memo
from ..submissions.submission import Submission
from ..submissions.template import parts_to_score
from .concept_scores import ConceptScores, OwnActivations
from .tasks import TRAIN, VALIDATION, ClassTask, task_of
from .training import Training

T = TypeVar("T")

_THRESHOLDS = {"logit": 0.0, "probability": 0.5}


class Evaluation:
    """One model on one test split. Whatever the submission or the dataset cannot give raises `Undefined`.

    `scores`, `truth`, `decisions`, `classes` and `activations` are those of the test images. Each is a copy.

    Args:
        submission: The model.
        bench: The data, with the backbone that the submission names.
        on: The domain whose test split is scored.
    """

    def __init__(self, submission: Submission, bench: Bench, on: str) -> None:
        self.bench, self.test = bench, Part(on, "test")
        self.concepts, self.groups = bench.vocabulary.concepts, bench.vocabulary.groups
        self.model = ConceptScores(submission, bench)
        self.training = Training(self.model, submission.own_labels)
        self.model.check(self.test, parts_to_score(bench.data, submission.about.trained_on, on))
        self.rows = bench.rows(*self.test)
        has_own_activations = submission.scorer.own_backbone is not None
        self.diagnostics = (
            Diagnostics(bench.reader, OwnActivations(self.model)) if has_own_activations else bench.diagnostics
        )
        self.class_task, self.task = ClassTask(bench, self.test), task_of(bench, self.test)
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
            return _THRESHOLDS[self.model.about.scale]
        try:
            scores = self.model.of(VALIDATION)
        except Undefined as reason:
            raise Undefined(f"Unscaled scores take their thresholds from validation rows. {reason}") from None
        return best_thresholds(scores, self.bench.rows(*VALIDATION).truth)

    def groups_in(self, part: Part) -> Groups:
        """The groups of which each image of `part` has one concept. Where scenes mix types, all concepts are free."""

        def find() -> Groups:
            if self.bench.data.has_exclusive_groups(part.domain):
                return self.groups
            truth = self.bench.rows(*part).truth
            has_one_each = all((truth[:, group].sum(dim=1) == 1).all() for group in self.groups)
            return self.groups if has_one_each else []

        return self.bench.reader.memo.once(("exclusive groups", part), find)

    def decoded(self, part: Part) -> Tensor:
        """The share (n, K) with which the model asserts each concept. Only free concepts need thresholds."""
        scores, groups = self.model.of(part), self.groups_in(part)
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
        if not self.bench.data.can_redraw(self.test.domain):
            raise Undefined(
                "These images cannot be drawn again here: they are photos, stand on photos, or need another renderer."
            )
        return self.bench.memo.once(("scenes", self.test), lambda: self.bench.data.scenes(*self.test))


def shared(function: Callable[[Evaluation], T]) -> Callable[[Evaluation], T]:
    """For work that several metrics need. Whichever asks first has it done, so their order does not matter."""

    @wraps(function)
    def once(evaluation: Evaluation) -> T:
        return evaluation.memo.once(function, lambda: function(evaluation))

    return once
