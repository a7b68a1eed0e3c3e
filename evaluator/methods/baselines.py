"""The post-hoc CBM, the random projection, and two tricks that raise h* without better concepts."""

import torch
from torch import Tensor

from elements_gen import ElementsError

from ..fitting.heads import fit_head
from ..fitting.linear import Linear, moments
from ..fitting.probes import PENALTY, fit_probes
from ..fitting.svm import fit_svms
from ..submissions.projection import Projection


def pcbm(activations: Tensor, labels: Tensor, penalty: float = PENALTY) -> Projection:
    """A logistic probe for each concept."""
    return Projection(fit_probes(activations, labels, penalty=penalty))


def pcbm_svm(activations: Tensor, labels: Tensor, seed: int, examples: int = 50, cost: float = 0.1) -> Projection:
    """The original PCBM: a linear SVM on a few positives and negatives of each concept. Scores are margins."""
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(seed)).to(labels.device)
    rows = torch.zeros(labels.shape[1], 2 * examples, dtype=torch.long, device=labels.device)
    signs = torch.zeros_like(rows, dtype=activations.dtype)
    for concept, column in enumerate(labels[order].T):
        chosen = torch.cat([order[column == value][:examples] for value in (1, 0)])
        rows[concept, : len(chosen)], signs[concept, : len(chosen)] = chosen, 2 * labels[chosen, concept] - 1
    svms = fit_svms(activations[rows], signs, cost)
    lengths = svms.weight.norm(dim=1)
    return Projection(svms.standardised(torch.zeros_like(lengths), torch.where(lengths > 0, lengths, 1)))


def random_projection(activations: Tensor, labels: Tensor, seed: int) -> Projection:
    """A Gaussian row for each concept. It reads nothing but the two widths."""
    shape = labels.shape[1], activations.shape[1]
    weight = torch.randn(shape, generator=torch.Generator().manual_seed(seed)) / shape[1] ** 0.5
    return Projection(Linear(weight, torch.zeros(shape[0])))


def rescaled(activations: Tensor, labels: Tensor, unlabelled: Tensor) -> Projection:
    """`pcbm`, with each score standardised on unlabelled task images. No direction changes."""
    probes = fit_probes(activations, labels)
    return Projection(probes.standardised(*moments(probes(unlabelled))), scale="unscaled")


def class_readback(activations: Tensor, labels: Tensor) -> Projection:
    """Predict the class, and read the concepts back from it. A class is a row of labels that was seen."""
    seen, classes = labels.nan_to_num(-1).cpu().unique(dim=0, return_inverse=True)
    if labels.isnan().any() or len(seen) > 2000:
        raise ElementsError("class-readback needs every label of every row, and at most 2,000 distinct rows of them.")
    head = fit_head(activations, classes.to(labels.device), len(seen), penalty=1e-3)
    output = Linear(seen.T.contiguous(), torch.zeros(labels.shape[1]))
    return Projection(output, scale="probability", hidden=(head,), between_layers="softmax")
