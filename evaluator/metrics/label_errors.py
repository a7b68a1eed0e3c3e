"""Whether label errors follow the activations. `errors` (n, K) is surrogate minus true, NaN where unknown."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..fitting.linear import precise, product
from .half_samples import Halve, over_half_samples

PERMUTATIONS = 199
LEVEL = 0.01


def _inverse_lengths(values: Tensor, known: Tensor, present: Tensor) -> Tensor:
    """(K, d): 1 / the length of each column of `values` (n, d) over each concept's `known` rows (n, K), once centred
    within the strata. It is 0 where next to nothing is left, which leaves that column out."""
    members = precise(torch.cat([known & present, known & ~present], dim=1).T.float())
    sums, squares = (members.new_zeros(len(members), values.shape[1]) for _ in range(2))
    for block, block_members in zip(values.split(512), members.split(512, dim=1), strict=True):
        rows = precise(block)
        sums.addmm_(block_members, rows)
        squares.addmm_(block_members, rows.square())
    by_stratum = squares - sums.square() / members.sum(dim=1, keepdim=True).clamp(min=1)
    within = by_stratum.view(2, -1, values.shape[1]).sum(dim=0)
    return torch.where(within > 1e-6 * squares.view(2, *within.shape).sum(dim=0), within.rsqrt(), 0).to(values)


def centre_within(values: Tensor, present: Tensor) -> Tensor:
    """Subtract from each row of `values` (n, d) the mean of the rows that share its `present` (n,).

    Random flips correlate with the true concept; only what remains is evidence of a systematic error.
    """
    strata = torch.stack([~present, present]).to(values)
    return torch.addmm(values, strata.T, strata @ values / strata.sum(dim=1, keepdim=True).clamp(min=1), alpha=-1)


def _shuffled_within(values: Tensor, present: Tensor, shuffles: Tensor) -> Tensor:
    """(P, n): each stratum's `values` (n,) in the order in which `shuffles` (P, n) meets its rows."""
    met = present.expand_as(shuffles).gather(1, shuffles)
    # The i-th absent row met goes to the i-th absent row, and likewise for the present ones, which are listed after.
    slots = torch.where(met, met.cumsum(1, dtype=torch.int32) + (~present).sum(), (~met).cumsum(1, dtype=torch.int32))
    rows = present.to(torch.uint8).argsort(stable=True).index_select(0, slots.sub_(1).flatten())
    values_met = values.expand_as(shuffles).gather(1, shuffles)
    return values.new_empty(shuffles.shape).scatter_(1, rows.view_as(shuffles), values_met)


def correlations(
    activations: Tensor, errors: Tensor, strata: Tensor | None = None, permutations: int = 0, seed: int = 0
) -> tuple[Tensor, Tensor]:
    """Pearson ρ (K, d) of each concept's errors with each activation, centred within `strata` (n, K) if given.

    Also each concept's largest |ρ| (K, 1 + permutations): as observed, then with its errors shuffled within the
    strata. A concept whose errors do not vary has NaN there and zeros in the matrix.
    """
    generator = torch.Generator().manual_seed(seed)
    orders = [torch.randperm(len(errors), generator=generator) for _ in range(permutations)]
    shuffles = torch.stack([torch.arange(len(errors)), *orders]).to(errors.device)
    activations = activations - activations.mean(dim=0)
    every_known = ~errors.isnan()
    every_present = torch.zeros_like(every_known) if strata is None else strata > 0
    scales = _inverse_lengths(activations, every_known, every_present)
    matrix = activations.new_zeros(errors.shape[1], activations.shape[1])
    peaks = activations.new_full((errors.shape[1], len(shuffles)), torch.nan)
    transposed = activations.T.contiguous()
    for concept, (error, known, present) in enumerate(zip(errors.T, every_known.T, every_present.T, strict=True)):
        centred = centre_within(error[known, None].to(activations), present[known])[:, 0]
        if not centred.norm() > 1e-3:
            continue
        among_known = shuffles if known.all() else (known.cumsum(dim=0) - 1)[shuffles[known[shuffles]]]
        shuffled = _shuffled_within(centred / centred.norm(), present[known], among_known.view(len(shuffles), -1))
        # Errors that sum to 0 in each stratum centre the activations for free.
        covariances = product(shuffled, transposed if known.all() else transposed[:, known])
        rho = (covariances * scales[concept]).clamp(-1, 1)
        matrix[concept], peaks[concept] = rho[0], rho.abs().amax(dim=1)
    return matrix, peaks


class ErrorCorrelations(NamedTuple):
    """`correlations` over all rows, and within each true value of the concept."""

    rho: Tensor
    peaks: Tensor
    within: Tensor
    within_peaks: Tensor
    unsigned: Tensor
    """The same for |error|. Misses and false alarms on one cue have opposite signs, and cancel in `within`."""
    unsigned_peaks: Tensor
    in_halves: Tensor
    """(half-samples, 2): the largest |ρ| over all rows, and within."""


def error_correlations(
    activations: Tensor, truth: Tensor, errors: Tensor, permutations: int = PERMUTATIONS, seed: int = 0
) -> ErrorCorrelations:
    overall = correlations(activations, errors)
    within = correlations(activations, errors, truth, permutations, seed)
    unsigned = correlations(activations, errors.abs(), truth, permutations, seed)

    def in_half(halve: Halve, _seed: int) -> Tensor:
        rows = halve(len(errors))
        peaks = [correlations(activations[rows], errors[rows], strata)[1] for strata in (None, truth[rows])]
        return torch.stack(peaks).nan_to_num(0).amax(dim=(1, 2))

    return ErrorCorrelations(*overall, *within, *unsigned, over_half_samples(in_half, errors.device))


def family_wise_p(*families: Tensor) -> float:
    """From peaks of `correlations` with one seed. Each is standardised first, or one stray label drowns the rest."""
    peaks = torch.cat(families)
    peaks = peaks[~peaks[:, 0].isnan()]
    standard = (peaks - peaks.mean(dim=1, keepdim=True)) / peaks.std(dim=1, keepdim=True).clamp(min=1e-4)
    largest = standard.amax(dim=0)
    return int((largest >= largest[0] - 1e-4).sum()) / len(largest)


def error_kinds(errors: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """Each concept's share of positives missed (K,), and of negatives falsely called present."""
    wrong = errors.abs()
    misses = wrong.masked_fill(truth != 1, torch.nan).nanmean(dim=0)
    false_alarms = wrong.masked_fill(truth != 0, torch.nan).nanmean(dim=0)
    return misses, false_alarms


def error_gradient(activations: Tensor, errors: Tensor) -> Tensor:
    """E[(c̃ − c) ⊗ f(x)], as (K, d): the true loss's gradient at the optimum for the surrogate labels."""
    return errors.T @ activations / len(errors)
