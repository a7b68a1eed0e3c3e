"""h*: the accuracy of the dataset's own rule on the concepts that the model's scores decode to."""

import numpy as np
import torch
from torch import Tensor

from ...metrics.calibration import fit_calibration
from ...metrics.decoding import confusion, decode, exact_share, tie_share
from ...metrics.intervals import accuracy
from ...reports.measurement import Measurement, rounded
from ...reports.records import GroupFigure, Remarks
from ...runtime.devices import on_cpu
from ..evaluation import Evaluation, shared
from ..tasks import MultilabelTask
from ..wrong_images import worst_images

TIE_LIMIT = 0.01


def task_remarks(evaluation: Evaluation) -> Remarks:
    return {"multilabel": True} if isinstance(evaluation.task, MultilabelTask) else {}


@shared
def _accuracy_by_image(evaluation: Evaluation) -> Tensor:
    rule_on_true_concepts(evaluation)  # a task without classes says so, before a model is asked for thresholds
    return evaluation.task.through_rule(evaluation.decoded(evaluation.test))


def h_star(evaluation: Evaluation) -> Measurement:
    right, concepts = _accuracy_by_image(evaluation), evaluation.decoded(evaluation.test)
    right, tied = on_cpu(right, tie_share(concepts, evaluation.model.has))
    ties = float(tied)
    notes = []
    if ties > TIE_LIMIT:
        notes = [f"Scores tie at the top of a group on {ties:.0%} of images, which lowers h*. Submit unrounded logits."]
    measurement = Measurement.of_accuracy(right, remarks=Remarks(ties=ties) | task_remarks(evaluation), notes=notes)
    if groups := evaluation.test_groups:
        measurement.detail["confusion"] = rounded(confusion(concepts, evaluation.truth, groups), 4)
    measurement.detail["worst_images"] = worst_images(evaluation, concepts)
    return measurement


def h_star_calibrated(evaluation: Evaluation) -> Measurement:
    rule_on_true_concepts(evaluation)
    has, scores = evaluation.model.has, evaluation.model.of(evaluation.tuning)
    groups = evaluation.test_groups and evaluation.reader.groups_in(evaluation.tuning)
    calibrate = fit_calibration(scores, evaluation.reader.rows(evaluation.tuning).truth, has, groups)
    concepts = decode(calibrate(evaluation.scores), has, evaluation.test_groups)
    return Measurement.of_accuracy(evaluation.task.through_rule(concepts))


def h_star_worst(evaluation: Evaluation) -> Measurement:
    rows_by_group = evaluation.reader.memo.once(("groups", evaluation.test), lambda: _image_groups(evaluation))
    right, possible = map(Tensor.numpy, on_cpu(_accuracy_by_image(evaluation), rule_on_true_concepts(evaluation)))
    means = {name: round(float(right[rows].mean()), 6) for name, rows in rows_by_group.items()}
    ceilings = {name: round(float(possible[rows].mean()), 6) for name, rows in rows_by_group.items()}
    worst = min(means, key=means.__getitem__)
    remarks = Remarks(group=worst, rows=len(rows_by_group[worst]))
    if min(ceilings.values()) < 1:  # then the lowest may be as good as can be, and the verdict needs another
        furthest = min(means, key=lambda name: means[name] - ceilings[name])
        value, low, high = accuracy(right[rows_by_group[furthest]])
        remarks["ceiling"] = ceilings[worst]
        remarks["furthest_below_its_ceiling"] = GroupFigure(
            value=value, low=low, high=high, group=furthest, ceiling=ceilings[furthest]
        )
    return Measurement.of_accuracy(
        torch.tensor(right[rows_by_group[worst]]), on_test_rows=False, remarks=remarks, detail={"groups": means}
    )


def acc_exact(evaluation: Evaluation) -> Measurement:
    concepts = evaluation.decoded(evaluation.test)
    return Measurement.of_accuracy(exact_share(concepts, evaluation.truth, evaluation.test_groups))


@shared
def rule_on_true_concepts(evaluation: Evaluation) -> Tensor:
    return evaluation.task.through_rule(evaluation.rows.likeliest)


def ceiling(evaluation: Evaluation) -> Measurement:
    right, remarks = rule_on_true_concepts(evaluation), task_remarks(evaluation)
    if evaluation.space.class_rule is None or remarks:
        remarks["fitted"] = True
    if (evaluation.task.ceiling_is_too_low() & (right.reshape(len(right), -1) < 1).any(dim=1)).any():
        remarks["floor"] = "concepts are unknown, or new to the rule"
    return Measurement.of_accuracy(right, remarks=remarks)


def _image_groups(evaluation: Evaluation) -> dict[str, np.ndarray]:
    """The test rows of each class, or of each of its subgroups where the dataset has any."""
    subgroups = evaluation.data.subgroups(*evaluation.test)
    evaluation.classes_of(evaluation.test)
    rows_by_group: dict[tuple[int, str], list[int]] = {}
    for row, group in enumerate(zip(evaluation.rows.classes_on_host.tolist(), subgroups, strict=True)):
        rows_by_group.setdefault(group, []).append(row)
    class_names = evaluation.space.classes
    return {
        f"{class_names[number]} {subgroup}".strip(): np.array(rows)
        for (number, subgroup), rows in sorted(rows_by_group.items())
        if number >= 0
    }
