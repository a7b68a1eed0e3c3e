"""The same scene with one concept changed: every object that carries it takes another of its group."""

import itertools
from functools import lru_cache

import numpy as np

from ..common.rng import Stream
from ..concepts.vocabulary import Vocabulary
from .restyling import new_counts
from .scenes import Scenes
from .type_looks import type_looks


@lru_cache(maxsize=16)
def _changes(vocabulary: Vocabulary) -> tuple[np.ndarray, np.ndarray]:
    """Every (old, new) pair within a group whose old concept is given (P, 2), and what each makes of each type (P, T).

    The concepts are numbered among `all_concepts`.
    """
    sizes = [len(group) for group in vocabulary.groups]
    pairs, outcomes = [], []
    for group, names in enumerate(vocabulary.groups):
        first = sum(sizes[:group])
        for old, new in itertools.permutations(range(len(names)), 2):
            if names[old] not in vocabulary.hidden:
                parts = vocabulary.parts.copy()
                parts[parts[:, group] == old, group] = new
                pairs.append((first + old, first + new))
                outcomes.append(np.ravel_multi_index(tuple(parts.T), sizes))
    # The last entry changes nothing, for scenes that allow no change.
    return np.array([*pairs, (-1, -1)]), np.array([*outcomes, np.arange(len(vocabulary.parts))], dtype=np.int32)


def _possible(scenes: Scenes) -> np.ndarray:
    """Whether each scene has each change's old concept, and would lose no other by it: (P, n)."""
    pairs, outcomes = _changes(scenes.vocabulary)
    possible = scenes.all_concepts[:, pairs[:, 0]].T.copy()
    looks, types = type_looks(scenes.vocabulary, scenes.image_size), scenes.objects["type"]
    if "objects" in looks.ranges:  # fewer objects of mixed types may carry fewer concepts
        carried = scenes.vocabulary.carries_all[types] & scenes.present[..., None]
        needed_objects = carried.argmax(axis=1).max(axis=1) + 1
        possible &= np.array([new_counts(types, outcome[types], looks) >= needed_objects for outcome in outcomes])
    return possible


def counterfactuals(scenes: Scenes, allowed: np.ndarray, stream: Stream) -> tuple[Scenes, np.ndarray]:
    """One random change for each scene that leads only to `allowed` types (T,).

    With it come its old and new concept (n, 2), as places in `all_concepts`.
    """
    pairs, outcomes = _changes(scenes.vocabulary)
    types = outcomes[:, scenes.objects["type"]]
    stays_allowed = (allowed[types] | ~scenes.present).all(axis=2)
    possible = stays_allowed & _possible(scenes)
    possible[-1] = ~possible[:-1].any(axis=0)
    bits = stream.bits("counterfactual", scenes.rows)[:, 0]
    pick = (bits * possible.sum(axis=0)) >> 32
    chosen = (possible.cumsum(axis=0) > pick).argmax(axis=0)
    return scenes.with_types(types[chosen, np.arange(len(scenes))]), pairs[chosen]


def every_change(scenes: Scenes) -> tuple[Scenes, np.ndarray, np.ndarray]:
    """Change each given concept of each scene into every other of its group.

    Args:
        scenes: The scenes.

    Returns:
        The m changed scenes, the position in `scenes` that each came from (m,), and the concept that it lost (m,), as
        a place in `Vocabulary.concepts`.
    """
    pairs, outcomes = _changes(scenes.vocabulary)
    source, change = np.nonzero(_possible(scenes)[:-1].T)
    originals = scenes[source]
    new_types = outcomes[change[:, None], originals.objects["type"]]
    given_column = scenes.vocabulary.is_given.cumsum() - 1
    return originals.with_types(new_types), source, given_column[pairs[change, 0]]
