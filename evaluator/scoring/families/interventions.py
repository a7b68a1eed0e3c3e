"""What correcting concepts gains: through the model's own head if it hands one over, and otherwise through h's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from torch import Tensor

from elements_gen import Part

from ...metrics import interventions
from ...metrics.undefined import Undefined
from ...reports.measurement import Measurement, rounded
from ...reports.records import Detail
from ...submissions.scorer import ClassPredictions, Corrections
from ..class_numbers import dataset_numbers, require_the_datasets_numbering
from ..evaluation import Evaluation, shared
from ..tasks import TRAIN

EXPERT_ACCURACY = 0.8


@dataclass(frozen=True)
class _Head:
    right_after: Callable[[Tensor, Tensor], Tensor]
    """From an expert's answers (n, K) and the test cells (n, K) that take them, to how far each image is right."""
    covers: str


def intervention(evaluation: Evaluation) -> Measurement:
    return _measured(evaluation, "intervention", evaluation.truth, _random_turns(evaluation))


def intervention_uncertain(evaluation: Evaluation) -> Measurement:
    _head(evaluation)
    certainty = (evaluation.scores - evaluation.thresholds.on_scored_rows).abs()
    if evaluation.model.about.scale == "unscaled":
        certainty = (certainty / evaluation.scores.std(dim=0)).nan_to_num(0)
    turns = interventions.least_certain_first(certainty.masked_fill(~evaluation.model.has, 0), _questions(evaluation))
    return _measured(evaluation, "intervention_uncertain", evaluation.truth, turns)


def intervention_noisy(evaluation: Evaluation) -> Measurement:
    answers = interventions.fallible_answers(evaluation.truth, evaluation.test_groups, EXPERT_ACCURACY)
    return _measured(evaluation, "intervention_noisy", answers, _random_turns(evaluation))


@shared
def _questions(evaluation: Evaluation) -> Tensor:
    """What is left of a partly hidden group is asked as one, too."""
    is_exclusive = evaluation.data.has_exclusive_groups(evaluation.test.domain)
    groups = evaluation.space.rivals if is_exclusive else evaluation.test_groups
    return interventions.questions(groups, len(evaluation.concepts))


def _random_turns(evaluation: Evaluation) -> Tensor:
    return interventions.random_turns(len(evaluation.rows.ids), int(_questions(evaluation).max()) + 1)


def _measured(evaluation: Evaluation, key: str, answers: Tensor, turns: Tensor) -> Measurement:
    """`turns` (n, Q) are the questions'. An unknown concept has no answer, and stays as the model scored it."""
    head, has_answer, answers = _head(evaluation), ~answers.isnan(), answers.nan_to_num(0)
    curves = interventions.intervention_curves(
        lambda corrected: head.right_after(answers, corrected.to(answers.device) & has_answer),
        turns[:, _questions(evaluation)],
    )
    detail = cast(Detail, {key: rounded(np.nanmean(curves, axis=1), 4)})
    by_image = torch.from_numpy(curves.mean(axis=0))
    return Measurement.of_accuracy(by_image, remarks={"covers": head.covers}, detail=detail)


@shared
def _head(evaluation: Evaluation) -> _Head:
    evaluation.classes_of(evaluation.test)
    return _own_head(evaluation) or _fitted_head(evaluation)


@shared
def _absent_and_present(evaluation: Evaluation) -> tuple[Tensor, Tensor]:
    return interventions.absent_and_present_scores(evaluation.model.of(TRAIN), evaluation.reader.rows(TRAIN).truth)


def _as_scores(evaluation: Evaluation, answers: Tensor) -> Tensor:
    absent, present = _absent_and_present(evaluation)
    return torch.where(answers > 0, present, absent)


def _own_head(evaluation: Evaluation) -> _Head | None:
    model, test = evaluation.model, evaluation.test

    def intervene(part: Part, answers: Tensor, corrected: Tensor) -> ClassPredictions | None:
        corrections = Corrections(
            cells=model.in_models_order(corrected),
            answers=model.answers_in_models_order(answers) * model.in_models_order(corrected),  # or a head could peek
            answers_as_scores=lambda: model.scores_in_models_order(_as_scores(evaluation, answers)),
        )
        return model.scorer.classes_after_intervening(evaluation.view.images(part), model.outputs(part), corrections)

    def untouched(part: Part) -> ClassPredictions | None:
        rows = evaluation.reader.rows(part)
        return intervene(part, rows.likeliest, torch.zeros_like(rows.scored))

    def right_after(answers: Tensor, corrected: Tensor) -> Tensor:
        predictions = intervene(test, answers, corrected)
        assert predictions is not None
        return evaluation.class_task.right(dataset_numbers(evaluation, predictions))

    if untouched(test) is None:
        return None
    require_the_datasets_numbering(evaluation, lambda part: cast(ClassPredictions, untouched(part)))
    return _Head(right_after, "the model's own head" if model.embeddings(test) is None else "embeddings")


def _fitted_head(evaluation: Evaluation) -> _Head:
    evaluation.class_task.require_seen_classes()
    model, scores = evaluation.model, evaluation.scores
    if not model.scored_concepts:
        raise Undefined("No column matches a concept.")
    # Extra columns count for h alone.
    head = evaluation.task.fit_head(model.of(TRAIN)[:, model.scored_concepts]) if model.extra else evaluation.head

    def right_after(answers: Tensor, corrected: Tensor) -> Tensor:
        return head(torch.where(corrected, _as_scores(evaluation, answers), scores)[:, model.scored_concepts])

    return _Head(right_after, "scores")
