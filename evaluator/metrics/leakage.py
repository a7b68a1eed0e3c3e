"""What concept scores tell beyond their concepts. `truth` (n, K) has NaN where it is unknown."""

import torch
from torch import Tensor

from ..fitting.heads import fit_head
from ..fitting.probes import fit_probes
from .concepts import auroc, auroc_by_concept

BINS = 16
SHUFFLES = 8
_BIN_CODES = BINS + 2
_TRUTH_CODES = 3


def entropy(codes: Tensor, known: Tensor, code_count: int) -> Tensor:
    """In nats, of each row of whole numbers `codes` (K, n) below `code_count`, over its `known` (K, n) entries."""
    counts = torch.zeros(len(known), code_count, device=codes.device)
    counts.scatter_add_(1, codes.expand_as(known), known.float())
    shares = counts / counts.sum(dim=1, keepdim=True)
    return -torch.xlogy(shares, shares).sum(dim=1)


def _information(bins: Tensor, classes: Tensor, known: Tensor, class_count: int) -> Tensor:
    apart = entropy(bins, known, _BIN_CODES) + entropy(classes, known, class_count)
    return apart - entropy(classes * _BIN_CODES + bins, known, class_count * _BIN_CODES)


def _information_through(codes: Tensor, bins: Tensor, classes: Tensor, class_count: int) -> Tensor:
    """What `bins` (K, n) would tell of `classes` (1, n) if they depended on the concept's `codes` (K, n) alone."""

    def counts(values: Tensor, value_count: int) -> Tensor:
        """(K, 2, values): how often each goes with the concept's absence and presence."""
        table = torch.zeros(len(codes), _TRUTH_CODES * value_count, device=codes.device)
        table.scatter_add_(1, values * _TRUTH_CODES + codes, torch.ones_like(codes, dtype=table.dtype))
        return table.view(len(codes), -1, _TRUTH_CODES)[..., :2].mT

    of_bins, of_classes = counts(bins, _BIN_CODES), counts(classes, class_count)
    joint = (of_bins / of_bins.sum(dim=2, keepdim=True).clamp(min=1)).mT @ of_classes
    joint = joint / joint.sum(dim=(1, 2), keepdim=True)
    independent = joint.sum(dim=1, keepdim=True) * joint.sum(dim=2, keepdim=True)
    return (torch.xlogy(joint, joint) - torch.xlogy(joint, independent)).sum(dim=(1, 2))


def _by_concept(truth: Tensor) -> tuple[Tensor, Tensor]:
    """`truth` as codes (K, n), in which 2 is unknown, and where it is known."""
    codes = truth.nan_to_num(2).long().T.contiguous()
    return codes, codes < 2


def score_leakage(
    scores: Tensor,
    truth: Tensor,
    classes: Tensor,
    seed: int = 0,
    shuffles: int = SHUFFLES,
    class_count: int | None = None,
) -> Tensor:
    """max(0, I(z; y) − I(c; y)) / H(y) for each concept (K,).

    Scores go into 16 equally filled bins, with one more edge at the concept's share of absences. Counting overstates
    information. To see by how much, scores are shuffled among rows that agree on c, where the true figure is known.
    Without `class_count`, the host waits for a GPU to find it.
    """
    class_count = class_count or int(classes.max()) + 1
    (codes, known), classes = _by_concept(truth), classes[None]
    columns = scores.T.masked_fill(~known, torch.inf).contiguous()
    ranks = torch.searchsorted(columns.sort(dim=1).values, columns)
    absences, rows = (codes == 0).sum(dim=1, keepdim=True), known.sum(dim=1, keepdim=True).clamp(min=1)
    bins = ranks * BINS // rows + (ranks >= absences)
    generator, by_truth = torch.Generator().manual_seed(seed), codes.argsort(dim=1, stable=True)
    by_chance = []
    for _ in range(shuffles):
        order = (codes * 2 + torch.rand(truth.shape, generator=generator).T.to(truth.device)).argsort(dim=1)
        shuffled = torch.empty_like(bins).scatter_(1, by_truth, bins.gather(1, order))
        by_chance.append(_information(shuffled, classes, known, class_count))
    information = _information(bins, classes, known, class_count) - torch.stack(by_chance).mean(dim=0)
    information += _information_through(codes, bins, classes, class_count)
    beyond_the_concept = information - _information(codes, classes, known, class_count)
    return beyond_the_concept.clamp(min=0) / entropy(classes, known, class_count)


def leakage_from_losses(losses: Tensor, truth: Tensor, classes: Tensor, class_count: int) -> Tensor:
    """The leakage (K,) of outputs from which a classifier names the class with these log `losses` (n, K).

    I(z; y) is at least H(y) less the loss. So losses of 0 give the largest leakage that there can be.
    """
    codes, known = _by_concept(truth)
    total = entropy(classes[None], known, class_count)
    mean_losses = losses.masked_fill(truth.isnan(), torch.nan).nanmean(dim=0)
    return (total - mean_losses - _information(codes, classes[None], known, class_count)).clamp(min=0) / total


def embedding_losses(train: Tensor, train_classes: Tensor, test: Tensor, classes: Tensor) -> Tensor:
    """The held-out log loss (n, K) of a linear classifier on each concept's embeddings (n, K, e)."""
    class_count, losses = int(max(train_classes.max(), classes.max())) + 1, []
    for concept in range(train.shape[1]):
        head = fit_head(train[:, concept], train_classes, class_count, penalty=1e-3)
        losses.append(torch.nn.functional.cross_entropy(head(test[:, concept]), classes, reduction="none"))
    return torch.stack(losses, dim=1)


def _either_way(areas: Tensor) -> Tensor:
    return 0.5 + (areas - 0.5).abs()


def purity(scores: Tensor, truth: Tensor) -> Tensor:
    """(K, K): the AUC of predicting concept j from score i, whichever way round is better."""
    return _either_way(auroc(scores, truth))


def embedding_purity(train: Tensor, train_truth: Tensor, test: Tensor, truth: Tensor) -> Tensor:
    """The same from embeddings (n, K, e), through a logistic probe for each pair."""
    probes = [fit_probes(train[:, k], train_truth) for k in range(train.shape[1])]
    return _either_way(torch.stack([auroc_by_concept(probe(test[:, k]), truth) for k, probe in enumerate(probes)]))


def impurity(matrix: Tensor, ideal: Tensor, has: Tensor | None = None) -> Tensor:
    """2‖M − M*‖ / K, over the concepts that vary, where `ideal` is the purity M* of the true concepts.

    The row of a concept that the model lacks counts at its worst.
    """
    if has is not None:
        matrix = torch.where(has[:, None], matrix, torch.where(ideal > 0.75, 0.5, 1.0).to(matrix))
    varies = ~ideal.diagonal().isnan()
    return 2 * ((matrix - ideal).nan_to_num(0) * varies[:, None]).norm() / varies.sum()
