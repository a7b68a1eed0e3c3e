"""A model's own class predictions, as the dataset numbers its classes."""

from collections.abc import Callable

import torch
from torch import Tensor

from elements_gen import ElementsError, Part
from elements_gen.tables.names import match_names, plain_name

from ..metrics.numbering import numbering_in_doubt
from ..metrics.undefined import Undefined
from ..submissions.scorer import ClassPredictions
from ..submissions.tables import PREDICTED
from .evaluation import Evaluation
from .tasks import TRAIN, ClassTask


def dataset_numbers(evaluation: Evaluation, predictions: ClassPredictions) -> Tensor:
    """The dataset's number (n,) of each predicted class."""
    evaluation.classes_of(evaluation.test)
    classes = evaluation.space.classes
    indices = predictions.indices.cpu()
    used = indices.unique().tolist()
    by_name = {plain_name(name): number for number, name in enumerate(classes)}
    by_number = {f"{number}{end}": number for number in range(len(classes)) for end in ("", ".0", ",0")}
    # A class may be named by a number. Numbers stand for such names only if they all can, and count no outputs.
    all_are_names = all(plain_name(predictions.names[index]) in by_name for index in used)
    spellings = by_number | by_name if all_are_names and not predictions.counts_outputs else by_name | by_number
    numbers = torch.zeros(len(predictions.names), dtype=torch.int64)
    for index in used:
        name = predictions.names[index]
        number = spellings.get(plain_name(name))
        if number is None:
            [number] = match_names([plain_name(name)], classes, "The dataset")
        if number is None:
            raise ElementsError(
                f"{evaluation.model.scorer.source}: the {PREDICTED} {name!r} is not a class. "
                f"Give a number from 0 to {len(classes) - 1}, or a name such as {classes[0]!r}."
            )
        numbers[index] = number
    return numbers[indices].to(evaluation.device)


def require_the_datasets_numbering(evaluation: Evaluation, predict: Callable[[Part], ClassPredictions]) -> None:
    """A head that gives numbers and no names is judged on the task's train split, if that was scored."""
    if not predict(evaluation.test).is_numbered:
        return
    try:
        evaluation.model.outputs(TRAIN)
        part, classes = TRAIN, evaluation.classes_of(TRAIN)
    except Undefined:
        part, classes = evaluation.test, evaluation.classes
    predictions = predict(part)
    numbers = dataset_numbers(evaluation, predictions)
    task, known = ClassTask(evaluation.reader, part), classes >= 0
    try:
        decoded = task.named_by(task.rule, evaluation.decoded(part))
    except Undefined:  # then the true classes alone must vouch for the numbers
        decoded = classes
    if numbering_in_doubt(
        numbers[known], classes[known], decoded[known], task.class_count, predictions.has_every_class
    ):
        raise Undefined(
            "The head's class numbers follow neither the dataset's classes nor the model's own concepts, so they may "
            "count other classes. Name them: pass `classes` with a model, or write names in `predicted_class`."
        )
