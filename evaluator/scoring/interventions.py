"""The intervention curve, leakage and impurity: from scores, or from embeddings where a model hands them over."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from ..bench.bench import Part
from ..metrics import leakage as measures
from ..reports.builder import Sheet, plain
from ..submissions.models import LiveModel
from .own_head import require_the_datasets_numbering
from .trial import Trial


def _embeddings(trial: Trial, domain: str, split: str) -> Tensor | None:
    """(n, the model's columns, e)."""
    live = trial.scores.live
    part = trial.scores.covers(domain, split)
    embeddings = live.outputs[part].get("embeddings") if live else None
    return None if embeddings is None else embeddings.float().to(trial.bench.device)


def _through_own_head(trial: Trial, live: LiveModel) -> Callable[[Tensor], Tensor]:
    scores = trial.scores
    # From the dataset's order to the model's; a column that matches no concept is never corrected.
    order = [scores.matched.index(column) if column in scores.matched else -1 for column in range(len(scores.columns))]
    names = live.parts.classes or trial.bench.vocabulary.classes
    dataset_numbers = torch.tensor([trial.bench.vocabulary.classes.index(name) for name in names])

    def in_models_order(cells: Tensor) -> Tensor:
        return torch.cat([cells, torch.zeros_like(cells[:, :1])], dim=1)[:, order]

    def classify(part: Part, cells: Tensor) -> Tensor:
        truth = trial.bench.rows(*part).truth
        indices = live.classes_after_intervening(part, in_models_order(truth), in_models_order(cells))
        return dataset_numbers.to(indices.device)[indices]

    def uncorrected(part: Part) -> Tensor:
        return classify(part, torch.zeros_like(trial.bench.rows(*part).scored))

    if live.parts.classes is None:
        require_the_datasets_numbering(trial, uncorrected, sized=True)
    return partial(classify, trial.test)


def _through_fitted_head(trial: Trial) -> Callable[[Tensor], Tensor]:
    trial.require_seen_classes()
    scores = trial.scores
    submitted = scores.submitted(*trial.test)
    right = measures.corrected_scores(scores.of("task", "train"), trial.rows.truth)

    def classify(cells: Tensor) -> Tensor:
        mixed = torch.where(cells, right, trial.values)[:, scores.has]
        return trial.head(torch.cat([mixed, submitted[:, mixed.shape[1] :]], dim=1)).argmax(dim=1)

    return classify


def intervention(trial: Trial, sheet: Sheet) -> None:
    live = trial.scores.live
    with sheet.measuring("intervention"):
        classes = trial.classes(*trial.test)
        if live and live.parts.intervene:
            classify = _through_own_head(trial, live)
            covers = "embeddings" if "embeddings" in live.outputs[trial.test] else "the model's own head"
        else:
            classify, covers = _through_fitted_head(trial), "scores"
        curve = measures.intervention_curve(classify, classes, trial.rows.truth.shape[1])
        sheet.detail["intervention"] = plain(curve, 4)
        sheet.put("intervention", curve.mean(), covers=covers)


def leakage(trial: Trial, sheet: Sheet) -> None:
    scores, truth = trial.scores, trial.rows.truth
    test = _embeddings(trial, *trial.test)
    covers = "scores only" if test is None else "embeddings"

    def train_and_test() -> tuple[Tensor, Tensor]:
        train = _embeddings(trial, "task", "train")
        assert train is not None and test is not None
        return scores.aligned(train), scores.aligned(test)

    with sheet.measuring("leakage"):
        classes = trial.classes(*trial.test)
        leaks = measures.score_leakage(trial.values, truth, classes)
        if test is not None:
            trial.require_seen_classes()
            fit_on, check_on = train_and_test()
            leaks = leaks.maximum(
                measures.embedding_leakage(fit_on, trial.classes("task", "train"), check_on, truth, classes)
            )
        sheet.put_concepts("leakage", leaks)
        sheet.put("leakage", leaks.mean(), covers=covers)
    with sheet.measuring("impurity"):
        if test is None:
            matrix = measures.purity(trial.values, truth)
        else:
            fit_on, check_on = train_and_test()
            matrix = measures.embedding_purity(fit_on, trial.bench.rows("task", "train").truth, check_on, truth)
        sheet.detail["purity"] = plain(matrix, 4)
        sheet.put("impurity", measures.impurity(matrix, truth), covers=covers)
