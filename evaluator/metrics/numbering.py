"""Whether a head's class numbers are the dataset's. A head with other classes, or another order, looks just alike.

There are two witnesses: each image's true class, and the class that the model's own concept scores name.
"""

import torch
from torch import Tensor

MIN_ROWS = 4
PURITY = 0.75
MISNUMBERED = 0.05
"""The share of rows that may lie under numbers which stand for another class."""
SIGNIFICANT = 4
"""Standard deviations above chance."""


def numbering_in_doubt(predicted: Tensor, classes: Tensor, decoded: Tensor, class_count: int, sized: bool) -> bool:
    """Whether a head's `predicted` numbers (n,) may count other classes than the dataset's, or in another order.

    `classes` (n,) are the true ones, and `decoded` (n,) those that the model's concept scores name. A head is `sized`
    if it is known to have the dataset's `class_count` of outputs. It is then doubted only on evidence.
    """
    predicted, classes, decoded = predicted.cpu(), classes.cpu(), decoded.cpu()
    if _misnumbered_share(predicted, classes, decoded, class_count) > MISNUMBERED:
        return True
    if _beats_chance(predicted, classes, class_count) or _beats_chance(predicted, decoded, class_count):
        return False
    return not sized or _renumbering_helps(predicted, classes, class_count)


def _usual_classes(predicted: Tensor, classes: Tensor, class_count: int) -> tuple[Tensor, Tensor]:
    """For each number (C,), the most images of one class that get it, and the first such class."""
    pairs, counts = (predicted * class_count + classes).unique(return_counts=True)
    ranks = counts * class_count + (class_count - 1 - pairs % class_count)
    best = ranks.new_full((class_count,), class_count - 1).scatter_reduce_(0, pairs // class_count, ranks, "amax")
    return best // class_count, class_count - 1 - best % class_count


def _misnumbered_share(predicted: Tensor, classes: Tensor, decoded: Tensor, class_count: int) -> float:
    """Of rows whose number goes almost only to images of one other class, against the model's own concepts."""
    given = predicted.bincount(minlength=class_count)
    most, usual_class = _usual_classes(predicted, classes, class_count)
    names_another = (usual_class != torch.arange(class_count)) & (most >= MIN_ROWS) & (most >= PURITY * given)
    follows_concepts = 2 * predicted[predicted == decoded].bincount(minlength=class_count) >= given
    return float(given[names_another & ~follows_concepts].sum() / len(classes))


def _beats_chance(predicted: Tensor, classes: Tensor, class_count: int) -> bool:
    """Whether `predicted` is right more often than the same numbers would be on shuffled images."""
    given, true = (numbers.bincount(minlength=class_count).double() for numbers in (predicted, classes))
    expected = float(given @ true) / len(classes)
    deviation = (expected * (1 - expected / len(classes))) ** 0.5
    return float((predicted == classes).sum()) > expected + SIGNIFICANT * deviation


def _renumbering_helps(predicted: Tensor, classes: Tensor, class_count: int) -> bool:
    """Each number is given its usual class on the first half of the rows, and that is tried on the second."""
    half = len(classes) // 2
    _, usual_class = _usual_classes(predicted[:half], classes[:half], class_count)
    return _beats_chance(usual_class[predicted[half:]], classes[half:], class_count)
