"""Label-free CBM (Oikarinen et al., 2023) and VLG-CBM (Srivastava et al., 2024), from their mathematics."""

from itertools import compress

import torch
from torch import Tensor

from elements_gen import ElementsError

from ..fitting.linear import Linear, moments
from ..fitting.probes import fit_probes
from ..submissions.projection import Projection
from .baselines import complete_rows

MAX_STEPS = 1000
CHECK_EVERY = 50


def cubed_cosines(outputs: Tensor, targets: Tensor) -> Tensor:
    """Label-free CBM's measure of fit: the cosines (K,) between matching columns, each centred and then cubed."""
    outputs = (outputs - outputs.mean(dim=0)) ** 3
    targets = (targets - targets.mean(dim=0)) ** 3
    squared_lengths = outputs.square().sum(dim=0) * targets.square().sum(dim=0)
    return (outputs * targets).sum(dim=0) / squared_lengths.clamp(min=1e-36).sqrt()


def lfcbm(
    activations: Tensor,
    labels: Tensor,
    concepts: list[str],
    seed: int,
    rows: Tensor,
    label_scores: Tensor | None = None,
    similarity_cutoff: float = 0.25,
    fit_cutoff: float = 0.45,
) -> Projection:
    """Fit a Label-free CBM: maximise each concept's cubed cosine with the labeller's raw `label_scores` (n, K).

    Without those, the labels are fitted. `rows` (n,) are the rows' indices in their split, which a resample repeats.

    A concept is dropped if its five highest scores average `similarity_cutoff` or less, or if its cubed cosine on a
    held-out fifth of the rows is `fit_cutoff` or less. The scores of the others are standardised.
    """
    targets = labels if label_scores is None else label_scores
    complete = complete_rows(targets, "lfcbm")
    activations, targets, rows = activations[complete], targets[complete], rows[complete]
    similar = targets.topk(5, dim=0).values.mean(dim=0) > similarity_cutoff
    _, deviation = moments(targets)

    generator = torch.Generator().manual_seed(seed)
    held_out = _held_out_fifth(rows, generator)
    width = activations.shape[1]
    start = (torch.rand(targets.shape[1], width, generator=generator) * 2 - 1) / width**0.5
    weight, fits = _train(start.to(activations), activations, targets / deviation, held_out, similar)

    kept = similar & (fits > fit_cutoff)
    if not kept.any():
        raise ElementsError(
            f"lfcbm dropped every concept: {int((~similar).sum())} for top scores under {similarity_cutoff}, and the "
            f"best fit is {float(fits.max()):.2f}. Lower similarity_cutoff or fit_cutoff with --option."
        )
    layer = Linear(weight[kept], weight.new_zeros(int(kept.sum())))
    return _standardised_projection(layer, activations, concepts, kept)


def _held_out_fifth(rows: Tensor, generator: torch.Generator) -> Tensor:
    """A mask (n,) that goes by each row's index, so that a row which a resample drew twice is not on both sides."""
    ranks = torch.randperm(int(rows.max()) + 1, generator=generator).to(rows.device)
    return ranks[rows] % 5 == 0


def _train(
    start: Tensor, activations: Tensor, targets: Tensor, held_out: Tensor, watched: Tensor
) -> tuple[Tensor, Tensor]:
    """Run Adam until the `watched` (K,) concepts' held-out fit stops rising. Give the best weights and their fits."""
    train_activations, train_targets = activations[~held_out], targets[~held_out]
    held_activations, held_targets = activations[held_out], targets[held_out]
    weight = start.clone().requires_grad_()
    optimiser = torch.optim.Adam([weight], lr=1e-3)
    best_weight = start
    best_fits = cubed_cosines(held_activations @ start.T, held_targets)
    for _ in range(MAX_STEPS // CHECK_EVERY):
        with torch.enable_grad():
            for _ in range(CHECK_EVERY):
                optimiser.zero_grad()
                loss = -cubed_cosines(train_activations @ weight.T, train_targets).mean()
                loss.backward()
                optimiser.step()
        new_weight = weight.detach().clone()
        fits = cubed_cosines(held_activations @ new_weight.T, held_targets)
        if fits[watched].sum() <= best_fits[watched].sum():
            break
        best_weight, best_fits = new_weight, fits
    return best_weight, best_fits


def vlgcbm(activations: Tensor, labels: Tensor, concepts: list[str]) -> Projection:
    """Fit a VLG-CBM: minimise the binary cross-entropy on a detector's labels.

    A concept that was never detected is dropped. The scores of the others are standardised.
    """
    detected = (labels == 1).any(dim=0)
    if not detected.any():
        raise ElementsError(
            "vlgcbm dropped every concept: the labels hold no positive. Lower the labeller's threshold."
        )
    layer = fit_probes(activations, labels[:, detected])
    return _standardised_projection(layer, activations, concepts, detected)


def _standardised_projection(layer: Linear, activations: Tensor, concepts: list[str], kept: Tensor) -> Projection:
    """`layer` has a row for each of the `concepts` that is `kept` (K,)."""
    mean, deviation = moments(layer(activations))
    names = list(compress(concepts, kept.tolist()))
    return Projection(layer.standardised(mean, deviation), names, "unscaled")
