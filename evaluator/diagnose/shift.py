"""How far does auxiliary data lie from the task's, and which auxiliary set serves a concept best?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from elements_gen import ElementsError, progress

from ..fitting.probes import fit_probes
from ..metrics.concepts import correct
from ..metrics.divergence import committee_divergence, discriminator, error_bound
from ..metrics.intervals import student_quantile
from ..metrics.ranks import shared_ranks
from ..reports.builder import ReportBuilder
from ..reports.measurement import Measurement
from ..reports.records import Provenance, RankedSet
from ..reports.report import Report
from ..runtime.devices import choose_device, exact_fp32
from .arrays import as_activations, as_labels, concept_names

ROUNDS, COMMITTEES = 10, 3
MIN_EXAMPLES = 6
SATURATED = 1.9


@dataclass(frozen=True)
class _Spread:
    """A figure over the rounds, and within each over its committees: (rounds, committees).

    Each round halves the rows anew, so rounds differ as fresh samples would, and that part of their variance stays
    in full. The part that is the luck of the committee averages out.
    """

    values: np.ndarray

    @property
    def error(self) -> float:
        between, committees = self.values.mean(axis=1).var(ddof=1), self.values.shape[1]
        luck = self.values.var(axis=1, ddof=1).mean() / committees if committees > 1 else 0
        return float(np.sqrt(max(between - luck, 0) + between / ROUNDS))

    def measurement(self, highest: float, per_concept: Tensor | None = None) -> Measurement:
        mean, reach = float(self.values.mean()), student_quantile(0.95, ROUNDS - 1) * self.error
        return Measurement(mean, max(0, mean - reach), min(highest, mean + reach), per_concept=per_concept)

    def below(self, other: "_Spread") -> bool:
        reach = student_quantile(0.95, ROUNDS - 1) * np.hypot(self.error, other.error)
        return bool(other.values.mean() - self.values.mean() > reach)


def _halves(rows: int, generator: torch.Generator, device: torch.device) -> tuple[Tensor, ...]:
    return torch.randperm(rows, generator=generator).to(device).tensor_split(2)


@exact_fp32()
def _rounds(aux: Tensor, task: Tensor, labels: Tensor | None, seed: int) -> dict[str, np.ndarray]:
    """`d_discriminator` (rounds, 1), and with labels `acc_aux`, `d_committee` and `bound` (rounds, committees, K)."""
    generator, found = torch.Generator().manual_seed(seed), []
    with progress("Diagnosing", ROUNDS, "round") as bar:
        for number in range(ROUNDS):
            (fit, held), (task_fit, task_held) = (_halves(len(one), generator, aux.device) for one in (aux, task))
            one = {"d_discriminator": discriminator(aux[fit], task[task_fit], aux[held], task[task_held])[None]}
            if labels is not None:
                known, has = ~labels[held].isnan(), torch.ones_like(labels[0], dtype=torch.bool)
                rows, first = (aux[fit], labels[fit], aux[held], known, task[task_held]), (seed + number) * COMMITTEES
                gaps = torch.stack([committee_divergence(*rows, first + own) for own in range(COMMITTEES)])
                right = correct(fit_probes(aux[fit], labels[fit])(aux[held]) > 0, labels[held], has).nanmean(dim=0)
                # A rare concept's examples can all fall in one half. That round then knows nothing: the worst case.
                gaps, right = gaps.nan_to_num(2), right.nan_to_num(0)[None]
                one |= {"d_committee": gaps, "acc_aux": right, "bound": error_bound(right, gaps)}
            found.append(one)
            bar.update()
    return {key: torch.stack([one[key] for one in found]).cpu().double().numpy() for key in found[0]}


def _diagnose(
    name: str, aux: Any, task: Tensor, labels: Any, concepts: Sequence[str] | None, seed: int
) -> tuple[Report, dict[str, _Spread]]:
    """The report, and the spreads to rank by: each concept's bound, and the discriminator under no name."""
    values = as_activations(aux, name, task.device)
    if values.shape[1] != task.shape[1]:
        raise ElementsError(
            f"{name} has {values.shape[1]} dimensions and the task {task.shape[1]}. Use one backbone for both."
        )
    names, notes, known = [], [], None
    if labels is not None:
        known = as_labels(labels, len(values), f"The label table of {name}", task.device)
        names = concept_names(concepts, labels, known.shape[1])
        usable = (torch.minimum((known == 0).sum(dim=0), (known == 1).sum(dim=0)) >= MIN_EXAMPLES).tolist()
        if scarce := [concept for concept, enough in zip(names, usable, strict=True) if not enough]:
            notes.append(f"Left out for having fewer than {MIN_EXAMPLES} positives or negatives: {', '.join(scarce)}.")
        if not any(usable):
            raise ElementsError(
                f"No concept of {name} has {MIN_EXAMPLES} positives and as many negatives. Label both kinds."
            )
        names, known = [concept for concept in names if concept not in scarce], known[:, usable]
    found, builder = _rounds(values, task, known, seed), ReportBuilder(names)
    spreads = {"": _Spread(found["d_discriminator"])}
    builder.add("d_discriminator", spreads[""].measurement(2))
    builder.notes = notes
    if found["d_discriminator"].mean() >= SATURATED:
        notes.append("The discriminator is saturated: the sets differ, but it cannot say whether that matters.")
    for key, highest in (("acc_aux", 1), ("d_committee", 2), ("bound", 2)):
        if known is None:
            builder.add_null(key, "It needs concept labels for the auxiliary rows.")
        else:
            per_concept = torch.tensor(found[key].mean(axis=(0, 1)))
            builder.add(key, _Spread(found[key].mean(axis=2)).measurement(highest, per_concept))
    spreads |= {concept: _Spread(found["bound"][..., k]) for k, concept in enumerate(names)}
    about = Provenance(aux_rows=len(values), task_rows=len(task), dimensions=task.shape[1], seed=seed)
    return builder.report(f"shift from {name}", task.device, about), spreads


def diagnose_shift(
    aux: Any,
    task: Any,
    aux_labels: Any = None,
    concepts: Sequence[str] | None = None,
    *,
    seed: int = 0,
    device: str | torch.device = "auto",
) -> Report:
    """From two arrays of activations (n, d), and perhaps the auxiliary rows' labels (n, K) with NaN where unknown."""
    return _diagnose("aux", aux, as_activations(task, "task", choose_device(device)), aux_labels, concepts, seed)[0]


def _ranked(spreads: dict[str, _Spread]) -> list[RankedSet]:
    names = sorted(spreads, key=lambda name: spreads[name].values.mean())
    rows = []
    for name, rank in zip(names, shared_ranks([spreads[name] for name in names], _Spread.below), strict=True):
        bound = spreads[name].measurement(2)
        rows.append(RankedSet(set=name, rank=rank, value=float(bound.value), low=bound.low or 0, high=bound.high or 0))
    return rows


def rank_auxiliary_sets(
    sets: Mapping[str, Any],
    task: Any,
    labels: Mapping[str, Any] | None = None,
    concepts: Mapping[str, Sequence[str]] | None = None,
    *,
    seed: int = 0,
    device: str | torch.device = "auto",
) -> Report:
    """Diagnose each of `sets`, and rank them: by the bound for each concept that two or more have labels for.

    `detail["ranking"]` holds the ranks, and `detail["sets"]` each set's own report. With no shared concept the
    discriminator ranks them, unless it is saturated for all: then the verdict is "cannot rank".
    """
    values = as_activations(task, "task", choose_device(device))
    if len(sets) < 2:
        raise ElementsError("A ranking needs two or more auxiliary sets.")
    found = {
        name: _diagnose(name, aux, values, (labels or {}).get(name), (concepts or {}).get(name), seed)
        for name, aux in sets.items()
    }
    fields: dict[str, dict[str, _Spread]] = {}
    for name, (_, spreads) in found.items():
        for concept, spread in spreads.items():
            fields.setdefault(concept.strip().casefold(), {})[name] = spread
    overall = fields.pop("")
    ranking = {concept: _ranked(spreads) for concept, spreads in fields.items() if len(spreads) > 1}
    verdict = {
        "cause": "ranked",
        "explanation": "By each concept's bound, lowest first. Sets too close to tell share a rank.",
    }
    if not ranking and min(spread.values.mean() for spread in overall.values()) >= SATURATED:
        explanation = "The discriminator is saturated for every set. Give labels for a concept that they share."
        verdict = {"cause": "cannot rank", "explanation": explanation}
    elif not ranking:
        ranking = {"d_discriminator": _ranked(overall)}
        for row in (saturated := [row for row in ranking["d_discriminator"] if row["value"] >= SATURATED]):
            row["rank"] = saturated[0]["rank"]
        verdict["explanation"] = "By the discriminator alone, which sees any difference, harmful or not."
    builder = ReportBuilder([])
    builder.detail = {"ranking": ranking, "sets": {name: report.model_dump() for name, (report, _) in found.items()}}
    for key in ("d_discriminator", "d_committee", "bound"):
        builder.add_null(key, "There is one for each set, in detail.sets.")
    return builder.report("ranking of auxiliary sets", values.device, {"seed": seed}).model_copy(
        update={"verdict": verdict}
    )
