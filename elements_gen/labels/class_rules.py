"""Rules that take an image's concepts to its class."""

from collections.abc import Callable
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
