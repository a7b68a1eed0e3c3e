"""h*: the accuracy of the dataset's own rule on the concepts that the model's scores decode to."""

import numpy as np
import torch
from torch import Tensor

from ...metrics.calibration import fit_calibration
from ...metrics.decoding import confusion, decode, free_concepts, tie_share
from ...reports.measurement import Measurement, rounded
from ...reports.records import WrongImage
from ...reports.registry import metric
from ..evaluation import VALIDATION, Evaluation, shared

TIE_LIMIT = 0.01
WORST_IMAGES = 8


def rule_accuracy(evaluation: Evaluation, concepts: Tensor) -> Tensor:
    """Each test image's chance (n,) that the true rule names its class from decoded `concepts` (n, K)."""
    classes = evaluation.classes
    return evaluation.true_rule(concepts).gather(1, classes[:, None])[:, 0]


@shared
def _accuracy_by_image(evaluation: Evaluation) -> Tensor:
    return rule_accuracy(evaluation, evaluation.decoded(evaluation.test))


@metric("h*", better="higher", tolerance=0.002, origin="paper")
def h_star(evaluation: Evaluation) -> Measurement:
    """Accuracy of the true rule: the top score in each group names the class."""
    right, concepts = _accuracy_by_image(evaluation), evaluation.decoded(evaluation.test)
    ties = float(tie_share(concepts, evaluation.model.has))
    notes = []
    if ties > TIE_LIMIT:
        notes = [f"Scores tie at the top of a group on {ties:.0%} of images, which lowers h*. Submit unrounded logits."]
    confused = rounded(confusion(concepts, evaluation.truth, evaluation.groups), 4)
    return Measurement.of_accuracy(
        right,
        remarks={"ties": ties},
        notes=notes,
        detail={"confusion": confused, "worst_images": _worst_images(evaluation, concepts)},
    )


@metric("h* calibrated", short_title="h* cal.", better="higher", origin="ours")
def h_star_calibrated(evaluation: Evaluation) -> Measurement:
    """h* after refitting each score's scale and offset."""
    has, groups = evaluation.model.has, evaluation.groups
    evaluation.classes_of(evaluation.test)
    scores = evaluation.model.of(VALIDATION)
    evaluation.classes_of(VALIDATION)
    calibrate = fit_calibration(scores, evaluation.bench.rows(*VALIDATION).truth, has, groups)
    return Measurement.of_accuracy(rule_accuracy(evaluation, decode(calibrate(evaluation.scores), has, groups)))


@metric("h* worst group", short_title="h* worst", better="higher", tolerance=0.1, origin="ours")
def h_star_worst(evaluation: Evaluation) -> Measurement:
    """h* on the class, and ground, where it is lowest."""
    right = _accuracy_by_image(evaluation).cpu().numpy()
    rows_by_group = evaluation.bench.memo.once(("groups", evaluation.test), lambda: _image_groups(evaluation))
    means = {name: round(float(right[rows].mean()), 6) for name, rows in rows_by_group.items()}
    worst = min(means, key=means.__getitem__)
    return Measurement.of_accuracy(
        torch.tensor(right[rows_by_group[worst]]),
        on_test_rows=False,
        remarks={"group": worst, "rows": len(rows_by_group[worst])},
        detail={"groups": means},
    )


@shared
def rule_on_true_concepts(evaluation: Evaluation) -> Tensor:
    return rule_accuracy(evaluation, evaluation.truth)


@metric(origin="ours")
def ceiling(evaluation: Evaluation) -> Measurement:
    """Accuracy of the true rule on the true concepts: what the concepts allow."""
    return Measurement.of_accuracy(rule_on_true_concepts(evaluation))


def _image_groups(evaluation: Evaluation) -> dict[str, np.ndarray]:
    """The test rows of each class, or of each of its subgroups where the dataset has any."""
    subgroups = evaluation.bench.data.subgroups(*evaluation.test)
    rows_by_group: dict[tuple[int, str], list[int]] = {}
    for row, group in enumerate(zip(evaluation.classes.tolist(), subgroups, strict=True)):
        rows_by_group.setdefault(group, []).append(row)
    class_names = evaluation.bench.vocabulary.classes
    return {
        f"{class_names[number]} {subgroup}".strip(): np.array(rows)
        for (number, subgroup), rows in sorted(rows_by_group.items())
    }


def _worst_images(evaluation: Evaluation, concepts: Tensor) -> list[WrongImage]:
    """Where most concepts go wrong, and among those by the widest margin; one image for each class."""
    truth, classes = evaluation.truth, evaluation.classes.tolist()
    free = free_concepts(evaluation.groups, truth.shape[1])
    wrong_counts = ((1 - concepts) * truth).sum(dim=1) + (concepts * (1 - truth))[:, free].sum(dim=1)
    margins = (evaluation.scores * (concepts - truth)).sum(dim=1)
    badness = wrong_counts + 0.5 * margins / margins.abs().max().clamp(min=1e-30)
    worst_of_class: dict[int, int] = {}
    for row in badness.argsort(descending=True, stable=True).tolist():
        worst_of_class.setdefault(classes[row], row)
    return [
        WrongImage(
            id=evaluation.rows.ids[row],
            true=evaluation.bench.vocabulary.classes[classes[row]],
            predicted=_in_words(evaluation, concepts[row].tolist()),
        )
        for row in list(worst_of_class.values())[:WORST_IMAGES]
        if wrong_counts[row] > 0
    ]


def _in_words(evaluation: Evaluation, shares: list[float]) -> str:
    """Such as "square red|green solid", where red and green tie."""
    free = [[concept] for concept in free_concepts(evaluation.groups, len(shares))]
    words = []
    for group in evaluation.groups + free:
        words.append("|".join(evaluation.concepts[concept] for concept in group if shares[concept] > 0))
    return " ".join(filter(None, words))
