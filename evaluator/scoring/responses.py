"""The causal metrics: test scenes are drawn again with one thing changed, and the model is run on them."""

import torch
from torch import Tensor

from elements_gen import NUISANCES, Scenes, every_change

from ..metrics import Undefined, causal
from ..reports.builder import Sheet, plain
from .trial import Trial

SCENES = 72


def _drops(trial: Trial, changed: Scenes, source: Tensor | slice) -> Tensor:
    """How far each score falls from the test rows `source` to `changed`, in units of its absent-to-present move."""
    after = trial.scores.on_scenes(changed)
    return ((trial.values[source] - after) / causal.units(trial.values, trial.rows.truth)).float()


def sensitivity(trial: Trial, sheet: Sheet) -> None:
    with sheet.measuring("sensitivity", "cross_talk"):
        changed, source, removed = every_change(trial.scenes[:SCENES])
        if not len(changed):
            raise Undefined("No group has a second concept to change to.")
        device = trial.bench.device
        drops = _drops(trial, changed, torch.tensor(source, device=device))
        # A concept that never varies among the test rows gives its score no unit to be measured in.
        varies = trial.rows.truth.std(dim=0) > 0
        matrix = causal.response_matrix(drops, torch.tensor(removed, device=device)).masked_fill(~varies, torch.nan)
        sheet.detail["responses"] = plain(matrix, 4)
        sheet.put_concepts("sensitivity", matrix.diagonal())
        sheet.put("sensitivity", matrix.diagonal().nanmean(), pairs=len(changed))
        sheet.put("cross_talk", causal.cross_talk(matrix, trial.groups, trial.scores.has))


def invariance(trial: Trial, sheet: Sheet) -> None:
    for name, change in NUISANCES.items():
        with sheet.measuring(key := f"invariance_{name}"):
            scenes = trial.scenes[:SCENES]
            changed = change(scenes)
            differs = (changed.objects != scenes.objects).any(axis=1) | (changed.ground != scenes.ground)
            if not differs.any():
                raise Undefined(f"The {name} of these scenes cannot change without hiding a concept.")
            source = torch.tensor(differs.nonzero()[0], device=trial.bench.device)
            moves = _drops(trial, changed[differs], source).abs().mean(dim=0).masked_fill(~trial.scores.has, torch.nan)
            sheet.put_concepts(key, moves)
            sheet.put(key, moves.nanmean())
