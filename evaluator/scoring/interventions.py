"""The intervention curve, leakage and impurity: from scores, or from embeddings where a model hands them over."""

import torch
from torch import Tensor

from ..metrics import leakage as measures
from ..sheet import Sheet, plain
from ..submissions.models import evaluating
from .trial import Trial


def _embeddings(trial: Trial, domain: str, split: str) -> Tensor | None:
    """(n, the model's columns, e)."""
    live = trial.scores.live
    part = trial.scores.covers(domain, split)
    return live.outputs[part].get("embeddings") if live else None


def intervention(trial: Trial, sheet: Sheet) -> None:
    scores, live, truth = trial.scores, trial.scores.live, trial.rows.truth
    with sheet.measuring("intervention"):
        classes, embeddings = trial.classes(*trial.test), _embeddings(trial, *trial.test)
        if live and live.intervene and embeddings is not None:
            covers, intervene = "embeddings", live.intervene
            # From the dataset's order to the model's; a column that matches no concept is never corrected.
            order = [scores.matched.index(n) if n in scores.matched else -1 for n in range(len(scores.columns))]

            def own(cells: Tensor) -> Tensor:
                return torch.cat([cells, torch.zeros_like(cells[:, :1])], dim=1)[:, order].to(live.home)

            def classify(cells: Tensor) -> Tensor:
                with torch.no_grad(), evaluating(live.model):
                    return torch.as_tensor(intervene(embeddings.to(live.home), own(truth), own(cells))).to(truth.device)
        else:
            trial.require_seen_classes()
            covers, submitted = "scores", scores.submitted(*trial.test)
            right = measures.corrected_scores(scores.of("task", "train"), truth)

            def classify(cells: Tensor) -> Tensor:
                mixed = torch.where(cells, right, trial.values)[:, scores.has]
                return trial.head(torch.cat([mixed, submitted[:, mixed.shape[1] :]], dim=1))

        curve = measures.intervention_curve(classify, classes, truth.shape[1])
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
