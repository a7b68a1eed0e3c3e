"""Multi-label classes, as in the original Elements: a class holds when one object matches it."""

import numpy as np

from ..concepts.looks import Region
from ..concepts.vocabulary import GROUPS
from ..scenes.scenes import Scenes
from ..settings.patterns import Pattern


class MultilabelClass(Pattern):
    position: Region | None = None
    """The object must lie wholly within this region."""

    @property
    def name(self) -> str:
        words = ["|".join(getattr(self, group)) or "*" for group in GROUPS] + list(self.has)
        if self.position:
            words.append("x={:g}-{:g} y={:g}-{:g}".format(*self.position.x, *self.position.y))
        return " ".join(words)


def multilabels(classes: tuple[MultilabelClass, ...], scenes: Scenes) -> np.ndarray:
    """Whether each class holds: (n, classes)."""
    objects = scenes.objects
    type_matches = np.stack([multilabel_class.types(scenes.vocabulary) for multilabel_class in classes], axis=1)
    matches = type_matches[objects["type"]]
    for number, multilabel_class in enumerate(classes):
        if multilabel_class.position:
            left, top, right, bottom = multilabel_class.position.pixels(scenes.image_size)
            matches[..., number] &= (objects["x"] >= left) & (objects["x"] + objects["size"] <= right)
            matches[..., number] &= (objects["y"] >= top) & (objects["y"] + objects["size"] <= bottom)
    return (matches & scenes.present[..., None]).any(axis=1)
