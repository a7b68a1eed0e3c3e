"""What correcting concepts gains: through the model's own head if it hands one over, and otherwise through h's."""

from collections.abc import Callable

import torch
from torch import Tensor

from elements_gen import Part

from ...fitting.heads import fit_head
from ...metrics.leakage import corrected_scores, intervention_curve
from ...metrics.undefined import Undefined
from ...reports.measurement import Measurement, rounded
from ...reports.registry import metric
from ...submissions.scorer import ClassPredictions
from ..class_numbers import dataset_numbers, require_the_datasets_numbering
from ..evaluation import TRAIN, Evaluation

Classify = Callable[[Tensor], Tensor]
"""From the test cells (n, K) that are corrected to a class for each image."""


@metric(better="higher", tolerance=0.02, origin="Koh et al.", changed_in=2)
def intervention(evaluation: Evaluation) -> Measurement:
    """Mean class accuracy as 0 to K concepts are corrected."""
    classes = evaluation.classes
    classify = _through_own_head(evaluation)
    if classify is None:
        classify, covers = _through_fitted_head(evaluation), "scores"
    elif evaluation.model.embeddings(evaluation.test) is None:
        covers = "the model's own head"
    else:
        covers = "embeddings"
    curve = intervention_curve(classify, classes, len(evaluation.concepts))
    return Measurement(curve.mean(), remarks={"covers": covers}, detail={"intervention": rounded(curve, 4)})


def _through_own_head(evaluation: Evaluation) -> Classify | None:
    model, bench = evaluation.model, evaluation.bench

    def intervene(part: Part, corrected: Tensor | None = None) -> ClassPredictions | None:
        rows = bench.rows(*part)
        cells = torch.zeros_like(rows.scored) if corrected is None else corrected
        truth, cells = model.in_models_order(rows.truth), model.in_models_order(cells)
        return model.scorer.classes_after_intervening(bench.images(part), truth, cells)

    def predict(part: Part, corrected: Tensor | None = None) -> ClassPredictions:
        predictions = intervene(part, corrected)
        assert predictions is not None
        return predictions

    if intervene(evaluation.test) is None:
        return None
    require_the_datasets_numbering(evaluation, predict)
    return lambda corrected: dataset_numbers(evaluation, predict(evaluation.test, corrected))


def _through_fitted_head(evaluation: Evaluation) -> Classify:
    evaluation.require_seen_classes()
    model, scores = evaluation.model, evaluation.scores
    if not model.has.any():
        raise Undefined("No column matches a concept.")
    head = evaluation.head
    if model.extra:  # they count for h alone
        head = fit_head(model.of(TRAIN)[:, model.has], evaluation.classes_of(TRAIN), evaluation.class_count)
    true_scores = corrected_scores(model.of(TRAIN), evaluation.truth)

    def classify(corrected: Tensor) -> Tensor:
        return head(torch.where(corrected, true_scores, scores)[:, model.has]).argmax(dim=1)

    return classify
