"""Each concept on its own."""

import numpy as np
import torch
from torch import Tensor

from ...metrics import concepts
from ...metrics.detection import ByConcept, Decisions, areas, average_precision
from ...metrics.intervals import of_average_precision
from ...metrics.limits import Uncertain, proportion
from ...metrics.undefined import Undefined
from ...reports.measurement import Measurement
from ...reports.verdict import some
from ..evaluation import Evaluation, shared
from ..thresholds import chosen_thresholds, tuning_rows


@shared
def right_cells(evaluation: Evaluation) -> Tensor:
    return concepts.correct(evaluation.decisions, evaluation.decided_truth, evaluation.model.has).cpu()


@shared
def decisions(evaluation: Evaluation) -> Decisions:
    return Decisions(evaluation.on_host.decisions, evaluation.on_host.decided_truth)


@shared
def rankings(evaluation: Evaluation) -> ByConcept:
    return areas(evaluation.on_host.scores, evaluation.on_host.ranked_truth)


def _each_accuracy(right: Tensor) -> Uncertain:
    return proportion(right.nansum(dim=0).double().numpy(), (~right.isnan()).sum(dim=0).numpy())


def acc_task(evaluation: Evaluation) -> Measurement:
    right = right_cells(evaluation)
    left_out = [name for name, has_none in zip(evaluation.concepts, right.isnan().all(dim=0), strict=True) if has_none]
    return Measurement.of_accuracy(
        right,
        per_concept=_each_accuracy(right),
        more_per_concept={"balanced_accuracy": decisions(evaluation).balanced_accuracy},
        notes=[f"For want of labels, means over concepts leave out {some(left_out, 20)}."] if left_out else [],
    )


def acc_task_worst(evaluation: Evaluation) -> Measurement:
    each = _each_accuracy(right_cells(evaluation))
    if np.isnan(each.value).all():
        raise Undefined("No row has a label to compare with.")
    return Measurement(*each.lowest(), remarks={"group": evaluation.concepts[int(np.nanargmin(each.value))]})


@shared
def acc_aux(evaluation: Evaluation) -> Measurement:
    """Unscaled scores take their thresholds from the training domain and its labels, so that no task label is read."""
    model, training = evaluation.model, evaluation.training
    part = training.part(evaluation.test.split)
    scores, labels = model.of(part), training.labels(part)
    if model.about.scale == "unscaled":
        chosen = chosen_thresholds(tuning_rows(model.of, training.labels, part.domain, part), scores, labels)
        thresholds, labels = chosen.on_scored_rows, labels.masked_fill(chosen.each.isnan() & model.has, torch.nan)
    else:
        thresholds = evaluation.thresholds.each
    right = concepts.correct(scores > thresholds, labels, model.has).cpu()
    return Measurement.of_accuracy(right, on_test_rows=False, per_concept=_each_accuracy(right))


def auroc(evaluation: Evaluation) -> Measurement:
    scores, labels = evaluation.on_host.scores, evaluation.on_host.ranked_truth
    precisions, positives = average_precision(scores, labels).double().numpy(), (labels == 1).sum(dim=0).numpy()
    with_limits = of_average_precision(precisions, positives)
    return Measurement.by_concept(rankings(evaluation), more_per_concept={"average_precision": with_limits})


def f1(evaluation: Evaluation) -> Measurement:
    decided = decisions(evaluation)
    return Measurement.by_concept(
        decided.f1, more_per_concept={"precision": decided.precision, "recall": decided.recall}
    )


def within_class(evaluation: Evaluation, columns: list[int] | slice = slice(None)) -> ByConcept:
    evaluation.classes_of(evaluation.test)
    classes, on_host = torch.from_numpy(evaluation.rows.classes_on_host), evaluation.on_host
    labels = on_host.ranked_truth.masked_fill((classes < 0)[:, None], torch.nan)
    return areas(on_host.scores[:, columns], labels[:, columns], classes.clamp(min=0))


def auroc_within_class(evaluation: Evaluation) -> Measurement:
    figures = within_class(evaluation)
    if np.isnan(figures.mean.value):
        raise Undefined("No concept is both present and absent among the images of one class.")
    return Measurement.by_concept(figures)
