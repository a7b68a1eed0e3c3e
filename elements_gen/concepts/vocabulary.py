"""A scenario's concepts, and the object types (classes) that they combine into."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..common.errors import SettingError, suggestion
from .colors import COLORS
from .shapes import SHAPES
from .textures import TEXTURES

GROUPS = ("shape", "color", "texture")
SHAPE, COLOR, TEXTURE = range(len(GROUPS))
"""Each group's place in `GROUPS`, and its column in `Vocabulary.parts`."""


def group_of(concept: str) -> str:
    if concept in SHAPES:
        return "shape"
    if concept in TEXTURES:
        return "texture"
    return "color"


@dataclass(frozen=True)
class Vocabulary:
    """The K concepts of a scenario, and its C object types: each is one shape, one colour and one texture.

    Args:
        groups: The names of the shapes, of the colours and of the textures.
        paints: Each colour as #rrggbb.
    """

    groups: tuple[tuple[str, ...], ...]
    paints: tuple[str, ...]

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
    def phrases(self) -> dict[str, str]:
        """For each concept, the words by which a labeller is asked for it."""
        phrases = {name: SHAPES[name].phrase for name in self.shapes}
        phrases |= {name: f"a {name.replace('_', ' ')} shape" for name in self.colors}
        phrases |= {name: TEXTURES[name].phrase for name in self.textures}
        return phrases

    @cached_property
    def concepts(self) -> list[str]:
        """The names of all concepts, in the order of their columns."""
        return [name for group in self.groups for name in group]

    @cached_property
    def classes(self) -> list[str]:
        """The name of each type, such as "square red solid"."""
        return [" ".join(parts) for parts in itertools.product(*self.groups)]

    @cached_property
    def parts(self) -> np.ndarray:
        """Each type's place in each group: (C, 3)."""
        return np.array(list(itertools.product(*(range(len(group)) for group in self.groups))))

    @cached_property
    def group_columns(self) -> list[list[int]]:
        """The columns of each group's concepts."""
        return [[self.concepts.index(name) for name in group] for group in self.groups]

    @cached_property
    def carries(self) -> np.ndarray:
        """Whether each type carries each concept: (C, K)."""
        one_hot = [np.eye(len(group), dtype=bool)[self.parts[:, number]] for number, group in enumerate(self.groups)]
        return np.concatenate(one_hot, axis=1)

    def column(self, concept: str, group: str | None = None) -> int:
        """Find a concept. Raises `SettingError` if there is no such concept.

        Args:
            concept: Its name.
            group: One of `GROUPS`, if the concept must belong to it.

        Returns:
            Its place in `concepts`.
        """
        choices = self.groups[GROUPS.index(group)] if group else self.concepts
        if concept not in choices:
            raise SettingError(
                f"names {concept}, which is not a {group or 'concept'} of this scenario. {suggestion(concept, choices)}"
            )
        return self.concepts.index(concept)
