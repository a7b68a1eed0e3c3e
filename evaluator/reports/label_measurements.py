"""The two diagnostics, from tensors to a sheet. Reports and `elements diagnose` share them."""

import torch
from torch import Tensor

from ..metrics import Undefined, divergence
from ..metrics.label_errors import LEVEL, PERMUTATIONS, correlations, error_kinds, family_wise_p
from .builder import Sheet, plain

RHO_KEYS = ("rho", "rho_within", "rho_p")


def committee_divergence(
    aux: Tensor, labels: Tensor, held_aux: Tensor, held_known: Tensor, task: Tensor, seed: int = 0
) -> Tensor:
    """Each concept's `d_committee` (K,); NaN for one with no held-out row, or with one value among `labels`."""
    committee, concepts = divergence.fit_committee(aux, labels, seed), labels.shape[1]
    on_aux, on_task = (divergence.votes(committee, rows, concepts) for rows in (held_aux, task))
    varies = (labels == 0).any(dim=0) & (labels == 1).any(dim=0)
    return divergence.committee_gaps(on_aux, held_known, on_task).masked_fill(~varies, torch.nan)


def error_correlations(
    activations: Tensor, truth: Tensor, errors: Tensor, permutations: int = PERMUTATIONS, seed: int = 0
) -> dict[str, Tensor]:
    rho, peaks = correlations(activations, errors)
    within, within_peaks = correlations(activations, errors, truth, permutations, seed)
    return {"rho": rho, "peaks": peaks, "within": within, "within_peaks": within_peaks}


def put_error_rate(sheet: Sheet, truth: Tensor, errors: Tensor) -> None:
    if errors.isnan().all():
        raise Undefined("No training row has a surrogate label.")
    sheet.put("error_rate", int((errors.abs() > 0).sum()) / int((~errors.isnan()).sum()))
    misses, false_alarms = error_kinds(errors, truth)
    sheet.put_concepts("error_rate", errors.abs().nanmean(dim=0))
    sheet.put_concepts("misses", misses)
    sheet.put_concepts("false_alarms", false_alarms)


def put_correlations(sheet: Sheet, found: dict[str, Tensor]) -> None:
    """From `error_correlations`."""
    plain_peaks, within = found["peaks"][:, 0], found["within_peaks"][:, 0]
    if plain_peaks.isnan().all():
        raise Undefined("The label errors do not vary, so they correlate with nothing.")
    sheet.put("rho", plain_peaks.nan_to_num(0).max())
    sheet.put_concepts("rho", plain_peaks)
    sheet.detail["rho"] = plain(found["rho"], 3)
    if within.isnan().all():
        raise Undefined(
            "Each error follows from the true label alone, as when a labeller always says absent. See error_rate."
        )
    p = family_wise_p(found["within_peaks"])
    sheet.put("rho_within", within.nan_to_num(0).max())
    sheet.put("rho_p", p, systematic=p <= LEVEL)
    sheet.put_concepts("rho_within", within)
    sheet.detail["rho_within"] = plain(found["within"], 3)
