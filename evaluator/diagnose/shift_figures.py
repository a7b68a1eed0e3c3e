"""The shift diagnostic's figures for one auxiliary set, with their spread over random halves of the rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from elements_gen.common.workers import progress

from ..fitting.probes import fit_probes
from ..metrics.concepts import correct
from ..metrics.decoding import Groups, decode, exact_share
from ..metrics.divergence import committee_divergence, discriminator, error_bound
from ..metrics.estimates import concept_chances, estimated_errors, least_shares
from ..metrics.intervals import combined
from ..metrics.limits import by_student
from ..reports.measurement import Measurement
from ..runtime.devices import exact_fp32

MOST_ROUNDS, FEWEST_ROUNDS = 10, 4
_WEIGHTS_FOR_MOST_ROUNDS = 200_000
"""Concepts times dimensions. Beyond it there are fewer rounds, and so wider intervals."""


@dataclass(frozen=True)
class Spread:
    """A figure, and what it was in each round.

    Each round halves the rows anew. Rounds so differ as fresh samples would, and their variance stays in full.
    """

    value: float
    by_round: np.ndarray

    @property
    def variance(self) -> tuple[float, float]:
        return float(self.by_round.var(ddof=1)), len(self.by_round) - 1

    def measurement(self, highest: float, **fields: Any) -> Measurement:
        variance, freedom = self.variance
        figure = by_student(self.value, variance**0.5, freedom).widened(within=(0, highest))
        return Measurement.with_error(figure, variance**0.5, freedom, **fields)

    def times(self, factor: float) -> "Spread":
        return Spread(factor * self.value, factor * self.by_round)

    def is_clearly_below(self, other: "Spread") -> bool:
        return combined(other.value, self.value, [other.variance, self.variance]).interval().low > 0


@dataclass(frozen=True)
class Figures:
    """A figure for each concept (K,), or a single one, and the same in each round (rounds, K)."""

    values: np.ndarray
    by_round: np.ndarray

    def of_concept(self, concept: int) -> Spread:
        return Spread(float(self.values[concept]), self.by_round[:, concept])

    @property
    def mean(self) -> Spread:
        return Spread(float(self.values.mean()), self.by_round.mean(axis=1))


@exact_fp32()
def shift_figures(aux: Tensor, task: Tensor, labels: Tensor | None, groups: Groups, seed: int) -> dict[str, Figures]:
    """By metric. Without `labels` (n, K) there is only the discriminator.

    The two estimates are those of probes on all rows. The others need rows held out, and are means over the rounds.
    """
    weight_count = aux.shape[1] * (1 if labels is None else labels.shape[1])
    round_count = int(np.clip(MOST_ROUNDS * _WEIGHTS_FOR_MOST_ROUNDS // weight_count, FEWEST_ROUNDS, MOST_ROUNDS))
    generator, rounds = torch.Generator().manual_seed(seed), []
    with progress("Diagnosing", round_count + 1, "round") as bar:
        on_all_rows = {} if labels is None else _estimates(fit_probes(aux, labels)(task), groups)
        bar.update()
        for _ in range(round_count):
            rounds.append(_one_round(aux, task, labels, groups, generator))
            bar.update()
    figures = {}
    for key in rounds[0]:
        by_round = np.stack([figures_of_round[key].cpu().double().numpy() for figures_of_round in rounds])
        values = on_all_rows[key].cpu().numpy() if key in on_all_rows else by_round.mean(axis=0)
        figures[key] = Figures(values, by_round)
    return figures


def _one_round(
    aux: Tensor, task: Tensor, labels: Tensor | None, groups: Groups, generator: torch.Generator
) -> dict[str, Tensor]:
    fit_rows, held_rows = torch.randperm(len(aux), generator=generator).to(aux.device).tensor_split(2)
    task_fit_rows, task_held_rows = torch.randperm(len(task), generator=generator).to(aux.device).tensor_split(2)
    fitted, held_out, task_held_out = aux[fit_rows], aux[held_rows], task[task_held_rows]
    figures = {"d_discriminator": discriminator(fitted, task[task_fit_rows], held_out, task_held_out)[None]}
    if labels is None:
        return figures
    probes, held_labels = fit_probes(fitted, labels[fit_rows]), labels[held_rows]
    committee_seed = int(torch.randint(2**31, (), generator=generator))
    gaps = committee_divergence(fitted, labels[fit_rows], held_out, ~held_labels.isnan(), task_held_out, committee_seed)
    right = correct(probes(held_out) > 0, held_labels, torch.ones_like(labels[0], dtype=torch.bool)).nanmean(dim=0)
    # A rare concept's examples can all fall in one half. That round then knows nothing: the worst case.
    gaps, right = gaps.nan_to_num(2), right.nan_to_num(0)
    estimates = _estimates(probes(task_held_out), groups)
    bound = error_bound(right.cpu(), gaps.cpu(), estimates["estimated_error"].cpu())
    return figures | estimates | {"acc_aux": right, "d_committee": gaps, "bound": bound}


def _estimates(logits: Tensor, groups: Groups) -> dict[str, Tensor]:
    chances = concept_chances(logits, groups, logits=True)
    decoded = decode(logits, torch.ones_like(logits[0], dtype=torch.bool), groups)
    return {
        "estimated_error": estimated_errors(chances, logits > 0).mean(dim=0),
        "least_share": least_shares(decoded, groups),
        "estimated_h_star": exact_share(decoded.to(chances.device).to(chances.dtype), chances, groups).mean()[None],
    }
