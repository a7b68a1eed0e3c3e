"""The test images whose concepts a model gets most wrong."""

import torch
from torch import Tensor

from ..metrics.decoding import free_concepts
from ..reports.records import WrongImage
from ..reports.verdict import some
from ..runtime.devices import on_cpu
from .evaluation import Evaluation

WORST_IMAGES = 8
_MOST_WORDS = 6


def worst_images(evaluation: Evaluation, concepts: Tensor) -> list[WrongImage]:
    """Where most of the decoded `concepts` (n, K) go wrong, and then by the widest margin; one for each class."""
    truth, classes = evaluation.truth, evaluation.rows.classes_on_host.tolist()
    free = free_concepts(evaluation.test_groups, truth.shape[1])
    wrong_counts = ((1 - concepts) * truth).nansum(dim=1) + (concepts * (1 - truth))[:, free].nansum(dim=1)
    margins = (evaluation.scores * (concepts - truth)).nansum(dim=1)
    badness = wrong_counts + 0.5 * margins / margins.abs().max().clamp(min=1e-30)
    badness, wrong_counts = on_cpu(badness, wrong_counts)
    worst_of_class: dict[int, int] = {}
    for row in badness.argsort(descending=True, stable=True).tolist():
        worst_of_class.setdefault(classes[row] if classes[row] >= 0 else -1 - row, row)
    rows = [row for row in list(worst_of_class.values())[:WORST_IMAGES] if wrong_counts[row] > 0]
    shown = on_cpu(truth[rows], concepts[rows].to(truth))
    return [_described(evaluation, *image) for image in zip(rows, *shown, strict=True)]


def _described(evaluation: Evaluation, row: int, truth: Tensor, shares: Tensor) -> WrongImage:
    """With many concepts present, only those that are missed or added are named."""
    class_number = int(evaluation.rows.classes_on_host[row])
    class_name = evaluation.space.classes[class_number] if class_number >= 0 else ""
    true_words, words = _in_words(evaluation, truth.nan_to_num(0)), _in_words(evaluation, shares)
    if max(len(true_words), len(words)) > _MOST_WORDS:
        missed, added = (_in_words(evaluation, torch.relu(sign * (truth - shares))) for sign in (1, -1))
        parts = [f"{title} {some(names, 3)}" for title, names in (("without", missed), ("with", added)) if names]
        return WrongImage(id=evaluation.rows.ids[row], true=class_name or "unnamed", predicted="; ".join(parts))
    true = " ".join(true_words)
    if class_name and not set(true_words) <= set(class_name.split()):
        true = f"{true} ({class_name})".strip()
    elif class_name:
        true = class_name
    return WrongImage(id=evaluation.rows.ids[row], true=true, predicted=" ".join(words) or "no concept")


def _in_words(evaluation: Evaluation, shares: Tensor) -> list[str]:
    """Such as "square", "red|green" and "solid", where red and green tie."""
    groups, is_asserted = evaluation.test_groups, (shares > 0).tolist()
    free = [[concept] for concept in free_concepts(groups, len(shares))]
    words = ["|".join(evaluation.concepts[k] for k in group if is_asserted[k]) for group in groups + free]
    return [word for word in words if word]
