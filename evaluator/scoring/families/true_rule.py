"""h*: the accuracy of the dataset's own rule on the concepts that the model's scores decode to."""

import numpy as np
import torch
from torch import Tensor

from ...metrics.calibration import fit_calibration
from ...metrics.concepts import fewer_side
from ...metrics.decoding import confusion, decode, exact_share, free_concepts, tie_share
from ...metrics.limits import mean_of_cells, proportion, stacked
from ...metrics.undefined import Undefined
from ...reports.measurement import Measurement, rounded
from ...reports.records import Remarks
from ...runtime.devices import on_cpu
from ..evaluation import Evaluation, shared
from ..tasks import MultilabelTask
from ..thresholds import FEWEST
from ..wrong_images import worst_images

TIE_LIMIT = 0.01


def task_remarks(evaluation: Evaluation) -> Remarks:
    return {"multilabel": True} if isinstance(evaluation.task, MultilabelTask) else {}


@shared
def right_by_rule(evaluation: Evaluation) -> Tensor:
    rule_on_true_concepts(evaluation)  # a task without classes says so, before a model is asked for thresholds
    return evaluation.task.through_rule(evaluation.decoded(evaluation.test))


def h_star(evaluation: Evaluation) -> Measurement:
    right, concepts = right_by_rule(evaluation), evaluation.decoded(evaluation.test)
    right, tied = on_cpu(right, tie_share(concepts, evaluation.model.has))
    ties = float(tied)
    notes = []
    if ties > TIE_LIMIT:
        notes = [f"Scores tie at the top of a group on {ties:.0%} of images, which lowers h*. Submit unrounded logits."]
    return Measurement.of_accuracy(right, remarks=Remarks(ties=ties) | task_remarks(evaluation), notes=notes)


def h_star_calibrated(evaluation: Evaluation) -> Measurement:
    return Measurement.of_accuracy(right_once_calibrated(evaluation))


@shared
def right_once_calibrated(evaluation: Evaluation) -> Tensor:
    right_by_rule(evaluation)
    has = evaluation.model.has
    for scores, labels in evaluation.tuning_rows():
        if ((fewer_side(labels) >= FEWEST) | ~has).all():
            has_groups = evaluation.test_groups and evaluation.data.has_exclusive_groups("task")
            calibrate = fit_calibration(scores, labels, has, evaluation.test_groups if has_groups else [])
            return evaluation.task.through_rule(decode(calibrate(evaluation.scores), has, evaluation.test_groups))
    raise Undefined(f"It needs scores for the task's validation or train rows, with {FEWEST} labels of each kind.")


@shared
def by_group(evaluation: Evaluation) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each group of images, how far each is right, and how far it can be."""
    groups = evaluation.reader.memo.once(("groups", evaluation.test), lambda: _image_groups(evaluation))
    right, possible = map(Tensor.numpy, on_cpu(right_by_rule(evaluation), rule_on_true_concepts(evaluation)))
    return {name: (right[rows], possible[rows]) for name, rows in groups.items() if not np.isnan(right[rows]).all()}


def h_star_worst(evaluation: Evaluation) -> Measurement:
    groups = by_group(evaluation)
    figures = stacked([mean_of_cells(right) for right, _ in groups.values()])
    means = dict(zip(groups, figures.value.round(6).tolist(), strict=True))
    worst = min(means, key=means.__getitem__)
    right, possible = groups[worst]
    remarks = Remarks(group=worst, rows=len(right))
    if (possible < 1).any():
        remarks["ceiling"] = round(float(np.nanmean(possible)), 6)
    return Measurement(*figures.lowest(), remarks=remarks, detail={"groups": means})


def acc_exact(evaluation: Evaluation) -> Measurement:
    concepts, truth, groups = evaluation.decoded(evaluation.test), evaluation.truth, evaluation.test_groups
    measurement = Measurement.of_accuracy(exact_share(concepts, truth, groups))
    if groups:
        matrix = confusion(concepts, truth, groups).cpu()
        positives = (evaluation.on_host.truth == 1).sum(dim=0).numpy()
        positives[free_concepts(groups, len(matrix))] = 0
        measurement.more_per_concept["wins_its_group"] = proportion(matrix.diagonal().numpy() * positives, positives)
        measurement.detail["confusion"] = rounded(matrix, 4)
    measurement.detail["worst_images"] = worst_images(evaluation, concepts)
    return measurement


@shared
def rule_on_true_concepts(evaluation: Evaluation) -> Tensor:
    """With NaN for an image whose concepts are not all known."""
    right = evaluation.task.through_rule(evaluation.rows.likeliest)
    return right.masked_fill(evaluation.rows.is_guessed.view(-1, *[1] * (right.ndim - 1)), torch.nan)


def ceiling(evaluation: Evaluation) -> Measurement:
    right, remarks = rule_on_true_concepts(evaluation).cpu(), task_remarks(evaluation)
    if right.isnan().all():
        raise Undefined("No test image has its class and all its concepts known.")
    if evaluation.space.class_rule is None or remarks:
        remarks["fitted"] = True
    if (evaluation.task.new_to_the_rule().cpu() & (right.reshape(len(right), -1) < 1).any(dim=1)).any():
        remarks["floor"] = "some combinations are new to the rule"
    unknown = int(evaluation.rows.is_guessed.sum()) if right.isnan().any() else 0
    notes = [f"The ceiling leaves out {unknown:,} images whose concepts are not all known."] if unknown else []
    return Measurement.of_accuracy(right, remarks=remarks, notes=notes)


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
