"""The model's own class predictions."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..bench.bench import Part
from ..metrics import Undefined, rule
from ..metrics.numbering import numbering_in_doubt
from ..reports.builder import Sheet
from .trial import Trial


def require_the_datasets_numbering(trial: Trial, predict: Callable[[Part], Tensor], sized: bool) -> None:
    """For a head that gives numbers and no names. It is judged on the task's train split if that was scored."""
    try:
        part = trial.scores.covers("task", "train")
        classes = trial.classes(*part)
    except Undefined:
        part, classes = trial.test, trial.classes(*trial.test)
    shares = rule.choices(trial.scores.of(*part), trial.scores.has, trial.groups)
    carries = torch.tensor(trial.bench.vocabulary.carries).to(shares)
    decoded = (shares @ carries.T).argmax(dim=1)
    if numbering_in_doubt(predict(part), classes, decoded, trial.class_count, sized):
        raise Undefined(
            "The head's class numbers follow neither the dataset's classes nor the model's own concepts, so they may "
            "count other classes. Name them: pass `classes` with a model, or write names in `predicted_class`."
        )


def own_accuracy(trial: Trial, sheet: Sheet) -> None:
    scores, live = trial.scores, trial.scores.live
    with sheet.measuring("h_own"):
        predicted, classes = scores.predicted(*trial.test), trial.classes(*trial.test)
        if trial.numbered_classes:
            gives_logits = live is not None and live.outputs[trial.test]["classes"].ndim == 2
            require_the_datasets_numbering(trial, lambda part: scores.predicted(*part), sized=gives_logits)
        sheet.put_accuracy("h_own", (predicted == classes).float())
