"""How far does auxiliary data lie from the task's, and which auxiliary set serves a concept best?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from elements_gen import ElementsError

from ..metrics.decoding import Groups, free_concepts
from ..metrics.estimates import FREE_AND_SHIFTED, TIED, true_accuracy, true_error
from ..metrics.intervals import shared_ranks
from ..metrics.ties import Tie, exclusive_groups, find_ties, tied_concepts
from ..reports.builder import ReportBuilder
from ..reports.measurement import Measurement
from ..reports.records import Provenance, RankedSet, Remarks, Verdict
from ..reports.report import Report
from ..reports.verdict import some
from ..runtime.devices import choose_device
from .arrays import as_activations, as_labels, concept_names
from .shift_figures import Figures, Spread, shift_figures

MIN_EXAMPLES = 6
SATURATED = 1.9
_MOST_TIMES_IF_FREE = 3
"""Under a shift, a free concept's true error is up to so many times its estimate."""
_NEED_LABELS = ("acc_aux", "estimated_error", "estimated_h_star", "d_committee", "bound")


@dataclass(frozen=True)
class _AuxiliarySet:
    name: str
    activations: Tensor
    concepts: list[str]
    labels: Tensor | None
    notes: list[str]


@dataclass(frozen=True)
class _Diagnosis:
    report: Report
    discriminator: Spread
    errors: dict[str, Spread]
    """Each concept's estimated error."""
    tied: set[str]
    groups: list[list[str]]

    def is_free(self, concept: str) -> bool:
        return not any(concept in group for group in self.groups)


def diagnose_shift(
    aux: Any,
    task: Any,
    aux_labels: Any = None,
    concepts: Sequence[str] | None = None,
    *,
    seed: int = 0,
    device: str | torch.device = "auto",
) -> Report:
    """Measure the shift from auxiliary data to the task's, and estimate the task error of probes fitted on it.

    Args:
        aux: The auxiliary rows' activations (n, d).
        task: The task's activations (m, d). It needs no labels.
        aux_labels: The auxiliary rows' labels (n, K), with NaN where unknown.
        concepts: The K names, if `aux_labels` is no data frame.
        seed: Of the random halvings.
        device: Where to compute.

    Returns:
        A report. Without labels it has only `d_discriminator`.
    """
    task_activations = as_activations(task, "task", choose_device(device))
    auxiliary = _checked_set("aux", aux, aux_labels, concepts, task_activations)
    return _diagnose(auxiliary, task_activations, seed).report


def rank_auxiliary_sets(
    sets: Mapping[str, Any],
    task: Any,
    labels: Mapping[str, Any] | None = None,
    concepts: Mapping[str, Sequence[str]] | None = None,
    *,
    seed: int = 0,
    device: str | torch.device = "auto",
) -> Report:
    """Diagnose several auxiliary sets, and rank them by the estimated error of each concept that they share.

    Args:
        sets: Each set's activations (n, d), by name.
        task: The task's activations (m, d). It needs no labels.
        labels: Each set's labels (n, K), with NaN where unknown.
        concepts: Each set's K names, where its labels are no data frame.
        seed: Of the random halvings.
        device: Where to compute.

    Returns:
        A report with the ranks in `detail["ranking"]`, and each set's own report in `detail["sets"]`. With no shared
        concept the discriminator ranks the sets, unless it is saturated for all: then the verdict is "cannot rank".
    """
    task_activations = as_activations(task, "task", choose_device(device))
    if len(sets) < 2:
        raise ElementsError("A ranking needs two or more auxiliary sets.")
    labels, concepts = labels or {}, concepts or {}
    checked = [_checked_set(name, sets[name], labels.get(name), concepts.get(name), task_activations) for name in sets]
    diagnoses = {auxiliary.name: _diagnose(auxiliary, task_activations, seed) for auxiliary in checked}
    ranking, verdict = _rank_by_concept(diagnoses) or _rank_by_discriminator(diagnoses)

    builder = ReportBuilder([])
    builder.notes += _disputed_groups(diagnoses)
    builder.detail = {"ranking": ranking, "sets": {name: diagnoses[name].report.model_dump() for name in sets}}
    for key in ("estimated_error", "estimated_h_star", "d_discriminator", "d_committee", "bound"):
        builder.add_null(key, "There is one for each set, in detail.sets.")
    report = builder.report("ranking of auxiliary sets", task_activations.device, Provenance(seed=seed))
    return report.model_copy(update={"verdict": verdict})


def _checked_set(name: str, aux: Any, labels: Any, concepts: Sequence[str] | None, task: Tensor) -> _AuxiliarySet:
    activations = as_activations(aux, name, task.device)
    if activations.shape[1] != task.shape[1]:
        raise ElementsError(
            f"{name} has {activations.shape[1]} dimensions and the task {task.shape[1]}. Use one backbone for both."
        )
    if labels is None:
        return _AuxiliarySet(name, activations, [], None, [])
    known = as_labels(labels, len(activations), f"The label table of {name}", task.device)
    names = concept_names(concepts, labels, known.shape[1])
    usable = (torch.minimum((known == 0).sum(dim=0), (known == 1).sum(dim=0)) >= MIN_EXAMPLES).tolist()
    if not any(usable):
        raise ElementsError(
            f"No concept of {name} has {MIN_EXAMPLES} positives and as many negatives. Label both kinds."
        )
    scarce = [concept for concept, enough in zip(names, usable, strict=True) if not enough]
    notes = [f"Left out for having fewer than {MIN_EXAMPLES} positives or negatives: {', '.join(scarce)}."]
    kept = [concept for concept in names if concept not in scarce]
    return _AuxiliarySet(name, activations, kept, known[:, usable], notes if scarce else [])


def _spelling(concept: str) -> str:
    return concept.strip().casefold()


def _diagnose(auxiliary: _AuxiliarySet, task: Tensor, seed: int) -> _Diagnosis:
    """It reads no other set, so a set's figures are the same whichever stand beside it."""
    columns = {_spelling(concept): column for column, concept in enumerate(auxiliary.concepts)}
    groups = [] if auxiliary.labels is None else exclusive_groups(auxiliary.labels.cpu().numpy())
    figures = shift_figures(auxiliary.activations, task, auxiliary.labels, groups, seed)
    discriminator = figures["d_discriminator"].mean

    builder = ReportBuilder(auxiliary.concepts)
    builder.notes += auxiliary.notes
    builder.add("d_discriminator", discriminator.measurement(2))
    if discriminator.value >= SATURATED:
        builder.notes.append("The discriminator is saturated: the sets differ, but it cannot say whether that matters.")
    ties: list[Tie] = []
    if auxiliary.labels is None:
        for key in _NEED_LABELS:
            builder.add_null(key, "It needs concept labels for the auxiliary rows.")
    else:
        ties = find_ties(auxiliary.labels.cpu().numpy(), auxiliary.concepts, groups)
        _add_concept_figures(builder, auxiliary.concepts, figures, groups, ties, len(task))
    provenance = Provenance(
        aux_rows=len(auxiliary.activations), task_rows=len(task), dimensions=task.shape[1], seed=seed
    )
    errors = {name: figures["estimated_error"].of_concept(column) for name, column in columns.items()}
    report = builder.report(f"shift from {auxiliary.name}", task.device, provenance)
    named_groups = [[_spelling(auxiliary.concepts[column]) for column in group] for group in groups]
    return _Diagnosis(report, discriminator, errors, set(map(_spelling, tied_concepts(ties))), named_groups)


def _add_concept_figures(
    builder: ReportBuilder, concepts: list[str], figures: dict[str, Figures], groups: Groups, ties: list[Tie], rows: int
) -> None:
    per_concept = {key: torch.tensor(figure.values) for key, figure in figures.items()}
    tied = tied_concepts(ties)
    per_concept["bound"][[concept in tied for concept in concepts]] = torch.nan
    for key, highest in (("acc_aux", 1), ("d_committee", 2), ("bound", 1)):
        builder.add(key, figures[key].mean.measurement(highest, per_concept=per_concept[key]))
    why = TIED if ties else FREE_AND_SHIFTED if free_concepts(groups, len(concepts)) else None
    error, h_star, share = (figures[key].mean.value for key in ("estimated_error", "estimated_h_star", "least_share"))
    estimate = true_error(error, share, rows, is_floor=bool(why)).interval()
    remarks = Remarks(floor=why) if why else Remarks()
    each = true_error(per_concept["estimated_error"], per_concept["least_share"], rows, is_floor=bool(why))
    builder.add("estimated_error", Measurement(*estimate, per_concept=each, remarks=remarks))
    estimate = true_accuracy(h_star, share, rows, is_at_most=bool(why))
    builder.add("estimated_h_star", Measurement(*estimate, remarks={"at_most": why} if why else {}))
    if ties:
        builder.add_null("bound", f"The bound does not hold for tied concepts: {ties[0].words()}.")
        builder.notes.append(f"Tied to other concepts: {some(sorted(tied))}.")
    builder.notes.append(
        "Neither the estimates nor the bound can see a shortcut through something that has no column among the labels."
    )
    if groups:
        named = ["/".join(concepts[column] for column in group) for group in groups]
        builder.notes.append(f"Read as exclusive groups, since every row has exactly one of each: {some(named)}.")


def _ranked(spreads: dict[str, Spread], tied: set[str], free: set[str], highest: float) -> list[RankedSet]:
    """Lowest first. The values of `tied` and `free` sets are only lower limits: the first come last, and the others
    must lead a set with groups by far."""

    def is_clearly_better(leader: str, follower: str) -> bool:
        lead = spreads[leader].times(_MOST_TIMES_IF_FREE if leader in free and follower not in free else 1)
        return (follower in tied) != (leader in tied) or lead.is_clearly_below(spreads[follower])

    names = sorted(spreads, key=lambda name: (name in tied, spreads[name].value))
    rows = []
    for name, rank in zip(names, shared_ranks(names, is_clearly_better), strict=True):
        figure = spreads[name].measurement(highest)
        rows.append(
            RankedSet(set=name, rank=rank, value=float(figure.value), low=figure.low or 0, high=figure.high or 0)
        )
        if name in tied:
            rows[-1]["floor"] = True
    return rows


def _disputed_groups(diagnoses: dict[str, _Diagnosis]) -> list[str]:
    """Only the user knows whether the task's images are like the one set's or the other's."""
    notes = []
    for name, diagnosis in diagnoses.items():
        disputed = [
            "/".join(group)
            for group in diagnosis.groups
            if any(all(c in other.errors and other.is_free(c) for c in group) for other in diagnoses.values())
        ]
        if disputed:
            notes.append(
                f"Every row of {name} has exactly one of {some(disputed)}, unlike those of another set. If the task's "
                f"images may have several or none, the error of {name} is higher than its estimate."
            )
    return notes


def _rank_by_concept(diagnoses: dict[str, _Diagnosis]) -> tuple[dict[str, list[RankedSet]], Verdict] | None:
    ranking = {}
    for concept in dict.fromkeys(concept for diagnosis in diagnoses.values() for concept in diagnosis.errors):
        errors = {
            name: diagnosis.errors[concept] for name, diagnosis in diagnoses.items() if concept in diagnosis.errors
        }
        if len(errors) > 1:
            tied = {name for name in errors if concept in diagnoses[name].tied}
            ranking[concept] = _ranked(errors, tied, {name for name in errors if diagnoses[name].is_free(concept)}, 1)
    explanation = (
        "By each concept's estimated error, lowest first. Sets too close to tell share a rank, and those that tie the "
        "concept to another come last."
    )
    return (ranking, Verdict(cause="ranked", explanation=explanation)) if ranking else None


def _rank_by_discriminator(diagnoses: dict[str, _Diagnosis]) -> tuple[dict[str, list[RankedSet]], Verdict]:
    rows = _ranked({name: diagnosis.discriminator for name, diagnosis in diagnoses.items()}, set(), set(), 2)
    saturated = [row for row in rows if row["value"] >= SATURATED]
    if len(saturated) == len(rows):
        explanation = "The discriminator is saturated for every set. Give labels for a concept that they share."
        return {}, Verdict(cause="cannot rank", explanation=explanation)
    for row in saturated:
        row["rank"] = saturated[0]["rank"]
    explanation = "By the discriminator alone, which sees any difference, harmful or not."
    return {"d_discriminator": rows}, Verdict(cause="ranked", explanation=explanation)
