"""Pairing the unnamed columns of a dictionary with concepts. `labels` (n, K) have NaN where unknown."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..fitting.linear import moments, precise
from .concepts import auroc, auroc_by_concept
from .detection import average_precision
from .label_errors import correlations

MOST_COLUMNS = 16
ENOUGH_AUROC = 0.95
_BLOCK = 1024
_SHORTLIST = 8
"""For each concept, the columns with the best AUROC and those with the best correlation get an average precision."""
_MIRROR_PENALTY = 1e-6
_TIE_WEIGHT = 5e-7
"""Of a column's correlation with the concept. In a wide dictionary, many columns may rank the rows without a fault."""


@dataclass(frozen=True)
class Pairing:
    """For each of K concepts, a column, and the map `slope · column + offset` that makes it the concept's score."""

    columns: list[int]
    """-1 for a concept that is left without one."""
    slopes: Tensor
    offsets: Tensor
    areas: Tensor
    """(columns, K): every column's AUROC for every concept."""

    def oriented(self, scores: Tensor) -> Tensor:
        """From the paired columns' values (n, K) to the concepts' scores."""
        return scores * self.slopes.to(scores) + self.offsets.to(scores)

    def as_given(self, scores: Tensor) -> Tensor:
        """The reverse."""
        return (scores - self.offsets.to(scores)) / self.slopes.to(scores)


def pair_columns(scores: Tensor, labels: Tensor, scale: str) -> Pairing:
    """Pair columns of `scores` (n, columns) one to one with concepts, for the highest sum of average precision.

    Unlike AUROC, that sees false alarms on a rare concept. A column whose AUROC is under a half is mirrored: a logit
    is negated, and a probability taken from 1. Unscaled columns are also standardised, since those of a dictionary
    share no unit, and decoding compares them.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import, and few reports need it

    areas = torch.cat([auroc(block, labels) for block in scores.split(_BLOCK, dim=1)]).nan_to_num(0.5).cpu().double()
    closeness = correlations(scores.float(), labels.float())[0].T.abs().nan_to_num(0).cpu().double()
    worth = (
        _precision_gains(scores, labels, areas, closeness) + _TIE_WEIGHT * closeness - _MIRROR_PENALTY * (areas < 0.5)
    )
    columns, slopes, offsets = [-1] * labels.shape[1], torch.ones(labels.shape[1]), torch.zeros(labels.shape[1])
    for column, concept in zip(*linear_sum_assignment(worth.numpy(), maximize=True), strict=True):
        sign = 1.0 if areas[column, concept] >= 0.5 else -1.0
        columns[concept], slopes[concept] = int(column), sign
        if scale == "probability" and sign < 0:
            offsets[concept] = 1
        if scale == "unscaled":
            mean, deviation = map(float, moments(scores[:, column, None]))
            slopes[concept], offsets[concept] = sign / deviation, -sign * mean / deviation
    return Pairing(columns, slopes, offsets, areas)


def _precision_gains(scores: Tensor, labels: Tensor, areas: Tensor, closeness: Tensor) -> Tensor:
    """(columns, K): how far average precision goes from chance to 1. It is 0 for a column that is not shortlisted."""
    count, concepts = min(_SHORTLIST, len(areas)), torch.arange(labels.shape[1])
    shortlist = torch.cat([strength.topk(count, dim=0).indices for strength in ((areas - 0.5).abs(), closeness)])
    scores, labels, gains = scores.cpu(), labels.cpu(), torch.zeros_like(areas)
    chance = labels.nanmean(dim=0)
    for columns in shortlist:
        signs = torch.where(areas[columns, concepts] < 0.5, -1, 1)
        precisions = average_precision(scores[:, columns] * signs, labels)
        gains[columns, concepts] = ((precisions - chance) / (1 - chance)).nan_to_num(0).clamp(min=0).double()
    return gains


def columns_needed(scores: Tensor, labels: Tensor, test_scores: Tensor, test_labels: Tensor) -> Tensor:
    """How many columns (K,) a linear readout of each concept needs for an AUROC of 0.95 on the test rows.

    Columns are added by orthogonal matching pursuit on `scores` (n, columns). The result is 17 where 16 are too few,
    and NaN for a concept that does not vary.
    """
    mean, deviation = moments(scores)
    standard = ((scores - mean) / deviation).float()
    needed = torch.full((labels.shape[1],), torch.nan)
    for concept, (label, test_label) in enumerate(zip(labels.T, test_labels.T, strict=True)):
        known = ~label.isnan()
        if label[known].unique().numel() < 2 or test_label[~test_label.isnan()].unique().numel() < 2:
            continue
        residual = (label - label.nanmean()).nan_to_num(0)
        chosen: list[int] = []
        needed[concept] = MOST_COLUMNS + 1
        while len(chosen) < min(MOST_COLUMNS, scores.shape[1]):
            chosen.append(int((residual @ standard).abs().argmax()))
            inputs = precise(torch.nn.functional.pad(standard[:, chosen], (0, 1), value=1)).cpu()[known.cpu()]
            target = label[known, None].cpu().double()
            weights = torch.linalg.lstsq(inputs, target, driver="gelsd").solution
            residual[known] = (target - inputs @ weights)[:, 0].float().to(residual.device)
            readout = (test_scores[:, chosen] / deviation[chosen]).cpu().double() @ weights[:-1]
            if auroc_by_concept(readout, test_label[:, None].cpu()) >= ENOUGH_AUROC:
                needed[concept] = len(chosen)
                break
    return needed
