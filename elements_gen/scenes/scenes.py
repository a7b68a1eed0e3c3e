"""Scenes as data: arrays of attributes from which both the pixels and the true labels follow."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from ..concepts.colors import ink
from ..concepts.looks import Edges
from ..concepts.vocabulary import COLOR, Vocabulary
from .restyling import restyled
from .type_looks import type_looks


class Classifier(Protocol):
    """What gives scenes their classes, where a class is not simply the type."""

    def by_rule(self, scenes: "Scenes") -> np.ndarray:
        """Each scene's class (n,) before any class noise, or -1 where it has none."""

    def __call__(self, scenes: "Scenes") -> np.ndarray:
        """Each scene's class (n,) as a dataset stores it."""


@dataclass(frozen=True)
class Scenes:
    """Some rows of a split, before they are painted. Index it with a slice or an array to get fewer.

    Args:
        vocabulary: The concepts.
        image_size: The side of an image in pixels.
        rows: Each scene's index in its split: (n,).
        objects: (n, most objects) of `OBJECT`. A slot without an object has type -1.
        ground: Each scene's background, noise and blur: (n,) of `BACKGROUND`.
        probe: The concept that each scene is an example for, or -1: (n,).
        photos: The paths of the photos that backgrounds refer to.
        classifier: What gives the classes. Without one, a class is a type.
        region: Where the domain lets objects lie; anywhere by default.
    """

    vocabulary: Vocabulary
    image_size: int
    rows: np.ndarray
    objects: np.ndarray
    ground: np.ndarray
    probe: np.ndarray
    photos: tuple[str, ...] = ()
    classifier: Classifier | None = None
    region: Edges | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice | np.ndarray) -> "Scenes":
        return replace(
            self, rows=self.rows[part], objects=self.objects[part], ground=self.ground[part], probe=self.probe[part]
        )

    @cached_property
    def present(self) -> np.ndarray:
        """Whether each slot holds an object: (n, most objects)."""
        return self.objects["type"] >= 0

    @cached_property
    def all_concepts(self) -> np.ndarray:
        """Whether any object carries each of the vocabulary's `all_concepts`: (n, K + H)."""
        return (self.vocabulary.carries_all[self.objects["type"]] & self.present[..., None]).any(axis=1)

    @cached_property
    def concepts(self) -> np.ndarray:
        """The same for the concepts that models are given: (n, K)."""
        return self.all_concepts.compress(self.vocabulary.is_given, axis=1)

    @cached_property
    def hidden_concepts(self) -> np.ndarray:
        """The same for the hidden ones: (n, H)."""
        return self.all_concepts.compress(~self.vocabulary.is_given, axis=1)

    @cached_property
    def label(self) -> np.ndarray:
        """The class (n,). Where a class is a type, it is -1 for scenes that mix types."""
        return self.classifier(self) if self.classifier else self.common_type

    @cached_property
    def common_type(self) -> np.ndarray:
        """The type of all objects of a scene, or -1 where they differ: (n,)."""
        types = self.objects["type"]
        is_like_first = (types == types[:, :1]) | ~self.present
        return np.where(is_like_first.all(axis=1), types[:, 0], -1)

    def inks(self) -> np.ndarray:
        """The colour in which each object is painted.

        Returns:
            RGB levels (n, most objects, 3).
        """
        objects = self.objects
        color = self.vocabulary.parts[objects["type"], COLOR]
        return ink(
            self.vocabulary.paints, color, objects["hue_drift"], objects["color_contrast"], objects["brightness"]
        )

    def with_types(self, types: np.ndarray) -> "Scenes":
        """Give the objects other concepts. Places, sizes, shades and backgrounds stay, unless a new concept is one.

        Args:
            types: Each slot's new type (n, most objects). Empty slots stay empty.

        Returns:
            The changed scenes.
        """
        if self.vocabulary.own_groups:
            looks = type_looks(self.vocabulary, self.image_size)
            region = self.region or (0, 0, self.image_size, self.image_size)
            objects, ground = restyled(self.objects, self.ground, types, looks, region)
            return replace(self, objects=objects, ground=ground)
        objects = self.objects.copy()
        objects["type"] = np.where(self.present, types, -1)
        return replace(self, objects=objects)
