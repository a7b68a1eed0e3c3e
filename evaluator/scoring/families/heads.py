"""Class accuracy through a head: one that we fit on the scores, or the model's own."""

import torch
from torch import Tensor

from elements_gen import Part

from ...fitting.heads import fit_mlp
from ...metrics.undefined import Undefined
from ...reports.measurement import Measurement
from ...reports.registry import metric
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


@metric(better="higher", origin="paper")
def h(evaluation: Evaluation) -> Measurement:
    """Accuracy of a linear head fitted on the scores."""
    right, notes = _right_by_fitted_head(evaluation), []
    try:
        if isinstance(evaluation.task, ClassTask):
            evaluation.task.require_seen_classes()
    except Undefined as reason:
        notes = [f"{reason} So h is low whatever the scores."]
    return Measurement.of_accuracy(right, notes=notes, remarks=task_remarks(evaluation))


@metric("h MLP", better="higher", tolerance=0.02, origin="paper")
def h_mlp(evaluation: Evaluation) -> Measurement:
    """As h (accuracy of a linear head fitted on the scores) with one hidden layer."""
    task, model = evaluation.class_task, evaluation.model
    task.classes_of(evaluation.test)
    head = fit_mlp(*task.with_known_class(model.every_column(TRAIN)), task.class_count)
    return Measurement.of_accuracy(task.right(head(model.every_column(evaluation.test)).argmax(dim=1)))


@metric("h own", better="higher", origin="ours")
def h_own(evaluation: Evaluation) -> Measurement:
    """Accuracy of the model's own class predictions."""
    return Measurement.of_accuracy(_right_by_own_head(evaluation))


@metric(better="lower", origin="ours")
def excess(evaluation: Evaluation) -> Measurement:
    """Class accuracy less the ceiling. Above 0, the class gets through by something other than the concepts."""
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


@metric("NEC", better="lower", tolerance=0.05, origin="Srivastava et al.")
def nec(evaluation: Evaluation) -> float:
    """Mean number of non-zero weights for each class in the model's own linear head."""
    weight = evaluation.model.scorer.head_weight
    if weight is None:
        raise Undefined("The model brings no linear head on its scores.")
    return int(weight.count_nonzero()) / len(weight)
