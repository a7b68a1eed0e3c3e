"""What a concept's output tells beyond the concept: from scores, or from embeddings where a model hands them over."""

import torch
from torch import Tensor

from ...metrics import leakage as measures
from ...reports.measurement import Measurement, rounded
from ...reports.registry import metric
from ..evaluation import TRAIN, Evaluation


def _train_embeddings(evaluation: Evaluation) -> Tensor:
    embeddings = evaluation.model.embeddings(TRAIN)
    assert embeddings is not None
    return embeddings


def _covers(embeddings: Tensor | None) -> dict[str, str]:
    return {"covers": "scores only" if embeddings is None else "embeddings"}


@metric(better="lower", origin="Parisini et al.", changed_in=2, concept_columns={})
def leakage(evaluation: Evaluation) -> Measurement:
    """Class information beyond the concept's own; best 0."""
    truth, classes = evaluation.truth, evaluation.classes
    leaks = measures.score_leakage(evaluation.scores, truth, classes)
    embeddings = evaluation.model.embeddings(evaluation.test)
    if embeddings is not None:
        evaluation.require_seen_classes()
        train, train_classes = _train_embeddings(evaluation), evaluation.classes_of(TRAIN)
        leaks = leaks.maximum(measures.embedding_leakage(train, train_classes, embeddings, truth, classes))
    leaks = torch.where(evaluation.model.has, leaks, measures.largest_leakage(truth, classes))
    return Measurement(leaks.mean(), per_concept=leaks, remarks=_covers(embeddings))


@metric(better="lower", origin="Espinosa Zarlenga et al.", changed_in=2)
def impurity(evaluation: Evaluation) -> Measurement:
    """Information about other concepts; best 0."""
    truth, embeddings = evaluation.truth, evaluation.model.embeddings(evaluation.test)
    if embeddings is None:
        matrix = measures.purity(evaluation.scores, truth)
    else:
        train = _train_embeddings(evaluation)
        matrix = measures.embedding_purity(train, evaluation.bench.rows(*TRAIN).truth, embeddings, truth)
    detail = rounded(matrix, 4)
    return Measurement(
        measures.impurity(matrix, truth, evaluation.model.has), remarks=_covers(embeddings), detail={"purity": detail}
    )
