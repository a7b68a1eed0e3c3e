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


def _counts(predicted: Tensor, classes: Tensor, class_count: int) -> Tensor:
    """(C, C): how many images of each class (columns) get each number (rows)."""
    return torch.bincount(predicted * class_count + classes, minlength=class_count**2).view(class_count, -1)


def _misnumbered_share(predicted: Tensor, classes: Tensor, decoded: Tensor, class_count: int) -> float:
    """Of rows whose number goes almost only to images of one other class, against the model's own concepts."""
    counts = _counts(predicted, classes, class_count)
    given = counts.sum(dim=1)
    most, usual_class = counts.max(dim=1)
    names_another = (usual_class != torch.arange(class_count)) & (most >= MIN_ROWS) & (most >= PURITY * given)
    follows_concepts = 2 * _counts(predicted, decoded, class_count).diagonal() >= given
    return float(given[names_another & ~follows_concepts].sum() / len(classes))


def _beats_chance(predicted: Tensor, classes: Tensor, class_count: int) -> bool:
    """Whether `predicted` is right more often than the same numbers would be on shuffled images."""
    counts = _counts(predicted, classes, class_count).double()
    expected = float(counts.sum(dim=1) @ counts.sum(dim=0)) / len(classes)
    deviation = (expected * (1 - expected / len(classes))) ** 0.5
    return float(counts.trace()) > expected + SIGNIFICANT * deviation


def _renumbering_helps(predicted: Tensor, classes: Tensor, class_count: int) -> bool:
    """Each number is given its usual class on the first half of the rows, and that is tried on the second."""
    half = len(classes) // 2
    usual_class = _counts(predicted[:half], classes[:half], class_count).argmax(dim=1)
    return _beats_chance(usual_class[predicted[half:]], classes[half:], class_count)
