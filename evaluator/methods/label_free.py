"""Label-free CBM (Oikarinen et al., 2023) and VLG-CBM (Srivastava et al., 2024), from their mathematics."""

import torch
from torch import Tensor

from elements_gen import ElementsError

from ..fitting.linear import Linear, moments
from ..fitting.probes import fit_probes
from ..submissions.projection import Projection

MOST_STEPS, CHECK_EVERY = 1000, 50


def cubed_cosines(outputs: Tensor, targets: Tensor) -> Tensor:
    """The cosine (K,) between matching columns (n, K), each centred and then cubed."""
    outputs, targets = ((values - values.mean(dim=0)) ** 3 for values in (outputs, targets))
    lengths = outputs.square().sum(dim=0) * targets.square().sum(dim=0)
    return (outputs * targets).sum(dim=0) / lengths.clamp(min=1e-36).sqrt()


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
    """Maximise the cubed cosine with the labeller's raw scores, or with the labels where there are none.

    Adam runs until the fit on a held-out fifth of the rows stops rising. A concept is dropped if its five highest
    scores average `similarity_cutoff` or less, or if its held-out fit is `fit_cutoff` or less.
    """
    targets = labels if label_scores is None else label_scores
    whole = ~targets.isnan().any(dim=1)
    if whole.sum() < 20:
        raise ElementsError("lfcbm needs at least 20 rows with a label for every concept, which probe domains lack.")
    activations, targets, rows = activations[whole], targets[whole], rows[whole]
    generator = torch.Generator().manual_seed(seed)
    # By the row's index, so that a row which a bootstrap drew twice is not on both sides.
    held = (torch.randperm(int(rows.max()) + 1, generator=generator).to(rows.device) % 5 == 0)[rows]
    kept = targets.topk(5, dim=0).values.mean(dim=0) > similarity_cutoff
    targets = targets / moments(targets)[1]
    start = (torch.rand(targets.shape[1], activations.shape[1], generator=generator) * 2 - 1) / activations.shape[
        1
    ] ** 0.5
    weight = start.to(activations).requires_grad_()
    train, train_targets = activations[~held], targets[~held]
    optimiser, best, best_fit = torch.optim.Adam([weight], lr=1e-3), weight.detach().clone(), None
    for step in range(MOST_STEPS + 1):
        if step % CHECK_EVERY == 0:
            fit = cubed_cosines(activations[held] @ weight.detach().T, targets[held])
            if best_fit is not None and (fit * kept).sum() <= (best_fit * kept).sum():
                break
            best, best_fit = weight.detach().clone(), fit
        with torch.enable_grad():
            optimiser.zero_grad()
            (-cubed_cosines(train @ weight.T, train_targets).mean()).backward()
        optimiser.step()
    assert best_fit is not None
    if not (fitting := kept & (best_fit > fit_cutoff)).any():
        raise ElementsError(
            f"lfcbm dropped every concept: {int((~kept).sum())} for top scores under {similarity_cutoff}, and the best "
            f"fit is {float(best_fit.max()):.2f}. Lower similarity_cutoff or fit_cutoff with --option."
        )
    layer = Linear(best[fitting], best.new_zeros(int(fitting.sum())))
    names = [name for name, keep in zip(concepts, fitting.tolist(), strict=True) if keep]
    return Projection(layer.standardised(*moments(layer(activations))), names, "unscaled")


def vlgcbm(activations: Tensor, labels: Tensor, concepts: list[str]) -> Projection:
    """Binary cross-entropy on a detector's labels, then standardised. A concept that was never detected is dropped."""
    if not (seen := (labels == 1).any(dim=0)).any():
        raise ElementsError(
            "vlgcbm dropped every concept: the labels hold no positive. Lower the labeller's threshold."
        )
    layer = fit_probes(activations, labels[:, seen])
    names = [name for name, keep in zip(concepts, seen.tolist(), strict=True) if keep]
    return Projection(layer.standardised(*moments(layer(activations))), names, "unscaled")
