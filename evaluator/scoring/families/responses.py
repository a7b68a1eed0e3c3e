"""The causal metrics: test scenes are drawn again with one thing changed, and the model is run on them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from elements_gen import NUISANCES, Scenes, every_change

from ...metrics import causal
from ...metrics.half_samples import mean_over_halves
from ...metrics.undefined import Undefined
from ...reports.measurement import Measurement, rounded
from ..evaluation import Evaluation, shared

SCENES = 72


def _drops(evaluation: Evaluation, changed: Scenes, test_rows: np.ndarray) -> Tensor:
    """How far each score falls from `test_rows` to `changed`, in units of its absent-to-present move."""
    scores = evaluation.scores
    before, after = scores[torch.tensor(test_rows, device=scores.device)], evaluation.model.of_scenes(changed)
    return ((before - after) / causal.units(scores, evaluation.truth)).float()


@shared
def _responses(evaluation: Evaluation) -> tuple[Callable[[Tensor | slice], Tensor], int]:
    """The (K, K) matrix of responses as a function of some of the scenes, and the number of pairs behind it."""
    changed, test_rows, removed = every_change(evaluation.scenes[:SCENES])
    if not len(changed):
        raise Undefined("No group has a second concept to change to.")
    # A concept that never varies among the test rows gives its score no unit to be measured in.
    drops, varies = _drops(evaluation, changed, test_rows).cpu(), evaluation.truth.std(dim=0).cpu() > 0

    def of_scenes(scenes: Tensor | slice) -> Tensor:
        pairs = torch.isin(torch.tensor(test_rows), torch.arange(SCENES)[scenes])
        return causal.response_matrix(drops[pairs], torch.tensor(removed)[pairs]).masked_fill(~varies, torch.nan)

    return of_scenes, len(changed)


def _over_scenes(figures: Callable[[Tensor | slice], Tensor], count: int, **fields: Any) -> Measurement:
    """The mean of `figures`, with its interval over `count` scenes."""
    value, in_halves = figures(slice(None)).nanmean(), mean_over_halves(figures, count)
    return Measurement.of_half_samples(value, in_halves, math.inf, **fields)


def sensitivity(evaluation: Evaluation) -> Measurement:
    of_scenes, pairs = _responses(evaluation)
    matrix = of_scenes(slice(None))
    return _over_scenes(
        lambda scenes: of_scenes(scenes).diagonal(),
        min(SCENES, len(evaluation.rows.ids)),
        lowest=-math.inf,
        per_concept=matrix.diagonal(),
        remarks={"pairs": pairs},
        detail={"responses": rounded(matrix, 4)},
    )


def cross_talk(evaluation: Evaluation) -> Measurement:
    (of_scenes, _), has = _responses(evaluation), evaluation.model.has.cpu()
    return _over_scenes(
        lambda scenes: causal.cross_talk(causal.with_missing(of_scenes(scenes), has), evaluation.space.rivals),
        min(SCENES, len(evaluation.rows.ids)),
    )


def _drift(evaluation: Evaluation, nuisance: str) -> Measurement:
    scenes = evaluation.scenes[:SCENES]
    changed = NUISANCES[nuisance](scenes)
    differs = (changed.objects != scenes.objects).any(axis=1) | (changed.ground != scenes.ground)
    if not differs.any():
        raise Undefined(f"The {nuisance} of these scenes cannot change without hiding a concept.")
    moves, has = _drops(evaluation, changed[differs], np.flatnonzero(differs)).abs().cpu(), evaluation.model.has.cpu()

    def of_scenes(rows: Tensor | slice) -> Tensor:
        return causal.with_missing(moves[rows].mean(dim=0), has)

    return _over_scenes(of_scenes, len(moves), per_concept=of_scenes(slice(None)))


def invariance_position(evaluation: Evaluation) -> Measurement:
    return _drift(evaluation, "position")


def invariance_size(evaluation: Evaluation) -> Measurement:
    return _drift(evaluation, "size")


def invariance_background(evaluation: Evaluation) -> Measurement:
    return _drift(evaluation, "background")
