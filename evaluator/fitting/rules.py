"""The class rule of a task that states none, fitted to true concepts and classes.

Its accuracy is the ceiling, and a model that beats the ceiling is said to leak. So the rule must be about as good as
any function of the concepts: a linear one would put the ceiling of "red XOR triangle" at chance.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from .blocks import in_blocks
from .heads import fit_head, fit_mlp
from .linear import Linear

Classifier = Callable[[Tensor], Tensor]
"""From concepts (n, K) to logits (n, C)."""
Fit = Callable[[Tensor, Tensor, int], Linear | Classifier]

COMMON = 20
"""Rows from which a combination of concepts speaks for itself."""
PENALTIES = (1e-1, 1e-2, 1e-3, 1e-4)
PRIOR_ROWS = (1.0, 8.0, 64.0, 1e6)
_LEAST_CHANCE = 1e-4


@dataclass(frozen=True)
class FittedRule:
    """Counts of the classes for each combination of concepts, smoothed towards a classifier."""

    places: dict[bytes, int]
    """A number for each of the m distinct rows of concepts that were seen."""
    counts: csr_array
    """How often each had each class (m, C)."""
    classifier: Linear | Classifier
    prior_rows: float
    """How many rows the classifier's word is worth beside the counts. At 0 it speaks only for unseen combinations."""

    def chances(self, concepts: Tensor) -> Tensor:
        """The chance of each class (n, C), given `concepts` (n, K)."""
        concepts = concepts.float()
        counts = self._counts_of(concepts)
        is_unseen = counts.sum(dim=1, keepdim=True) == 0
        prior_rows = torch.where(is_unseen, 1, self.prior_rows)
        smoothed = counts + prior_rows * self.classifier(concepts).softmax(dim=1)
        return smoothed / smoothed.sum(dim=1, keepdim=True)

    def __call__(self, concepts: Tensor) -> Tensor:
        """Each class's share (n, C) of the answer. Classes that are equally likely share it."""
        chances = self.chances(concepts)
        is_likeliest = chances == chances.amax(dim=1, keepdim=True)
        return is_likeliest / is_likeliest.sum(dim=1, keepdim=True)

    def is_guessing(self, concepts: Tensor) -> Tensor:
        """Whether each row (n,) is a new combination to a rule that rests on counts alone."""
        return torch.from_numpy((self._places_of(concepts) < 0) & (self.prior_rows == 0)).to(concepts.device)

    def _places_of(self, concepts: Tensor) -> np.ndarray:
        return np.array([self.places.get(row, -1) for row in _keys(concepts.float())])

    def _counts_of(self, concepts: Tensor) -> Tensor:
        found = self._places_of(concepts)
        return torch.from_numpy(self.counts[found].toarray() * (found >= 0)[:, None]).to(concepts.device)


@dataclass(frozen=True)
class CountedRule:
    """The rule of a domain whose combinations of concepts have all been counted. Any other names no class.

    Args:
        combinations: The distinct rows of concepts (m, K), on the CPU.
        counts: How often each had each class (m, C).
        groups: The columns of which an image has exactly one.
    """

    combinations: Tensor
    counts: Tensor
    groups: list[list[int]]

    def chances(self, concepts: Tensor) -> Tensor:
        return self._expected(concepts, self.counts)

    def __call__(self, concepts: Tensor) -> Tensor:
        """Classes share the answer if their counts differ by little, and by no more than chance."""
        most = self.counts.amax(dim=1, keepdim=True)
        allowed = torch.minimum(3 * (most + self.counts).sqrt(), 0.03 * self.counts.sum(dim=1, keepdim=True))
        return self._expected(concepts, (most - self.counts <= allowed).float())

    def is_guessing(self, concepts: Tensor) -> Tensor:
        return self.chances(concepts).sum(dim=1) == 0

    def _expected(self, concepts: Tensor, worth: Tensor) -> Tensor:
        """A share between 0 and 1, as of a concept that a model lacks, is the chance that the concept is present."""
        shares, rows = concepts.cpu().double().unique(dim=0, return_inverse=True)
        present, absent = self.combinations.double(), 1 - self.combinations.double()
        absent[:, [column for group in self.groups for column in group]] = 0
        chances = (shares.log().clamp(min=-1e4) @ present.T + (1 - shares).log().clamp(min=-1e4) @ absent.T).exp()
        return (chances @ (worth / worth.sum(dim=1, keepdim=True)).double())[rows].float().to(concepts.device)


def counted_rule(concepts: Tensor, classes: Tensor, class_count: int, groups: list[list[int]]) -> CountedRule | None:
    """From very many rows on the CPU. None if their combinations are too many to have all been met."""
    places, counts = _counted(concepts, classes, class_count)
    if not _are_nearly_all_common(counts):
        return None
    return CountedRule(torch.tensor(list(map(list, places))), torch.from_numpy(counts.toarray()), groups)


def _are_nearly_all_common(counts: csr_array) -> bool:
    rows = counts.sum(axis=1)
    return bool(rows[rows >= COMMON].sum() >= 0.99 * rows.sum())


def _keys(concepts: Tensor) -> list[bytes]:
    """A byte for each concept: 0, 1, or 2 for a share between."""
    values = concepts.cpu().numpy()
    codes = np.ascontiguousarray((values != 0).view(np.uint8) + ((values != 0) & (values != 1)))
    return codes.view(f"V{codes.shape[1]}")[:, 0].tolist()


def _counted(concepts: Tensor, classes: Tensor, class_count: int) -> tuple[dict[bytes, int], csr_array]:
    places: dict[bytes, int] = {}
    cells = [places.setdefault(row, len(places)) for row in _keys(concepts)], classes.cpu().numpy()
    return places, csr_array((np.ones(len(classes), np.float32), cells), shape=(len(places), class_count))


def fit_class_rule(concepts: Tensor, classes: Tensor, class_count: int) -> FittedRule:
    """Fit the likeliest of the `classes` (n,) for each combination of `concepts` (n, K), which are 0 and 1.

    Where nearly all rows have common combinations, counting is enough. Otherwise the classifier and its weight are
    those with the lowest log loss on the last fifth of the rows.
    """
    concepts = concepts.float()
    places, counts = _counted(concepts, classes, class_count)
    fit: Fit
    if len(classes) < COMMON or _are_nearly_all_common(counts):
        fit, prior_rows = partial(fit_head, penalty=1e-3), 0.0
    else:
        fit, prior_rows = _chosen(concepts, classes, class_count)
    return FittedRule(places, counts, fit(concepts, classes, class_count), prior_rows)


def _chosen(concepts: Tensor, classes: Tensor, class_count: int) -> tuple[Fit, float]:
    cut = len(classes) * 4 // 5
    fitted = concepts[:cut], classes[:cut], class_count
    places, counts = _counted(*fitted)

    def loss_of(rule: FittedRule) -> float:
        def chance_of_the_class(rows: Tensor, true_classes: Tensor) -> Tensor:
            return rule.chances(rows).gather(1, true_classes[:, None])

        chances = in_blocks(chance_of_the_class, class_count, concepts[cut:], classes[cut:])
        return -float(chances.clamp(min=_LEAST_CHANCE).log().mean())

    def best_with(fit: Fit) -> tuple[float, float]:
        """The lowest held-out loss, and the weight that gives it."""
        rule = FittedRule(places, counts, fit(*fitted), 0)
        losses = [loss_of(replace(rule, prior_rows=rows)) for rows in PRIOR_ROWS]
        return min(zip(losses, PRIOR_ROWS, strict=True))

    trials: dict[Fit, tuple[float, float]] = {}
    for family in (fit_head, fit_mlp):
        lowest = math.inf
        for penalty in PENALTIES if family is fit_head else PENALTIES[1:]:
            fit: Fit = partial(family, penalty=penalty)
            trials[fit] = best_with(fit)
            if trials[fit][0] > 1.02 * lowest:  # it has begun to overfit, and weaker penalties take longest
                break
            lowest = min(lowest, trials[fit][0])
    best = min(trials, key=trials.__getitem__)
    return best, trials[best][1]
