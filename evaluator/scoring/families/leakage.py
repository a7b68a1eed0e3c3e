"""What a concept's output tells beyond the concept: from scores, or from embeddings where a model hands them over."""

import torch
from torch import Tensor

from ...metrics import leakage as measures
from ...metrics.undefined import Undefined
from ...reports.measurement import Measurement, rounded
from ...reports.records import Remarks
from ..evaluation import Evaluation
from ..tasks import TRAIN

MAX_PAIRED_CONCEPTS = 2000


def _train_embeddings(evaluation: Evaluation) -> Tensor:
    embeddings = evaluation.model.embeddings(TRAIN)
    assert embeddings is not None
    return embeddings


def _covers(embeddings: Tensor | None) -> Remarks:
    return {"covers": "scores only" if embeddings is None else "embeddings"}


def leakage(evaluation: Evaluation) -> Measurement:
    task, test, has = evaluation.class_task, evaluation.test, evaluation.model.has
    scores, classes = task.with_known_class(evaluation.scores, test)
    truth, _ = task.with_known_class(evaluation.truth, test)
    embeddings = evaluation.model.embeddings(test)
    losses = torch.full_like(truth, torch.inf)
    if embeddings is not None:
        task.require_seen_classes()
        train = task.with_known_class(_train_embeddings(evaluation))
        losses = measures.embedding_losses(*train, *task.with_known_class(embeddings, test))
    losses = losses.masked_fill(~has, 0)  # a concept that the model lacks counts as if it named the class
    leaks = measures.leakage(scores, losses, truth, classes, task.class_count)
    return Measurement.of_half_samples(leaks, remarks=_covers(embeddings))


def impurity(evaluation: Evaluation) -> Measurement:
    if (count := len(evaluation.concepts)) > MAX_PAIRED_CONCEPTS:
        raise Undefined(
            f"It compares each pair of the {count:,} concepts. The limit is {MAX_PAIRED_CONCEPTS:,} concepts."
        )
    truth, embeddings, has = (
        evaluation.on_host.truth,
        evaluation.model.embeddings(evaluation.test),
        evaluation.model.has.cpu(),
    )
    matrices = measures.purity(evaluation.on_host.scores[..., None] if embeddings is None else embeddings, truth)
    ideals = evaluation.reader.memo.once(("purity", evaluation.test), lambda: measures.purity(truth[..., None], truth))
    figure, error = measures.impurity_over_folds(matrices, ideals, has)
    detail = {"purity": rounded(matrices.nanmean(dim=0), 4)}
    return Measurement.with_error(figure, error, len(matrices) - 1, remarks=_covers(embeddings), detail=detail)
