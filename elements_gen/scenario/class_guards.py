"""Refusals of classes that never occur, and of scenes that have no class."""

from collections.abc import Iterable

import numpy as np

from ..common.errors import SettingError
from ..concepts.vocabulary import Vocabulary
from ..labels.classes import Classes, uncovered
from ..scenes.scenes import Scenes


def check_classes(classes: Classes, vocabulary: Vocabulary, pilots: Iterable[tuple[str, Scenes]]) -> None:
    """`pilots` has sample scenes of each domain, with its name. A class needs to occur in only one of them."""
    if len(classes.conditions) < 2:
        raise SettingError("needs at least two classes. Add one, such as `other: otherwise`.", "classes")
    for name, condition in classes.conditions.items():
        condition.check(vocabulary, "classes", name)
    counts = np.zeros(len(classes.conditions), dtype=np.int64)
    for domain, scenes in pilots:
        found = classes.by_rule(scenes)
        if (found < 0).any():
            raise SettingError(f"in the domain {domain} {uncovered(scenes, found)}", "classes")
        counts += np.bincount(found, minlength=len(counts))
    for name, count in zip(classes.conditions, counts, strict=True):
        if not count:
            raise SettingError(
                f"never occurs in {counts.sum():,} sample scenes: none meets its condition, or an earlier class takes "
                "them all. Widen it, move it up, or remove it.",
                "classes",
                name,
            )
