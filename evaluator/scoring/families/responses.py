"""The causal metrics: test scenes are drawn again with one thing changed, and the model is run on them."""

import numpy as np
import torch
from torch import Tensor

from elements_gen import NUISANCES, Scenes, every_change

from ...metrics import causal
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
def _responses(evaluation: Evaluation) -> tuple[Tensor, int]:
    """The (K, K) matrix of responses, and the number of pairs of scenes behind it."""
    changed, test_rows, removed = every_change(evaluation.scenes[:SCENES])
    if not len(changed):
        raise Undefined("No group has a second concept to change to.")
    drops = _drops(evaluation, changed, test_rows)
    matrix = causal.response_matrix(drops, torch.tensor(removed, device=drops.device))
    # A concept that never varies among the test rows gives its score no unit to be measured in.
    varies = evaluation.truth.std(dim=0) > 0
    return matrix.masked_fill(~varies, torch.nan), len(changed)


def sensitivity(evaluation: Evaluation) -> Measurement:
    matrix, pairs = _responses(evaluation)
    matrix = matrix.cpu()
    return Measurement.of_concepts(
        matrix.diagonal(), remarks={"pairs": pairs}, detail={"responses": rounded(matrix, 4)}
    )


def cross_talk(evaluation: Evaluation) -> Measurement:
    matrix, _ = _responses(evaluation)
    return Measurement(causal.cross_talk(causal.with_missing(matrix, evaluation.model.has), evaluation.space.rivals))


def _drift(evaluation: Evaluation, nuisance: str) -> Measurement:
    scenes = evaluation.scenes[:SCENES]
    changed = NUISANCES[nuisance](scenes)
    differs = (changed.objects != scenes.objects).any(axis=1) | (changed.ground != scenes.ground)
    if not differs.any():
        raise Undefined(f"The {nuisance} of these scenes cannot change without hiding a concept.")
    moves = _drops(evaluation, changed[differs], np.flatnonzero(differs)).abs().mean(dim=0)
    return Measurement.of_concepts(causal.with_missing(moves, evaluation.model.has))


def invariance_position(evaluation: Evaluation) -> Measurement:
    return _drift(evaluation, "position")


def invariance_size(evaluation: Evaluation) -> Measurement:
    return _drift(evaluation, "size")


def invariance_background(evaluation: Evaluation) -> Measurement:
    return _drift(evaluation, "background")
