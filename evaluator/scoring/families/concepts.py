"""Each concept on its own."""

import torch
from torch import Tensor

from ...metrics import concepts
from ...reports.measurement import Measurement
from ...reports.registry import metric
from ..evaluation import Evaluation, shared


@shared
def _right_cells(evaluation: Evaluation) -> Tensor:
    return concepts.correct(evaluation.decisions, evaluation.rows.only_scored(evaluation.truth), evaluation.model.has)


@metric("acc task", better="higher", origin="paper", concept_columns={"acc_task": "acc"})
def acc_task(evaluation: Evaluation) -> Measurement:
    """Mean concept accuracy on the test rows."""
    right = _right_cells(evaluation)
    return Measurement.of_accuracy(right, per_concept=right.nanmean(dim=0))


@metric("acc worst concept", better="higher", origin="ours")
def acc_task_worst(evaluation: Evaluation) -> Measurement:
    """The lowest of those accuracies."""
    right = _right_cells(evaluation)
    worst = int(right.nanmean(dim=0).nan_to_num(torch.inf).argmin())
    return Measurement.of_accuracy(right[:, worst], on_test_rows=False, remarks={"group": evaluation.concepts[worst]})


@metric("acc aux", better="higher", origin="paper", concept_columns={})
@shared
def acc_aux(evaluation: Evaluation) -> Measurement:
    """The same in the training domain, on the labels trained with."""
    part = evaluation.training.part("test")
    present = evaluation.model.of(part) > evaluation.thresholds
    right = concepts.correct(present, evaluation.training.labels(part), evaluation.model.has)
    return Measurement.of_accuracy(right, on_test_rows=False, per_concept=right.nanmean(dim=0))


@metric("AUROC", better="higher", origin="ours")
def auroc(evaluation: Evaluation) -> Measurement:
    """Mean concept AUROC on the test rows."""
    scores, truth = evaluation.scores, evaluation.truth
    areas = [
        concepts.auroc(scores[rows, concept, None], truth[rows, concept, None])[0, 0]
        for concept, rows in enumerate(evaluation.rows.scored.T)
    ]
    return Measurement.of_concepts(torch.stack(areas))
