"""Each concept on its own."""

from contextlib import suppress

import torch
from torch import Tensor

from ...metrics import concepts
from ...metrics.undefined import Undefined
from ...reports.measurement import Measurement
from ..evaluation import Evaluation, shared


@shared
def _right_cells(evaluation: Evaluation) -> Tensor:
    truth = evaluation.rows.only_scored(evaluation.truth)
    return concepts.correct(evaluation.decisions, truth, evaluation.model.has).cpu()


def acc_task(evaluation: Evaluation) -> Measurement:
    right = _right_cells(evaluation)
    balanced = concepts.balanced_accuracy(evaluation.decisions, evaluation.rows.only_scored(evaluation.truth))
    return Measurement.of_accuracy(
        right, per_concept=right.nanmean(dim=0), more_per_concept={"balanced_accuracy": balanced}
    )


def acc_task_worst(evaluation: Evaluation) -> Measurement:
    right = _right_cells(evaluation)
    worst = int(right.nanmean(dim=0).nan_to_num(torch.inf).argmin())
    return Measurement.of_accuracy(right[:, worst], on_test_rows=False, remarks={"group": evaluation.concepts[worst]})


@shared
def acc_aux(evaluation: Evaluation) -> Measurement:
    part = evaluation.training.part(evaluation.test.split)
    present = evaluation.model.of(part) > _training_thresholds(evaluation)
    right = concepts.correct(present, evaluation.training.labels(part), evaluation.model.has)
    return Measurement.of_accuracy(right, on_test_rows=False, per_concept=right.nanmean(dim=0))


def _training_thresholds(evaluation: Evaluation) -> Tensor | float:
    """Unscaled scores take them from the training domain and its labels, so that no task label is read."""
    if evaluation.model.about.scale != "unscaled":
        return evaluation.thresholds
    for split in ("validation", "train") if evaluation.test.split != "validation" else ("train",):
        with suppress(Undefined):
            part = evaluation.training.part(split)
            labels = evaluation.training.labels(part)
            if not labels.isnan().all():
                return concepts.best_thresholds(evaluation.model.of(part), labels)
    raise Undefined(
        f"Unscaled scores take these thresholds from the validation or train rows of {evaluation.training.domain}, "
        "and the submission has no scores for either."
    )


def auroc(evaluation: Evaluation) -> Measurement:
    truth = evaluation.rows.only_scored(evaluation.truth)
    return Measurement.of_concepts(concepts.auroc_by_concept(evaluation.scores, truth))
