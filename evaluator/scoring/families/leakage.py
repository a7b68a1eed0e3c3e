"""What a concept's output tells beyond the concept: from scores, or from embeddings where a model hands them over."""

import torch
from torch import Tensor

from ...metrics import leakage as measures
from ...metrics.half_samples import Halve, over_half_samples
from ...reports.measurement import Measurement, rounded
from ...reports.records import Remarks
from ...runtime.devices import on_cpu
from ..evaluation import Evaluation
from ..tasks import TRAIN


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

    def on_rows(rows: Tensor | slice, seed: int, shuffles: int) -> Tensor:
        from_scores = measures.score_leakage(scores[rows], truth[rows], classes[rows], seed, shuffles, task.class_count)
        from_embeddings = measures.leakage_from_losses(losses[rows], truth[rows], classes[rows], task.class_count)
        return from_scores.maximum(from_embeddings)

    def in_half(halve: Halve, seed: int) -> Tensor:
        return on_rows(halve(len(classes)), seed, shuffles=2).nanmean()

    leaks, in_halves = on_cpu(on_rows(slice(None), 0, measures.SHUFFLES), over_half_samples(in_half, truth.device))
    return Measurement.of_half_samples(leaks.nanmean(), in_halves, 1, per_concept=leaks, remarks=_covers(embeddings))


def impurity(evaluation: Evaluation) -> Measurement:
    """Its interval is the jackknife's, over the folds."""
    truth, embeddings, has = evaluation.truth, evaluation.model.embeddings(evaluation.test), evaluation.model.has.cpu()
    matrices = measures.purity(evaluation.scores[..., None] if embeddings is None else embeddings, truth)
    ideals = evaluation.reader.memo.once(("purity", evaluation.test), lambda: measures.purity(truth[..., None], truth))

    def of_folds(folds: list[int]) -> Tensor:
        return measures.impurity(matrices[folds].nanmean(dim=0), ideals[folds].nanmean(dim=0), has)

    count = len(matrices)
    without_one = torch.stack([of_folds([fold for fold in range(count) if fold != left]) for left in range(count)])
    error = float(without_one.nan_to_num(1).std()) * (count - 1) / count**0.5
    detail = {"purity": rounded(matrices.nanmean(dim=0), 4)}
    value = of_folds(list(range(count)))
    return Measurement.with_error(value, error, count - 1, 2, remarks=_covers(embeddings), detail=detail)
