"""A scenario's concepts, and the object types (classes) that they combine into."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..common.errors import SettingError, suggestion
from .shapes import SHAPES
from .textures import TEXTURES

GROUPS = ("shape", "color", "texture")


def group_of(concept: str) -> str:
    return "shape" if concept in SHAPES else "texture" if concept in TEXTURES else "color"


@dataclass(frozen=True)
class Vocabulary:
    groups: tuple[tuple[str, ...], ...]
    """The shapes, the colours and the textures."""
    paints: tuple[str, ...]
    """Each colour as #rrggbb."""

    @cached_property
    def concepts(self) -> list[str]:
        return [name for group in self.groups for name in group]

    @cached_property
    def classes(self) -> list[str]:
        return [" ".join(parts) for parts in itertools.product(*self.groups)]

    @cached_property
    def parts(self) -> np.ndarray:
        """Each type's place in each group: (C, 3)."""
        return np.array(list(itertools.product(*(range(len(group)) for group in self.groups))))

    @cached_property
    def group_columns(self) -> list[list[int]]:
        return [[self.concepts.index(name) for name in group] for group in self.groups]

    @cached_property
    def carries(self) -> np.ndarray:
        """Whether each type carries each concept: (C, K)."""
        one_hot = [np.eye(len(group), dtype=bool)[self.parts[:, g]] for g, group in enumerate(self.groups)]
        return np.concatenate(one_hot, axis=1)

    def column(self, concept: str, group: str | None = None) -> int:
        choices = self.groups[GROUPS.index(group)] if group else self.concepts
        if concept not in choices:
            raise SettingError(
                f"names {concept}, which is not a {group or 'concept'} of this scenario. {suggestion(concept, choices)}"
            )
        return self.concepts.index(concept)
