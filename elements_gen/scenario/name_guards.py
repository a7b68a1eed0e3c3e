"""Refusals of concepts whose names are unknown, or could be taken for one another."""

import re
from collections.abc import Iterable

from ..common.errors import SettingError, suggestion
from ..common.fields import plain_key
from ..concepts.colors import COLORS
from ..concepts.shapes import SHAPES
from ..concepts.textures import TEXTURES
from ..concepts.vocabulary import GROUPS
from ..labels.classes import OTHERWISE
from ..settings.domains import NAME_PATTERN
from .concept_groups import RESERVED, Concepts

_KEYS_OF_CONDITIONS = ("all", "any", "not", "has", "left_of", "above")
_WHERE_TO_DEFINE = {
    "shape": " Define shapes of your own under `shapes`.",
    "color": " Define colours of your own under `palette`.",
}


def check_names(concepts: Concepts, palette: Iterable[str], shapes: Iterable[str]) -> None:
    _check_own_names(concepts, palette, shapes)
    for group, known in zip(GROUPS, ([*SHAPES, *shapes], [*COLORS, *palette], [*TEXTURES]), strict=True):
        names = getattr(concepts, group)
        for name in names:
            if name not in known:
                advice = suggestion(name, known) + _WHERE_TO_DEFINE.get(group, "")
                raise SettingError(f"has an unknown {group}, {name}. {advice}", "concepts", group)
            if names.count(name) > 1:
                raise SettingError(f"names {name} twice. Name it once.", "concepts", group)


def _check_own_names(concepts: Concepts, palette: Iterable[str], shapes: Iterable[str]) -> None:
    """Concepts and groups share one namespace, in which - and _ are the same, as they are in a table's header."""
    taken = {*COLORS, *SHAPES, *TEXTURES, *RESERVED}
    for name in palette:
        if name in taken:
            raise SettingError("has a meaning already. Choose another name.", "palette", name)
    taken |= {*map(plain_key, palette), *GROUPS, OTHERWISE}
    paths = [("shapes", name) for name in shapes]
    for group in concepts.own_groups:
        if group.name in _KEYS_OF_CONDITIONS or not re.fullmatch(f"{NAME_PATTERN}(?<!_concept)", group.name):
            raise SettingError("cannot name a group. Choose a plain word, such as scale.", "concepts", group.name)
        paths.append(("concepts", group.name))
    own_concepts = [("concepts", group.name, name) for group in concepts.own_groups for name in group.concepts]
    for path in (*paths, *own_concepts):
        if plain_key(path[-1]) in taken:
            raise SettingError("has a meaning already. Choose another name.", *path)
        taken.add(plain_key(path[-1]))
