"""What concept scores tell beyond their concepts, and what correcting them gains."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..fitting.heads import fit_head
from ..fitting.probes import fit_probes
from .concepts import auroc, is_two_valued

BINS = 16
SHUFFLES = 8


def intervention_curve(classify: Callable[[Tensor], Tensor], classes: Tensor, concepts: int, seed: int = 0) -> Tensor:
    """Accuracy (K + 1,) with 0 to K concepts corrected, each image in a random order of its own.

    `classify` takes the cells (n, K) to correct and gives a class for each image.
    """
    turns = torch.rand(len(classes), concepts, generator=torch.Generator().manual_seed(seed)).argsort(dim=1)
    turns = turns.to(classes.device)
    return torch.stack([(classify(turns < m) == classes).float().mean() for m in range(concepts + 1)])


def corrected_scores(train: Tensor, truth: Tensor) -> Tensor:
    """`truth` (n, K) in the model's own terms: the 5th or 95th percentile of its `train` scores."""
    ordered = train.sort(dim=0).values
    low, high = ordered[round(0.05 * (len(train) - 1))], ordered[round(0.95 * (len(train) - 1))]
    two_valued = is_two_valued(train)
    return torch.where(truth > 0, torch.where(two_valued, ordered[-1], high), torch.where(two_valued, ordered[0], low))


def entropy(codes: Tensor) -> Tensor:
    """In nats, of each column of whole numbers (n, K): the mean of −log(the share of rows with that value)."""
    ordered = codes.T.contiguous().sort(dim=1).values
    counts = torch.searchsorted(ordered, ordered, right=True) - torch.searchsorted(ordered, ordered)
    return -(counts / len(codes)).log().mean(dim=1)


def _information(bins: Tensor, other: Tensor) -> Tensor:
    return entropy(bins) + entropy(other) - entropy(other * 2 * BINS + bins)


def score_leakage(scores: Tensor, truth: Tensor, classes: Tensor, seed: int = 0) -> Tensor:
    """max(0, I(z; y) − I(c; y)) / H(y) for each concept (K,).

    Scores go into 16 equally filled bins, with one more edge at the concept's share of absences. Counting overstates
    information. The excess is what remains when scores are shuffled among rows that agree on c, and is taken off.
    """
    columns, truth, classes = scores.T.contiguous(), truth.long(), classes[:, None]
    ranks = torch.searchsorted(columns.sort(dim=1).values, columns).T
    bins = ranks * BINS // len(ranks) + (ranks >= (1 - truth).sum(dim=0))
    generator, by_truth = torch.Generator().manual_seed(seed), truth.argsort(dim=0, stable=True)
    shuffled = []
    for _ in range(SHUFFLES):
        order = (truth * 2 + torch.rand(truth.shape, generator=generator).to(truth.device)).argsort(dim=0)
        shuffled.append(_information(torch.empty_like(bins).scatter_(0, by_truth, bins.gather(0, order)), classes))
    information = _information(bins, classes) - torch.stack(shuffled).mean(dim=0) + _information(bins, truth)
    return (information - _information(truth, classes)).clamp(min=0) / entropy(classes)


def largest_leakage(truth: Tensor, classes: Tensor) -> Tensor:
    """The leakage (K,) of an output that names the class."""
    return 1 - _information(truth.long(), classes[:, None]) / entropy(classes[:, None])


def embedding_leakage(train: Tensor, train_classes: Tensor, test: Tensor, truth: Tensor, classes: Tensor) -> Tensor:
    """The same for embeddings (n, K, e). I(z; y) is bounded below by H(y) less a linear classifier's held-out loss."""
    count, total = int(max(train_classes.max(), classes.max())) + 1, entropy(classes[:, None])
    heads = [fit_head(train[:, k], train_classes, count, penalty=1e-3) for k in range(train.shape[1])]
    losses = torch.stack([torch.nn.functional.cross_entropy(head(test[:, k]), classes) for k, head in enumerate(heads)])
    return (total - losses - _information(truth.long(), classes[:, None])).clamp(min=0) / total


def purity(scores: Tensor, truth: Tensor) -> Tensor:
    """(K, K): the AUC of predicting concept j from score i, whichever way round is better."""
    return 0.5 + (auroc(scores, truth) - 0.5).abs()


def embedding_purity(train: Tensor, train_truth: Tensor, test: Tensor, truth: Tensor) -> Tensor:
    """The same from embeddings (n, K, e), through a logistic probe for each pair."""
    probes = [fit_probes(train[:, k], train_truth) for k in range(train.shape[1])]
    return torch.stack([purity(probe(test[:, k]), truth).diagonal() for k, probe in enumerate(probes)])


def impurity(matrix: Tensor, truth: Tensor, has: Tensor | None = None) -> Tensor:
    """2‖M − M*‖ / K, over the concepts that vary. The row of a concept that the model lacks counts at its worst."""
    ideal = purity(truth.to(matrix), truth)
    if has is not None:
        matrix = torch.where(has[:, None], matrix, torch.where(ideal > 0.75, 0.5, 1.0).to(matrix))
    varies = ~ideal.diagonal().isnan()
    return 2 * ((matrix - ideal).nan_to_num(0) * varies[:, None]).norm() / varies.sum()
