"""Class accuracy through a head: one that we fit on the scores, or the model's own."""

from elements_gen import Part

from ...fitting.heads import fit_mlp
from ...metrics.undefined import Undefined
from ...reports.measurement import Measurement
from ...reports.registry import metric
from ...submissions.scorer import ClassPredictions
from ..class_numbers import dataset_numbers, require_the_datasets_numbering
from ..evaluation import TRAIN, Evaluation


@metric(better="higher", origin="paper")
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
