"""Whether label errors follow the activations. `errors` (n, K) is surrogate minus true, NaN where unknown."""

import torch
from torch import Tensor

PERMUTATIONS = 199
LEVEL = 0.01


def _unit_columns(centred: Tensor, before: Tensor) -> Tensor:
    """Columns scaled to length 1, in place. One that centring left at rounding error of its length `before` is 0."""
    lengths = centred.square().sum(dim=0).sqrt()
    return centred.mul_(torch.where(lengths > 1e-5 * before, 1 / lengths, 0))


def _lengths(values: Tensor) -> Tensor:
    return values.square().sum(dim=0).sqrt()


def centre_within(values: Tensor, present: Tensor) -> Tensor:
    """Subtract from each row of `values` (n, d) the mean of the rows that share its `present` (n,).

    Random flips correlate with the true concept; only what remains is evidence of a systematic error.
    """
    strata = torch.stack([~present, present]).to(values)
    return torch.addmm(values, strata.T, strata @ values / strata.sum(dim=1, keepdim=True).clamp(min=1), alpha=-1)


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
    activations = activations - activations[0]  # makes a constant column exactly 0
    lengths = _lengths(activations)
    matrix = activations.new_zeros(errors.shape[1], activations.shape[1])
    peaks = activations.new_full((errors.shape[1], len(shuffles)), torch.nan)
    for concept, error in enumerate(errors.T):
        known = ~error.isnan()
        present = torch.zeros_like(known) if strata is None else strata[:, concept] > 0
        own = error[known, None].to(activations)
        own = _unit_columns(centre_within(own, present[known]), _lengths(own))[:, 0]
        if not own.any():
            continue
        values = _unit_columns(
            centre_within(activations if known.all() else activations[known], present[known]), lengths
        )
        shuffled, spread = own.new_empty(len(shuffles), len(own)), own.new_zeros(len(error)).masked_scatter(known, own)
        for stratum in (known & present, known & ~present):
            shuffled[:, stratum[known]] = spread[shuffles[stratum[shuffles]]].view(len(shuffles), -1)
        rho = (shuffled @ values).clamp(-1, 1)
        matrix[concept], peaks[concept] = rho[0], rho.abs().amax(dim=1)
    return matrix, peaks


def family_wise_p(peaks: Tensor) -> float:
    """From the `peaks` of `correlations`. Each concept is standardised first, or one stray label drowns the rest."""
    peaks = peaks[~peaks[:, 0].isnan()]
    standard = (peaks - peaks.mean(dim=1, keepdim=True)) / peaks.std(dim=1, keepdim=True).clamp(min=1e-4)
    largest = standard.amax(dim=0)
    return int((largest >= largest[0] - 1e-4).sum()) / len(largest)


def error_kinds(errors: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """Each concept's share of positives missed (K,), and of negatives falsely called present."""
    wrong = errors.abs()
    return tuple(wrong.masked_fill(truth != value, torch.nan).nanmean(dim=0) for value in (1, 0))  # type: ignore[return-value]


def error_gradient(activations: Tensor, errors: Tensor) -> Tensor:
    """E[(c̃ − c) ⊗ f(x)], as (K, d): the true loss's gradient at the optimum for the surrogate labels."""
    return errors.T @ activations / len(errors)
