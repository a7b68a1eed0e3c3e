"""The same scene with one concept changed: every object that carries it takes another of its group."""

import itertools
from functools import lru_cache

import numpy as np

from ..common.rng import Stream
from ..concepts.vocabulary import Vocabulary
from .scenes import Scenes


@lru_cache(maxsize=16)
def _changes(vocabulary: Vocabulary) -> tuple[np.ndarray, np.ndarray]:
    """Every (old, new) pair of concepts within a group (P, 2), and what each makes of each type (P, C)."""
    sizes = [len(group) for group in vocabulary.groups]
    pairs, outcomes = [], []
    for group, columns in enumerate(vocabulary.group_columns):
        for old, new in itertools.permutations(range(len(columns)), 2):
            parts = vocabulary.parts.copy()
            parts[parts[:, group] == old, group] = new
            pairs.append((columns[old], columns[new]))
            outcomes.append(np.ravel_multi_index(tuple(parts.T), sizes))
    # The last entry changes nothing, for scenes that allow no change.
    return np.array([*pairs, (-1, -1)]), np.array([*outcomes, np.arange(len(vocabulary.classes))], dtype=np.int32)


def counterfactuals(scenes: Scenes, allowed: np.ndarray, stream: Stream) -> tuple[Scenes, np.ndarray]:
    """One random change for each scene that leads only to `allowed` types (C,), and its (old, new) concepts (n, 2)."""
    pairs, outcomes = _changes(scenes.vocabulary)
    types = outcomes[:, scenes.objects["type"]]
    stays_allowed = (allowed[types] | ~scenes.present).all(axis=2)
    has_old_concept = scenes.concepts[:, pairs[:, 0]].T
    possible = stays_allowed & has_old_concept
    possible[-1] = ~possible[:-1].any(axis=0)
    bits = stream.bits("counterfactual", scenes.rows)[:, 0]
    pick = (bits * possible.sum(axis=0)) >> 32
    chosen = (possible.cumsum(axis=0) > pick).argmax(axis=0)
    return scenes.with_types(types[chosen, np.arange(len(scenes))]), pairs[chosen]


def every_change(scenes: Scenes) -> tuple[Scenes, np.ndarray, np.ndarray]:
    """Change each concept of each scene into every other of its group.

    Args:
        scenes: The scenes.

    Returns:
        The m changed scenes, the position in `scenes` that each came from (m,), and the concept that it lost (m,).
    """
    pairs, outcomes = _changes(scenes.vocabulary)
    source, change = np.nonzero(scenes.concepts[:, pairs[:-1, 0]])
    originals = scenes[source]
    new_types = outcomes[change[:, None], originals.objects["type"]]
    return originals.with_types(new_types), source, pairs[change, 0]
