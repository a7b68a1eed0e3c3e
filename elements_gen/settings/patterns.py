"""Descriptions of object types, such as "red triangles", shared by statistics, ties and label errors."""

from typing import Any

import numpy as np

from ..common.errors import SettingError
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
            if names := getattr(self, group):
                if unknown := [name for name in names if name not in vocabulary.concepts]:
                    vocabulary.column(unknown[0])  # a misspelt short form lands in the wrong group
                matches &= vocabulary.carries[:, [vocabulary.column(name, group) for name in names]].any(axis=1)
        return matches


def matching(pattern: Pattern, vocabulary: Vocabulary, *path: str | int) -> np.ndarray:
    """`pattern.types`, with an unknown concept reported at `path`."""
    try:
        return pattern.types(vocabulary)
    except SettingError as error:
        raise error.under(*path) from None
