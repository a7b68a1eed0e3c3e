"""What concept scores tell beyond their concepts. `truth` (n, K) has NaN where it is unknown."""

from functools import partial

import torch
from torch import Tensor

from ..fitting.blocks import in_blocks
from ..fitting.heads import fit_head
from ..fitting.linear import Linear
from .concepts import auroc_by_concept
from .half_samples import Halve, Halved, over_half_samples
from .limits import Uncertain, by_student

BINS = 16
SHUFFLES = 8
PERMUTATIONS = 999
HIDDEN_UNITS, PURITY_FOLDS = 32, 5
_PURITY_RIDGE = 1.0
_MOST_PURITY_CELLS, _FEWEST_PURITY_ROWS = 100_000_000, 500
_NOISE_BELOW, _NOISE_ABOVE = 6, 0.25
"""Chosen by simulation. Folds share their training rows, so their spread understates the noise."""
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


def leakage(scores: Tensor, losses: Tensor, truth: Tensor, classes: Tensor, class_count: int) -> Halved:
    """The larger of `score_leakage` and `leakage_from_losses`, with its spread."""

    def on_rows(rows: Tensor | slice, seed: int, shuffles: int) -> Tensor:
        from_scores = score_leakage(scores[rows], truth[rows], classes[rows], seed, shuffles, class_count)
        return from_scores.maximum(leakage_from_losses(losses[rows], truth[rows], classes[rows], class_count))

    def in_half(halve: Halve, seed: int) -> Tensor:
        return on_rows(halve(len(classes)), seed, shuffles=2)

    # With few rows for each class, every bin seems to name one, on the whole as on its halves.
    known = ~truth.isnan().T
    class_entropy = entropy(classes[None], known, class_count)
    bias = class_entropy.exp() / class_entropy / known.sum(dim=1)
    return Halved(on_rows(slice(None), 0, SHUFFLES), over_half_samples(in_half, truth.device), (0, 1), 0, bias)


def _log_losses(head: Linear, values: Tensor, classes: Tensor) -> Tensor:
    return torch.nn.functional.cross_entropy(head(values), classes, reduction="none")


def embedding_losses(train: Tensor, train_classes: Tensor, test: Tensor, classes: Tensor) -> Tensor:
    """The held-out log loss (n, K) of a linear classifier on each concept's embeddings (n, K, e)."""
    class_count, losses = int(max(train_classes.max(), classes.max())) + 1, []
    for concept in range(train.shape[1]):
        head = fit_head(train[:, concept], train_classes, class_count, penalty=1e-3)
        losses.append(in_blocks(partial(_log_losses, head), class_count, test[:, concept], classes))
    return torch.stack(losses, dim=1)


def follows_the_class_beyond_concepts(predicted: Tensor, classes: Tensor, truth: Tensor) -> float:
    """The p-value of `predicted` (n,) agreeing with `classes` (n,) as often, among rows with the same `truth` (n, K).

    The classes are permuted within each combination of concepts. All are on the CPU.
    """
    strata = truth.unique(dim=0, return_inverse=True)[1]
    order = strata.argsort(stable=True)
    predicted, classes, strata = predicted[order], classes[order], strata[order]
    generator, agreeing, as_many = torch.Generator().manual_seed(0), (predicted == classes).sum(), 0
    for _ in range(PERMUTATIONS):
        shuffled = (strata + torch.rand(len(strata), generator=generator, dtype=torch.float64)).argsort()
        as_many += bool((predicted == classes[shuffled]).sum() >= agreeing)
    return (1 + as_many) / (1 + PERMUTATIONS)


def purity(outputs: Tensor, truth: Tensor) -> Tensor:
    """(folds, K, K): the held-out AUC of a small network that predicts concept j from output i of `outputs` (n, K, e).

    The network is Espinosa Zarlenga et al.'s: 32 rectified units, fitted on four fifths of the rows. So that every
    machine gets the same figure, the units bend at quantiles of the input, and the last layer is solved by least
    squares. Each fifth is held out in turn. It is NaN where the held-out rows do not show j both ways.
    """
    outputs, truth = outputs.cpu().double(), truth.cpu().double()
    order = torch.randperm(len(truth), generator=torch.Generator().manual_seed(0))
    rows = order[: max(_FEWEST_PURITY_ROWS, _MOST_PURITY_CELLS // truth.shape[1] ** 2)]
    outputs, truth, parts = outputs[rows], truth[rows], torch.arange(len(rows)).tensor_split(PURITY_FOLDS)
    matrix = torch.full((PURITY_FOLDS, truth.shape[1], truth.shape[1]), torch.nan, dtype=torch.float64)
    for concept in range(truth.shape[1]):
        is_known = ~truth[:, concept].isnan()  # the true concepts, to which it is compared, have no other rows
        if is_known.sum() < 2 * PURITY_FOLDS:
            continue
        units, labels = _hidden_units(outputs[:, concept], is_known), truth.masked_fill(~is_known[:, None], torch.nan)
        targets = (labels - labels.nanmean(dim=0)).nan_to_num(0)
        products = [(units[part].T @ units[part], units[part].T @ targets[part]) for part in parts]
        gram, moments = (sum(terms) for terms in zip(*products, strict=True))
        ridge = _PURITY_RIDGE * torch.eye(units.shape[1], dtype=torch.float64)
        for fold, (part, (held_gram, held_moments)) in enumerate(zip(parts, products, strict=True)):
            weights = torch.linalg.solve(gram - held_gram + ridge, moments - held_moments)
            matrix[fold, concept] = auroc_by_concept((units[part] @ weights).round(decimals=9), labels[part])
    return matrix


def _hidden_units(values: Tensor, rows: Tensor) -> Tensor:
    """From `values` (n, e) to themselves, a constant, and the rectified units. They are 0 outside `rows` (n,)."""
    standard = ((values - values[rows].mean(dim=0)) / values[rows].std(dim=0)).nan_to_num(0, 0, 0)
    directions = torch.randn(values.shape[1], HIDDEN_UNITS, generator=torch.Generator().manual_seed(0)).double()
    inputs = standard @ (directions / directions.norm(dim=0) * directions[0].sign())
    places = ((torch.arange(HIDDEN_UNITS) + 0.5) / HIDDEN_UNITS * rows.sum()).long()
    bends = inputs[rows].sort(dim=0).values.gather(0, places[None])
    return torch.cat([standard, torch.ones_like(standard[:, :1]), (inputs - bends).relu()], dim=1) * rows[:, None]


def impurity(matrix: Tensor, ideal: Tensor, has: Tensor | None = None) -> Tensor:
    """2‖M − M*‖ / K, over the concepts that vary, where `ideal` is the purity M* of the true concepts.

    The row of a concept that the model lacks counts at its worst.
    """
    if has is not None:
        matrix = torch.where(has[:, None], matrix, torch.where(ideal > 0.75, 0.5, 1.0).to(matrix))
    varies = ~ideal.diagonal().isnan()
    return 2 * ((matrix - ideal).nan_to_num(0) * varies[:, None]).norm() / varies.sum()


def impurity_over_folds(matrices: Tensor, ideals: Tensor, has: Tensor) -> tuple[Uncertain, float]:
    """From the `purity` of the outputs and of the true concepts. With it comes the jackknife's standard error.

    Noise in the AUCs adds to their norm in squares, and a network that is fitted on few rows misses what is there. So
    the limits leave room for the noise on both sides, and above for the entries that no fold could measure.
    """

    def of_folds(folds: Tensor | slice) -> Tensor:
        return impurity(matrices[folds].nanmean(dim=0), ideals[folds].nanmean(dim=0), has)

    count, value = len(matrices), float(of_folds(slice(None)))
    without_one = torch.stack([of_folds(torch.arange(count) != left) for left in range(count)])
    error = float(without_one.nan_to_num(1).std()) * (count - 1) / count**0.5
    gaps = (matrices - ideals)[:, has]
    folds = (~gaps.isnan()).sum(dim=0)
    variances = (gaps - gaps.nanmean(dim=0)).square().nansum(dim=0) / (folds - 1) / folds
    noise = 2 * float(variances.where(folds > 1, 0.25).sum().sqrt()) / len(has)
    below = value - max(0, value**2 - _NOISE_BELOW * noise**2) ** 0.5
    return by_student(value, error, count - 1).widened(below, _NOISE_ABOVE * noise, (0, 2)), error
