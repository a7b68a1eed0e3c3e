"""A scenario's concepts, and the object types that they combine into."""

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..common.errors import SettingError, suggestion
from .colors import COLORS
from .own_groups import OwnGroup
from .polygons import Polygon
from .shapes import SHAPES, Shape
from .textures import TEXTURES

GROUPS = ("shape", "color", "texture")
"""The groups that every scenario has."""
SHAPE, COLOR, TEXTURE = range(len(GROUPS))
"""Each one's place in `GROUPS`, and its column in `Vocabulary.parts`."""


@dataclass(frozen=True)
class Vocabulary:
    """The K concepts that models are given, the H hidden ones, and the T object types: one concept of each group.

    Args:
        groups: The names of the shapes, of the colours, of the textures, and of the concepts of each own group.
        paints: Each colour as #rrggbb.
        own_shapes: The polygons among the shapes, each with its name.
        own_groups: The groups that are defined by looks.
        hidden: The concepts that no model is given.
        own_classes: The names of the classes, unless they are the types.
    """

    groups: tuple[tuple[str, ...], ...]
    paints: tuple[str, ...]
    own_shapes: tuple[tuple[str, Shape], ...] = ()
    own_groups: tuple[OwnGroup, ...] = ()
    hidden: frozenset[str] = frozenset()
    own_classes: tuple[str, ...] = ()

    @classmethod
    def of(cls, groups: tuple[tuple[str, ...], ...], palette: dict[str, str]) -> "Vocabulary":
        """Make a vocabulary from names alone.

        Args:
            groups: The names of the shapes, of the colours and of the textures.
            palette: The scenario's additions to the named colours, as #rrggbb.

        Returns:
            The vocabulary, with each colour's paint looked up.
        """
        paints = COLORS | palette
        return cls(groups, tuple(paints[name] for name in groups[COLOR]))

    @property
    def group_names(self) -> tuple[str, ...]:
        """The name of each of `groups`."""
        return (*GROUPS, *(group.name for group in self.own_groups))

    @property
    def shapes(self) -> tuple[str, ...]:
        """The names of the shapes."""
        return self.groups[SHAPE]

    @property
    def colors(self) -> tuple[str, ...]:
        """The names of the colours."""
        return self.groups[COLOR]

    @property
    def textures(self) -> tuple[str, ...]:
        """The names of the textures."""
        return self.groups[TEXTURE]

    @property
    def outlines(self) -> dict[str, Shape]:
        """The definition of each shape, by its name."""
        known = SHAPES | dict(self.own_shapes)
        return {name: known[name] for name in self.shapes}

    @cached_property
    def defined_looks(self) -> dict[str, OwnGroup]:
        """The settings, such as `size`, that define concepts, each with the group that it defines."""
        return {key: group for group in self.own_groups for key in group.keys}

    @property
    def drawing_key(self) -> list[Any]:
        """JSON data that differs whenever the same arrays of a scene would be painted differently."""
        polygons = [shape.inside.corners for _, shape in self.own_shapes if isinstance(shape.inside, Polygon)]
        return [self.groups, self.paints, polygons] if polygons else [self.groups, self.paints]

    @property
    def phrases(self) -> dict[str, str]:
        """For each of `concepts`, the words by which a labeller is asked for it."""
        phrases = {name: shape.phrase for name, shape in self.outlines.items()}
        phrases |= {name: f"a {name.replace('_', ' ')} shape" for name in self.colors}
        phrases |= {name: TEXTURES[name].phrase for name in self.textures}
        for group in self.own_groups:
            phrases |= group.phrases
        return {name: phrases[name] for name in self.concepts}

    @cached_property
    def all_concepts(self) -> list[str]:
        """The names of the given and the hidden concepts, group by group."""
        return [name for group in self.groups for name in group]

    @cached_property
    def is_given(self) -> np.ndarray:
        """Whether models are given each of `all_concepts`."""
        return np.array([name not in self.hidden for name in self.all_concepts])

    @cached_property
    def concepts(self) -> list[str]:
        """The names of the concepts that models are given, in the order of their columns."""
        return [name for name in self.all_concepts if name not in self.hidden]

    @cached_property
    def hidden_concepts(self) -> list[str]:
        """The names of the others, likewise."""
        return [name for name in self.all_concepts if name in self.hidden]

    @cached_property
    def types(self) -> list[str]:
        """The name of each type, such as "square red solid"."""
        return [" ".join(parts) for parts in itertools.product(*self.groups)]

    @property
    def classes(self) -> list[str]:
        """The names of the classes: the scenario's own, or else the types."""
        return list(self.own_classes) or self.types

    @cached_property
    def parts(self) -> np.ndarray:
        """Each type's place in each group: (T, groups)."""
        return np.array(list(itertools.product(*(range(len(group)) for group in self.groups))))

    @cached_property
    def group_columns(self) -> list[list[int]]:
        """The columns in `concepts` of each group that has no hidden concept."""
        whole_groups = [group for group in self.groups if self.hidden.isdisjoint(group)]
        return [[self.concepts.index(name) for name in group] for group in whole_groups]

    @cached_property
    def carries_all(self) -> np.ndarray:
        """Whether each type carries each of `all_concepts`: (T, K + H)."""
        one_hot = [np.eye(len(group), dtype=bool)[self.parts[:, number]] for number, group in enumerate(self.groups)]
        return np.concatenate(one_hot, axis=1)

    @cached_property
    def carries(self) -> np.ndarray:
        """Whether each type carries each of `concepts`: (T, K)."""
        return np.ascontiguousarray(self.carries_all[:, self.is_given])

    def group_of(self, concept: str) -> str:
        """Find a concept's group. Raises `SettingError` if there is no such concept.

        Args:
            concept: The name of a given or hidden concept.

        Returns:
            One of `group_names`.
        """
        self.place(concept)
        return next(name for name, group in zip(self.group_names, self.groups, strict=True) if concept in group)

    def carriers(self, concept: str, group: str | None = None) -> np.ndarray:
        """Find the types that carry a concept. Raises `SettingError` if there is no such concept.

        Args:
            concept: The name of a given or hidden concept.
            group: One of `group_names`, if the concept must belong to it.

        Returns:
            True or False for each type (T,).
        """
        return self.carries_all[:, self.place(concept, group)]

    def place(self, concept: str, group: str | None = None) -> int:
        """Find a given or hidden concept. Raises `SettingError` if there is no such concept.

        Args:
            concept: Its name.
            group: One of `group_names`, if the concept must belong to it.

        Returns:
            Its place in `all_concepts`.
        """
        choices = self.groups[self.group_names.index(group)] if group else self.all_concepts
        if concept not in choices:
            raise SettingError(
                f"names {concept}, which is not a {group or 'concept'} of this scenario. {suggestion(concept, choices)}"
            )
        return self.all_concepts.index(concept)

    def column(self, concept: str, group: str | None = None) -> int:
        """Find a concept. Raises `SettingError` if there is no such concept, or it is hidden.

        Args:
            concept: Its name.
            group: One of `group_names`, if the concept must belong to it.

        Returns:
            Its place in `concepts`.
        """
        self.place(concept, group)
        if concept in self.hidden:
            raise SettingError(f"names {concept}, which is hidden and so has no column.")
        return self.concepts.index(concept)
