"""sim∢ and sim_scores."""

from typing import Any

import torch
from torch import Tensor

from ..metrics import Undefined
from ..metrics.directions import as_logits, cosines, explained, least_squares, score_correlations
from ..reports.builder import Sheet
from .trial import Trial

EXACT = 0.999


def similarity(trial: Trial, sheet: Sheet) -> None:
    with sheet.measuring("sim", "sim_scores"):
        test = trial.bench.activations(*trial.test)
        weight = trial.scores.weight
        notes: dict[str, Any] = {}
        if weight is None:
            weight, notes = _recovered(trial, test)
        reference = trial.bench.reference.weight
        defined = (reference != 0).any(dim=1)  # a concept that is always present has no direction
        for key, values in (
            ("sim", cosines(weight, reference)),
            ("sim_scores", score_correlations(weight, reference, test)),
        ):
            values = values.masked_fill(~defined.to(values.device), torch.nan)
            sheet.put_concepts(key, values)
            sheet.put(key, values.nanmean(), **notes)


def _recovered(trial: Trial, test: Tensor) -> tuple[Tensor, dict[str, Any]]:
    """Directions from scores alone, and how well they explain the test scores."""
    scores = trial.scores
    train = scores.of("task", "train")
    low, high = train.amin(dim=0), train.amax(dim=0)
    two_valued, constant = ((train == low) | (train == high)).all(dim=0), low == high
    if (two_valued & ~constant).any() or constant.all():
        raise Undefined("Scores with no more than two values have no direction.")
    probabilities = scores.about.scale == "probability"
    fit_on, check_on = (
        as_logits(values, probabilities).masked_fill(constant.cpu() if constant.is_mps else constant, 0)
        for values in (train, trial.values)
    )
    fit = least_squares(trial.bench.activations("task", "train"), fit_on)
    worst = float(explained(fit, test, check_on).min())
    return fit.weight, {"approximate": worst < EXACT, "r2": round(worst, 6)}
