"""The causal metrics: test scenes are drawn again with one thing changed, and the model is run on them."""

import numpy as np
import torch
from torch import Tensor

from elements_gen import NUISANCES, Scenes, every_change

from ...metrics.causal import Changes
from ...metrics.undefined import Undefined
from ...reports.measurement import Measurement, rounded
from ...runtime.devices import on_cpu
from ..evaluation import Evaluation, shared

SCENES = 72


def _changes(evaluation: Evaluation, changed: Scenes, test_rows: np.ndarray) -> Changes:
    model = evaluation.model
    scores, truth, has, after = on_cpu(evaluation.scores, evaluation.truth, model.has, model.of_scenes(changed))
    return Changes(scores, truth, has, torch.tensor(test_rows), after)


@shared
def _changed_concepts(evaluation: Evaluation) -> tuple[Changes, Tensor]:
    """With the concept that each change removes."""
    changed, test_rows, removed = every_change(evaluation.scenes[:SCENES])
    if not len(changed):
        raise Undefined("No group has a second concept to change to.")
    return _changes(evaluation, changed, test_rows), torch.tensor(removed)


def sensitivity(evaluation: Evaluation) -> Measurement:
    changes, removed = _changed_concepts(evaluation)
    return Measurement.of_half_samples(
        changes.sensitivity(removed),
        remarks={"pairs": len(removed)},
        detail={"responses": rounded(changes.responses(removed), 4)},
    )


def cross_talk(evaluation: Evaluation) -> Measurement:
    changes, removed = _changed_concepts(evaluation)
    return Measurement.of_half_samples(changes.cross_talk(removed, evaluation.space.rivals))


def _drift(evaluation: Evaluation, nuisance: str) -> Measurement:
    scenes = evaluation.scenes[:SCENES]
    changed = NUISANCES[nuisance](scenes)
    differs = (changed.objects != scenes.objects).any(axis=1) | (changed.ground != scenes.ground)
    if not differs.any():
        raise Undefined(f"The {nuisance} of these scenes cannot change without hiding a concept.")
    return Measurement.of_half_samples(_changes(evaluation, changed[differs], np.flatnonzero(differs)).drift())


def invariance_position(evaluation: Evaluation) -> Measurement:
    return _drift(evaluation, "position")


def invariance_size(evaluation: Evaluation) -> Measurement:
    return _drift(evaluation, "size")


def invariance_background(evaluation: Evaluation) -> Measurement:
    return _drift(evaluation, "background")
