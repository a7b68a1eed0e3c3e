"""Rules that take an image's concepts to its class."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

ClassRule = Callable[[np.ndarray], np.ndarray]
"""From concepts (n, K) to each class's share of the answer (n, C).

A concept is 0 or 1, or lies between where a model's scores tie. The shares of a row add up to 1.
"""

_SAME_DISTANCE = 1e-4


@dataclass(frozen=True, eq=False)
class NearestRow:
    """The rule for classes that each have one row of concepts. Rows that are equally near share the answer.

    Args:
        rows: Whether each class has each concept (C, K).
    """

    rows: np.ndarray

    def __call__(self, concepts: np.ndarray) -> np.ndarray:
        rows = self.rows.astype(np.float64)
        distances = concepts @ (1 - 2 * rows).T + rows.sum(axis=1)  # Σ |concept − row|, for rows of 0 and 1
        is_nearest = distances <= distances.min(axis=1, keepdims=True) + _SAME_DISTANCE
        return is_nearest / is_nearest.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Expectation:
    """A rule for rows of 0 and 1, extended to shares by weighing every row that they may stand for.

    Args:
        rule: It is asked only about rows of 0 and 1.
        matters: Whether the rule reads each concept (K,).
        groups: The columns of each exclusive group. Where their shares add up to 1, exactly one of them holds. Any
            other share is the chance of its concept, whatever the others do.
    """

    rule: ClassRule
    matters: np.ndarray
    groups: list[list[int]]

    def __call__(self, concepts: np.ndarray) -> np.ndarray:
        shares = self.rule(concepts.round())
        is_open = ((concepts != concepts.round()) & self.matters).any(axis=1)
        if is_open.any():
            open_rows, chosen = np.unique(concepts[is_open], axis=0, return_inverse=True)
            shares[is_open] = np.array([self._expected(row) for row in open_rows])[chosen.ravel()]
        return shares

    def _expected(self, shares: np.ndarray) -> np.ndarray:
        rows, weights = shares.round()[None], np.ones(1)
        for columns, outcomes, chances in self._choices(shares):
            rows = np.repeat(rows, len(outcomes), axis=0)
            rows[:, columns] = np.tile(outcomes, (len(weights), 1))
            weights = np.outer(weights, chances).ravel()
        return weights @ self.rule(rows)

    def _choices(self, shares: np.ndarray) -> Iterator[tuple[list[int], np.ndarray, np.ndarray]]:
        """Each independent part of a row that is open: its columns, the values that they may take, and how likely."""
        is_open = (shares != shares.round()) & self.matters
        for group in self.groups:
            if is_open[group].any() and abs(shares[group].sum() - 1) < _SAME_DISTANCE:
                is_open[group] = False
                possible = shares[group] > 0
                yield group, np.eye(len(group))[possible], shares[group][possible] / shares[group].sum()
        for column in np.flatnonzero(is_open).tolist():
            yield [column], np.array([[0], [1]]), np.array([1 - shares[column], shares[column]])


def class_shares_of(classes: np.ndarray, class_count: int) -> np.ndarray:
    """Classes (n,) as shares (n, C). Where the class is -1, all share the answer."""
    return np.where(classes[:, None] < 0, 1 / class_count, classes[:, None] == np.arange(class_count))
