"""Class accuracy through a head: one that we fit on the scores, or the model's own."""

import torch
from torch import Tensor

from elements_gen import Part

from ...fitting.heads import fit_mlp
from ...metrics.intervals import paired_difference
from ...metrics.leakage import follows_the_class_beyond_concepts
from ...metrics.undefined import Undefined
from ...reports.measurement import Measurement
from ...reports.verdict import LEAST_EXCESS, RISK_OF_ONE
from ...runtime.devices import on_cpu
from ...submissions.scorer import ClassPredictions
from ..class_numbers import dataset_numbers, require_the_datasets_numbering
from ..evaluation import Evaluation, shared
from ..tasks import TRAIN, ClassTask
from .true_rule import rule_on_true_concepts, task_remarks

_LEAST_WEIGHT = 1e-5
_FEWEST_TO_EXCEED = 30


@shared
def _right_by_fitted_head(evaluation: Evaluation) -> Tensor:
    return evaluation.head(evaluation.model.every_column(evaluation.test))


@shared
def _own_classes(evaluation: Evaluation) -> Tensor:
    def predict(part: Part) -> ClassPredictions:
        predictions = evaluation.model.outputs(part).classes
        if predictions is None:
            raise Undefined("The model brings no class predictions of its own.")
        return predictions

    numbers = dataset_numbers(evaluation, predict(evaluation.test))
    require_the_datasets_numbering(evaluation, predict)
    return numbers


def right_by_own_head(evaluation: Evaluation) -> Tensor:
    return evaluation.class_task.right(_own_classes(evaluation))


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
    return Measurement.of_accuracy(task.right(task.named_by(head, model.every_column(evaluation.test))))


def h_own(evaluation: Evaluation) -> Measurement:
    return Measurement.of_accuracy(right_by_own_head(evaluation))


def excess(evaluation: Evaluation) -> Measurement:
    try:
        if not isinstance(evaluation.task, ClassTask):
            raise Undefined("A model's own predictions are single classes.")
        right, head = right_by_own_head(evaluation), "h_own"
    except Undefined:
        right, head = _right_by_fitted_head(evaluation), "h"
    differences = right - rule_on_true_concepts(evaluation).to(right)
    differences[evaluation.task.new_to_the_rule()] = torch.nan
    differences = differences.cpu()
    if (count := int((~differences.isnan()).sum())) < _FEWEST_TO_EXCEED <= len(differences):
        raise Undefined(f"Only {count} test images have their class and all their concepts known.")
    measurement = Measurement.of_differences(differences, remarks={"head": head})
    if head == "h_own":
        measurement.remarks["proven"] = _leaks(evaluation, differences)
    return measurement


def _leaks(evaluation: Evaluation, differences: Tensor) -> bool:
    """A rule that is not exact falls short of the best by an unknown amount, so beating it proves nothing alone."""
    if paired_difference(differences.numpy()).limits(RISK_OF_ONE)[0] <= LEAST_EXCESS:
        return False
    if evaluation.class_task.rule_is_exact:
        return True
    rows = ~differences.isnan()
    predicted, classes, truth = on_cpu(_own_classes(evaluation), evaluation.classes, evaluation.rows.likeliest)
    return follows_the_class_beyond_concepts(predicted[rows], classes[rows], truth[rows]) <= RISK_OF_ONE


def nec(evaluation: Evaluation) -> float:
    weight = evaluation.model.scorer.head_weight
    if weight is None:
        raise Undefined("The model brings no linear head on its scores.")
    return int((weight.abs() > _LEAST_WEIGHT).sum()) / len(weight)
