"""`when`: tests of the true scene, which decide its class and where a label error strikes."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field, TypeAdapter

from ..common.fields import Color, OneOrMore, Range, Share, Whole, lowered, rgb
from ..concepts.colors import is_dark
from ..concepts.looks import MAX_OBJECTS, Region
from ..concepts.vocabulary import Vocabulary
from ..scenes.scenes import Scenes
from ..settings.patterns import Pattern, matching

OPEN = 0.5
"""The truth of what may or may not hold, between 0 for false and 1 for true."""

_BACKGROUND_KINDS = {
    "dark": lambda backgrounds: is_dark(backgrounds["color"]),
    "light": lambda backgrounds: ~is_dark(backgrounds["color"]),
    "gradient": lambda backgrounds: backgrounds["direction"] > 0,
    "clutter": lambda backgrounds: backgrounds["clutter"] > 0,
    "photo": lambda backgrounds: backgrounds["photo"] >= 0,
}


def _background_kind(value: Any) -> Any:
    if isinstance(value, str) and lowered(value) in _BACKGROUND_KINDS:
        return lowered(value)
    return TypeAdapter(Color).validate_python(value)


def combined(all_of: list[np.ndarray], any_of: list[np.ndarray], none_of: list[np.ndarray]) -> np.ndarray:
    """The truth (0, `OPEN` or 1) that all of `all_of` hold, any of `any_of` if it has some, and none of the rest."""
    parts = [*all_of, *(1.0 - truth for truth in none_of)]
    if any_of:
        parts.append(reduce(np.maximum, any_of))
    return reduce(np.minimum, parts)


class Condition(Pattern):
    """Holds when everything given holds. One object must match the concepts, size, position and relations at once."""

    size: Range[Share] | None = None
    """The object's side as a share of the image's, ends included."""
    position: Region | None = None
    """Where the object's centre lies."""
    background: OneOrMore[Annotated[str, BeforeValidator(_background_kind)]] = ()
    """Any of dark, light, gradient, clutter, photo, or a colour."""
    all_of: tuple["Condition", ...] = Field((), alias="all")
    any_of: tuple["Condition", ...] = Field((), alias="any")
    negated: "Condition | None" = Field(None, alias="not")
    count: Range[Annotated[Whole, Field(ge=0, le=MAX_OBJECTS)]] | None = None
    """How many objects match, ends included; at least one by default."""
    left_of: "Condition | None" = None
    """The object's centre lies left of the centre of another object, which matches this."""
    above: "Condition | None" = None
    """The object's centre lies above the centre of another object, which matches this."""

    FORMAT_2_KEYS: ClassVar[tuple[str, ...]] = ("has", "count", "left_of", "above")

    @property
    def counts(self) -> tuple[int, int]:
        """The least and the most objects that may match."""
        return self.count or (1, MAX_OBJECTS)

    def holds(self, scenes: Scenes) -> np.ndarray:
        """Whether the condition holds of each scene: (n,)."""
        return self.truth(lambda condition: condition._own_keys_hold(scenes)) == 1

    def truth(self, of_own_keys: Callable[["Condition"], np.ndarray]) -> np.ndarray:
        """Its truth, given that of any condition's keys apart from `all`, `any` and `not`."""
        return combined(
            [of_own_keys(self), *(condition.truth(of_own_keys) for condition in self.all_of)],
            [condition.truth(of_own_keys) for condition in self.any_of],
            [self.negated.truth(of_own_keys)] if self.negated else [],
        )

    def ground_matches(self, ground: np.ndarray) -> np.ndarray:
        """Whether each of the scenes' grounds (n,) is as `background` says."""
        if not self.background:
            return np.ones(len(ground), dtype=bool)
        return np.any([_is_of_kind(kind, ground) for kind in self.background], axis=0)

    def _own_keys_hold(self, scenes: Scenes) -> np.ndarray:
        return self._is_counted(self._matching_objects(scenes)) & self.ground_matches(scenes.ground)

    def _is_counted(self, matches: np.ndarray) -> np.ndarray:
        found = matches.sum(axis=-1)
        return (self.counts[0] <= found) & (found <= self.counts[1])

    def _matching_objects(self, scenes: Scenes) -> np.ndarray:
        """(n, slots)."""
        objects, side = scenes.objects, scenes.image_size
        matches = scenes.present & self.types(scenes.vocabulary)[objects["type"]]
        if self.size:
            matches &= (objects["body"] >= round(self.size[0] * side)) & (objects["body"] <= round(self.size[1] * side))
        if self.position:
            for axis, (low, high) in (("x", self.position.x), ("y", self.position.y)):
                matches &= (_centres(objects, axis) >= low * side) & (_centres(objects, axis) < high * side)
        for axis, other in (("x", self.left_of), ("y", self.above)):
            if other:
                centres = _centres(objects, axis)
                comes_before = centres[:, :, None] < centres[:, None, :]
                matches &= other._is_counted(comes_before & other._other_objects(scenes)[:, None, :])
        return matches

    def _other_objects(self, scenes: Scenes) -> np.ndarray:
        """The objects (n, slots) that it describes within a relation, where `all`, `any` and `not` test that object."""

        def of_own_keys(condition: Condition) -> np.ndarray:
            if condition.count and condition is not self:
                return condition._own_keys_hold(scenes)[:, None]
            return condition._matching_objects(scenes) & condition.ground_matches(scenes.ground)[:, None]

        return self.truth(of_own_keys) == 1

    def walk(self, *path: str | int) -> Iterator[tuple[tuple[str | int, ...], "Condition"]]:
        """This condition and every one within it, each with the keys that lead to it."""
        yield path, self
        for key, conditions in (("all", self.all_of), ("any", self.any_of)):
            for number, condition in enumerate(conditions):
                yield from condition.walk(*path, key, number)
        for key, inner in (("not", self.negated), ("left_of", self.left_of), ("above", self.above)):
            if inner:
                yield from inner.walk(*path, key)

    def check(self, vocabulary: Vocabulary, *path: str | int) -> None:
        """Raise `SettingError` if it names an unknown concept. `path` leads to the condition."""
        for inner_path, condition in self.walk(*path):
            matching(condition, vocabulary, *inner_path)


def _centres(objects: np.ndarray, axis: str) -> np.ndarray:
    return objects[axis] + objects["size"] / 2


def _is_of_kind(kind: str, backgrounds: np.ndarray) -> np.ndarray:
    if kind in _BACKGROUND_KINDS:
        return _BACKGROUND_KINDS[kind](backgrounds)
    return (backgrounds["color"] == rgb(kind)).all(axis=1)
