"""Descriptions of object types, such as "red triangles", shared by statistics, ties, classes and label errors."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, ClassVar

import numpy as np
from pydantic import model_serializer

from ..common.errors import SettingError, suggestion, within_setting
from ..common.fields import OneOrMore, Strict, Word, lowered
from ..concepts.shapes import SHAPES
from ..concepts.textures import TEXTURES
from ..concepts.vocabulary import GROUPS, Vocabulary

_own_concepts: ContextVar[dict[str, str] | None] = ContextVar("own_concepts", default=None)


@contextmanager
def knowing(own_concepts: dict[str, str]) -> Iterator[None]:
    """Read patterns with a scenario's own shapes and concepts in mind. Each is given with the name of its group.

    Pydantic hands a nested model nothing of its parents, and a pattern's keys and short forms depend on these names.
    """
    token = _own_concepts.set(own_concepts)
    try:
        yield
    finally:
        _own_concepts.reset(token)


def group_of(concept: str) -> str:
    if concept in SHAPES:
        return "shape"
    if concept in TEXTURES:
        return "texture"
    return (_own_concepts.get() or {}).get(concept, "color")


class Pattern(Strict):
    """An object type in part. A list within a group means any of them; `red` and `[red, triangle]` are short forms."""

    shape: OneOrMore[Word] = ()
    color: OneOrMore[Word] = ()
    texture: OneOrMore[Word] = ()
    has: OneOrMore[Word] = ()
    """Concepts of any group. The name of a group of your own is a key too."""

    FORMAT_2_KEYS: ClassVar[tuple[str, ...]] = ("has",)
    """They are stored only where they are used, so that a scenario without them keeps its manifest."""

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        if isinstance(value, Mapping):
            return cls._with_own_groups_in_has(dict(value))
        names = _words(value)
        if names is None:
            return value
        settings: dict[str, list[str]] = {group: [] for group in GROUPS}
        for name in names:
            settings.setdefault(group_of(name) if group_of(name) in GROUPS else "has", []).append(name)
        return settings

    @classmethod
    def _with_own_groups_in_has(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """A group may be called `size`, say. Then that key is the group's if it holds the group's concepts."""
        own_concepts = _own_concepts.get() or {}
        for group in [key for key in settings if key in own_concepts.values() and key not in GROUPS]:
            concepts = [name for name in own_concepts if own_concepts[name] == group]
            names = _words(settings[group]) or [str(settings[group])]
            if unknown := [name for name in names if name not in concepts]:
                if group in cls.model_fields:
                    continue
                advice = suggestion(unknown[0], concepts)
                raise SettingError(f"names {unknown[0]}, which is not in that group. {advice}", group)
            del settings[group]
            settings["has"] = [*(_words(settings.get("has")) or ()), *names]
        return settings

    @model_serializer(mode="wrap")
    def _without_unused_keys(self, dump: Any) -> dict[str, Any]:
        unused = [key for key in self.FORMAT_2_KEYS if not getattr(self, key)]
        return {key: value for key, value in dump(self).items() if key not in unused}

    def concepts_by_group(self, vocabulary: Vocabulary) -> dict[str, list[str]]:
        """The concepts that it names, under each group that has any. Raises `SettingError` for an unknown one."""
        named = {group: list(getattr(self, group)) for group in GROUPS if getattr(self, group)}
        for group, names in named.items():
            for name in names:
                vocabulary.place(name)  # a misspelt short form lands in the wrong group, so suggest from all groups
                vocabulary.place(name, group)
        for name in self.has:
            named.setdefault(vocabulary.group_of(name), []).append(name)
        return named

    def types(self, vocabulary: Vocabulary) -> np.ndarray:
        """Whether each type matches: (T,)."""
        matches = np.ones(len(vocabulary.parts), dtype=bool)
        for names in self.concepts_by_group(vocabulary).values():
            matches &= vocabulary.carries_all[:, [vocabulary.place(name) for name in names]].any(axis=1)
        return matches


def _words(value: Any) -> list[str] | None:
    """One name or a list of them, in lower case. None for anything else."""
    names = [value] if isinstance(value, str) else value
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        return None
    return [lowered(name) for name in names]


def matching(pattern: Pattern, vocabulary: Vocabulary, *path: str | int) -> np.ndarray:
    """`pattern.types`, with an unknown concept reported at `path`."""
    with within_setting(*path):
        return pattern.types(vocabulary)
