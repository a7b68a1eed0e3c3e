"""Whether label errors follow the activations. `errors` (n, K) is surrogate minus true, NaN where unknown."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..fitting.linear import precise, product
from .half_samples import Halve, Halved, over_half_samples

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


def _centred_errors(errors: Tensor, known: Tensor, present: Tensor) -> Tensor:
    """Subtract from each of `errors` (n, K) the mean of those that share its `present` (n, K). Unknown ones give 0.

    Random flips correlate with the true concept; only what remains is evidence of a systematic error.
    """
    if_absent, if_present = (errors.masked_fill(present != side, torch.nan).nanmean(dim=0) for side in (False, True))
    return torch.where(known, errors - torch.where(present, if_present, if_absent), 0)


def _shuffled_within(values: Tensor, strata: Tensor, shuffles: Tensor) -> Tensor:
    """(P, n): the `values` (n,) of each of the `strata` (n,) in the order in which `shuffles` (P, n) meets its rows."""
    met = strata.expand_as(shuffles).gather(1, shuffles).argsort(dim=1, stable=True)
    places = strata.argsort(stable=True).argsort()
    return values.expand_as(shuffles).gather(1, shuffles.gather(1, met)).index_select(1, places)


def correlations(
    activations: Tensor, errors: Tensor, strata: Tensor | None = None, permutations: int = 0, seed: int = 0
) -> tuple[Tensor, Tensor]:
    """Pearson ρ (K, d) of each concept's errors with each activation, centred within `strata` (n, K) if given.

    Also each concept's largest |ρ| (K, 1 + permutations): as observed, then with its errors shuffled within the
    strata. A concept whose errors do not vary has NaN there and zeros in the matrix.
    """
    activations = activations - activations.mean(dim=0)
    every_known = ~errors.isnan()
    every_present = torch.zeros_like(every_known) if strata is None else strata > 0
    scales = _inverse_lengths(activations, every_known, every_present)
    centred = _centred_errors(errors.to(activations), every_known, every_present)
    lengths = centred.norm(dim=0)
    varies = lengths > 1e-3
    centred = torch.where(varies, centred / lengths, 0)
    # Errors that sum to 0 in each stratum centre the activations for free.
    matrix = (centred.T @ activations * scales).clamp(-1, 1)
    peaks = activations.new_full((errors.shape[1], 1 + permutations), torch.nan)
    peaks[:, 0] = matrix.abs().amax(dim=1).masked_fill(~varies, torch.nan)
    if not permutations:
        return matrix, peaks

    generator = torch.Generator().manual_seed(seed)
    shuffles = torch.stack([torch.randperm(len(errors), generator=generator) for _ in range(permutations)])
    shuffles, transposed = shuffles.to(errors.device), activations.T.contiguous()
    strata_numbers = torch.where(every_known, every_present.to(torch.uint8), 2).T.contiguous()
    for concept in varies.cpu().nonzero()[:, 0].tolist():
        shuffled = _shuffled_within(centred[:, concept], strata_numbers[concept], shuffles)
        peaks[concept, 1:] = (product(shuffled, transposed) * scales[concept]).abs().amax(dim=1).clamp(max=1)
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


def largest_correlation(peaks: Tensor, in_halves: Tensor, errors: Tensor) -> Halved:
    """The largest of the concepts' `peaks` (K,). A few stray errors can make it, and show in few of the halves."""
    fewest_labels = (~errors.isnan()).sum(dim=0).cpu()[~peaks.isnan().cpu()].min()
    return Halved(peaks.nan_to_num(0).max(), in_halves, (0, 1), hidden_bias=2 / float(fewest_labels) ** 0.5)


def family_wise_p(*families: Tensor) -> float:
    """From peaks of `correlations` with one seed. Each is standardised first, or one stray label drowns the rest."""
    peaks = torch.cat(families)
    peaks = peaks[~peaks[:, 0].isnan()]
    standard = (peaks - peaks.mean(dim=1, keepdim=True)) / peaks.std(dim=1, keepdim=True).clamp(min=1e-4)
    largest = standard.amax(dim=0)
    return int((largest >= largest[0] - 1e-4).sum()) / len(largest)


def error_gradient(activations: Tensor, errors: Tensor) -> Tensor:
    """E[(c̃ − c) ⊗ f(x)], as (K, d): the true loss's gradient at the optimum for the surrogate labels."""
    return errors.T @ activations / len(errors)
