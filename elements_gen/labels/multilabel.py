"""Multi-label classes, as in the original Elements: a class holds when one object matches it."""

import numpy as np

from ..concepts.vocabulary import GROUPS
from ..scenes.scenes import Scenes
from ..settings.domains import Region
from ..settings.patterns import Pattern


class MultilabelClass(Pattern):
    position: Region | None = None
    """The object must lie wholly within this region."""

    @property
    def name(self) -> str:
        words = ["|".join(getattr(self, group)) or "*" for group in GROUPS]
        if self.position:
            words.append("x={:g}-{:g} y={:g}-{:g}".format(*self.position.x, *self.position.y))
        return " ".join(words)


def multilabels(classes: tuple[MultilabelClass, ...], scenes: Scenes) -> np.ndarray:
    """Whether each class holds: (n, classes)."""
    objects = scenes.objects
    matches = np.stack([one.types(scenes.vocabulary) for one in classes], axis=1)[objects["type"]]
    for number, one in enumerate(classes):
        if one.position:
            left, top, right, bottom = one.position.pixels(scenes.image_size)
            matches[..., number] &= (objects["x"] >= left) & (objects["x"] + objects["size"] <= right)
            matches[..., number] &= (objects["y"] >= top) & (objects["y"] + objects["size"] <= bottom)
    return (matches & scenes.present[..., None]).any(axis=1)
