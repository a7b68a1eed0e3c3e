"""The distinct shapes or tiles of many objects, each worked out once and laid end to end for the painter."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

Kind = TypeVar("Kind")


class Atlas(NamedTuple):
    pieces: np.ndarray
    starts: np.ndarray
    """Where each object's piece starts in `pieces`."""
    ends: np.ndarray


def distinct_combinations(*columns: np.ndarray) -> tuple[list[list[int]], np.ndarray]:
    """The combinations of values that occur in `columns`, and which of them stands at each position.

    The columns have one shape, and hold whole numbers from 0.
    """
    extents = [int(column.max()) + 1 for column in columns]
    keys = np.ravel_multi_index(columns, extents)
    distinct_keys, chosen = np.unique(keys.ravel(), return_inverse=True)
    combinations = np.stack(np.unravel_index(distinct_keys, extents), axis=1)
    return combinations.tolist(), chosen.reshape(keys.shape)


def build_atlas(
    make_piece: Callable[[Kind, int], np.ndarray], kinds: Sequence[Kind], chosen: np.ndarray, sides: np.ndarray
) -> Atlas:
    """The atlas for objects that have the `chosen` of `kinds`, in pieces of `sides` pixels."""
    combinations, piece_of_object = distinct_combinations(chosen, sides)
    pieces = [make_piece(kinds[kind], side) for kind, side in combinations]
    lengths = np.array([len(piece) for piece in pieces])
    ends = np.cumsum(lengths)
    starts = ends - lengths
    return Atlas(np.concatenate(pieces), starts[piece_of_object], ends[piece_of_object])
