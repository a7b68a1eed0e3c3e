"""Class accuracy through a head: one that we fit on the scores, or the model's own."""

import torch

from elements_gen import Part

from ...fitting.heads import fit_mlp
from ...metrics.undefined import Undefined
from ...reports.measurement import Measurement
from ...reports.registry import metric
from ...submissions.scorer import ClassPredictions
from ..class_numbers import dataset_numbers, require_the_datasets_numbering
from ..evaluation import TRAIN, Evaluation, shared
from .true_rule import rule_on_true_concepts


@metric(better="higher", origin="paper")
@shared
def h(evaluation: Evaluation) -> Measurement:
    """Accuracy of a linear head fitted on the scores."""
    classes = evaluation.classes
    predicted = evaluation.head(evaluation.model.every_column(evaluation.test)).argmax(dim=1)
    notes = []
    try:
        evaluation.require_seen_classes()
    except Undefined as reason:
        notes = [f"{reason} So h is low whatever the scores."]
    return Measurement.of_accuracy((predicted == classes).float(), notes=notes)


@metric("h MLP", better="higher", tolerance=0.02, origin="paper")
def h_mlp(evaluation: Evaluation) -> Measurement:
    """The same with one hidden layer."""
    classes, model = evaluation.classes, evaluation.model
    head = fit_mlp(model.every_column(TRAIN), evaluation.classes_of(TRAIN), evaluation.class_count)
    predicted = head(model.every_column(evaluation.test)).argmax(dim=1)
    return Measurement.of_accuracy((predicted == classes).float())


@metric("h own", better="higher", origin="ours")
@shared
def h_own(evaluation: Evaluation) -> Measurement:
    """Accuracy of the model's own class predictions."""

    def predict(part: Part) -> ClassPredictions:
        predictions = evaluation.model.outputs(part).classes
        if predictions is None:
            raise Undefined("The model brings no class predictions of its own.")
        return predictions

    right = dataset_numbers(evaluation, predict(evaluation.test)) == evaluation.classes
    require_the_datasets_numbering(evaluation, predict)
    return Measurement.of_accuracy(right.float())


@metric(better="lower", origin="ours")
def excess(evaluation: Evaluation) -> Measurement:
    """Class accuracy less the ceiling. Above 0, the class gets through by something other than the concepts."""
    try:
        head, key = h_own(evaluation), "h_own"
    except Undefined:
        head, key = h(evaluation), "h"
    differences = torch.as_tensor(head.per_image) - rule_on_true_concepts(evaluation).cpu()
    return Measurement.of_images(differences, remarks={"head": key})
