"""Class accuracy through a head: one that we fit on the scores, or the model's own."""

import torch
from torch import Tensor

from elements_gen import Part

from ...fitting.heads import fit_mlp
from ...metrics.undefined import Undefined
from ...reports.measurement import Measurement
from ...submissions.scorer import ClassPredictions
from ..class_numbers import dataset_numbers, require_the_datasets_numbering
from ..evaluation import Evaluation, shared
from ..tasks import TRAIN, ClassTask
from .true_rule import rule_on_true_concepts, task_remarks

_MIN_PAIRS = 30


@shared
def _right_by_fitted_head(evaluation: Evaluation) -> Tensor:
    return evaluation.head(evaluation.model.every_column(evaluation.test))


@shared
def _right_by_own_head(evaluation: Evaluation) -> Tensor:
    def predict(part: Part) -> ClassPredictions:
        predictions = evaluation.model.outputs(part).classes
        if predictions is None:
            raise Undefined("The model brings no class predictions of its own.")
        return predictions

    right = evaluation.class_task.right(dataset_numbers(evaluation, predict(evaluation.test)))
    require_the_datasets_numbering(evaluation, predict)
    return right


def h(evaluation: Evaluation) -> Measurement:
    right, notes = _right_by_fitted_head(evaluation), []
    try:
        if isinstance(evaluation.task, ClassTask):
            evaluation.task.require_seen_classes()
    except Undefined as reason:
        notes = [f"{reason} So h is low whatever the scores."]
    return Measurement.of_accuracy(right, notes=notes, remarks=task_remarks(evaluation))


def h_mlp(evaluation: Evaluation) -> Measurement:
    task, model = evaluation.class_task, evaluation.model
    task.classes_of(evaluation.test)
    head = fit_mlp(*task.with_known_class(model.every_column(TRAIN)), task.class_count)
    return Measurement.of_accuracy(task.right(head(model.every_column(evaluation.test)).argmax(dim=1)))


def h_own(evaluation: Evaluation) -> Measurement:
    return Measurement.of_accuracy(_right_by_own_head(evaluation))


def excess(evaluation: Evaluation) -> Measurement:
    try:
        if not isinstance(evaluation.task, ClassTask):
            raise Undefined("A model's own predictions are single classes.")
        right, head = _right_by_own_head(evaluation), "h_own"
    except Undefined:
        right, head = _right_by_fitted_head(evaluation), "h"
    differences = right - rule_on_true_concepts(evaluation).to(right)
    fair = differences.clone()
    is_unfair = evaluation.task.ceiling_is_too_low()
    fair[is_unfair] = torch.nan
    if is_unfair.any() & ((~fair.isnan()).sum() < _MIN_PAIRS):
        return Measurement.of_differences(differences, remarks={"head": head, "at_most": "the ceiling is too low"})
    return Measurement.of_differences(fair, remarks={"head": head})


def nec(evaluation: Evaluation) -> float:
    weight = evaluation.model.scorer.head_weight
    if weight is None:
        raise Undefined("The model brings no linear head on its scores.")
    return int(weight.count_nonzero()) / len(weight)
