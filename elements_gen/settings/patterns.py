"""Descriptions of object types, such as "red triangles", shared by statistics, ties and label errors."""

from typing import Any

import numpy as np

from ..common.errors import within_setting
from ..common.fields import OneOrMore, Strict, Word, lowered
from ..concepts.vocabulary import GROUPS, Vocabulary, group_of


class Pattern(Strict):
    """An object type in part. A list within a group means any of them; `red` and `[red, triangle]` are short forms."""

    shape: OneOrMore[Word] = ()
    color: OneOrMore[Word] = ()
    texture: OneOrMore[Word] = ()

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        names = [value] if isinstance(value, str) else value
        if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
            return value
        return {group: [name for name in map(lowered, names) if group_of(name) == group] for group in GROUPS}

    def types(self, vocabulary: Vocabulary) -> np.ndarray:
        """Whether each type matches: (C,)."""
        matches = np.ones(len(vocabulary.classes), dtype=bool)
        for group in GROUPS:
            names = getattr(self, group)
            for name in names:
                vocabulary.column(name)  # a misspelt short form lands in the wrong group, so suggest from all groups
            if names:
                columns = [vocabulary.column(name, group) for name in names]
                matches &= vocabulary.carries[:, columns].any(axis=1)
        return matches


def matching(pattern: Pattern, vocabulary: Vocabulary, *path: str | int) -> np.ndarray:
    """`pattern.types`, with an unknown concept reported at `path`."""
    with within_setting(*path):
        return pattern.types(vocabulary)
