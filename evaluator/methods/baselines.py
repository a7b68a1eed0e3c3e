"""The post-hoc CBM and the other baselines, two of which are tricks that raise h* without better concepts."""

import torch
from torch import Tensor

from elements_gen import ElementsError

from ..fitting.heads import fit_head
from ..fitting.linear import Linear, moments
from ..fitting.probes import PENALTY, fit_probes
from ..fitting.svm import fit_svms
from ..submissions.projection import Projection

MAX_CLASSES = 2000
MIN_ROWS = 20


def pcbm(activations: Tensor, labels: Tensor, penalty: float = PENALTY) -> Projection:
    """Fit a logistic probe for each concept, with this L2 `penalty`. The scores are logits."""
    return Projection(fit_probes(activations, labels, penalty=penalty))


def pcbm_svm(activations: Tensor, labels: Tensor, seed: int, examples: int = 50, cost: float = 0.1) -> Projection:
    """Fit the original PCBM: a linear SVM on at most `examples` positives, and as many negatives, of each concept.

    `cost` is the weight of the hinge loss. The scores are margins: signed distances from each SVM's boundary.
    """
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(seed)).to(labels.device)
    rows = torch.zeros(labels.shape[1], 2 * examples, dtype=torch.long, device=labels.device)
    signs = torch.zeros_like(rows, dtype=activations.dtype)
    for concept, column in enumerate(labels[order].T):
        positives = order[column == 1][:examples]
        negatives = order[column == 0][:examples]
        chosen = torch.cat([positives, negatives])
        rows[concept, : len(chosen)] = chosen
        signs[concept, : len(chosen)] = 2 * labels[chosen, concept] - 1
    svms = fit_svms(activations[rows], signs, cost)
    lengths = svms.weight.norm(dim=1)
    return Projection(svms.standardised(torch.zeros_like(lengths), torch.where(lengths > 0, lengths, 1)))


def pattern_cav(activations: Tensor, labels: Tensor) -> Projection:
    """Take each concept's pattern (Pahde et al., 2022): the mean of its positives less that of its negatives.

    The scores are -1 at the negatives' mean and 1 at the positives'.
    """
    present, absent = ((labels == value).to(activations) for value in (1, 0))
    high, low = (side.T @ activations / side.sum(dim=0)[:, None] for side in (present, absent))
    pattern = high - low
    weight = (2 * pattern / pattern.square().sum(dim=1, keepdim=True)).nan_to_num(0)
    bias = -(weight * (high + low) / 2).sum(dim=1)
    return Projection(Linear(weight, torch.where(bias.isnan(), torch.where(present.any(dim=0), 1, -1), bias)))


def random_projection(activations: Tensor, labels: Tensor, seed: int) -> Projection:
    """Draw a Gaussian direction for each concept, with no offset. Of the data, only the shapes are read."""
    concept_count, width = labels.shape[1], activations.shape[1]
    weight = torch.randn(concept_count, width, generator=torch.Generator().manual_seed(seed)) / width**0.5
    return Projection(Linear(weight, torch.zeros(concept_count)))


def rescaled(activations: Tensor, labels: Tensor, unlabelled: Tensor) -> Projection:
    """Fit `pcbm`, and standardise each score on task images. No direction changes."""
    probes = fit_probes(activations, labels)
    mean, deviation = moments(probes(unlabelled))
    return Projection(probes.standardised(mean, deviation), scale="unscaled")


def class_readback(activations: Tensor, labels: Tensor) -> Projection:
    """Predict the class, and read the concepts back from it. Each distinct row of labels is a class."""
    class_labels, classes = labels.nan_to_num(-1).cpu().unique(dim=0, return_inverse=True)
    if labels.isnan().any() or len(class_labels) > MAX_CLASSES:
        raise ElementsError(
            f"class-readback needs every label of every row, and at most {MAX_CLASSES:,} distinct rows of them."
        )
    head = fit_head(activations, classes.to(labels.device), len(class_labels), penalty=1e-3)
    output = Linear(class_labels.T.contiguous(), torch.zeros(labels.shape[1]))
    return Projection(output, scale="probability", hidden=(head,), between_layers="softmax")


def complete_rows(labels: Tensor, method: str) -> Tensor:
    """A mask (n,) of the rows of `labels` (n, K) that have no NaN. With too few of them, `method` is refused."""
    complete = ~labels.isnan().any(dim=1)
    if complete.sum() < MIN_ROWS:
        raise ElementsError(
            f"{method} needs at least {MIN_ROWS} rows with a label for every concept, and got {int(complete.sum())}. "
            "Probe domains have none: train on another domain, or use pcbm."
        )
    return complete
