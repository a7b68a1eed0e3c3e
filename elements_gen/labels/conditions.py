"""`when`: tests of the true scene that decide where a label error strikes."""

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, TypeAdapter

from ..common.fields import Color, OneOrMore, Range, Share, lowered, rgb
from ..concepts.colors import is_dark
from ..scenes.scenes import Scenes
from ..settings.domains import Region
from ..settings.patterns import Pattern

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


class Condition(Pattern):
    """Holds when everything given holds. One and the same object must match the concepts, size and position."""

    size: Range[Share] | None = None
    """The object's side as a share of the image's, ends included."""
    position: Region | None = None
    """Where the object's centre lies."""
    background: OneOrMore[Annotated[str, BeforeValidator(_background_kind)]] = ()
    """Any of dark, light, gradient, clutter, photo, or a colour."""
    all_of: tuple["Condition", ...] = Field((), alias="all")
    any_of: tuple["Condition", ...] = Field((), alias="any")
    negated: "Condition | None" = Field(None, alias="not")

    def holds(self, scenes: Scenes) -> np.ndarray:
        """Whether the condition holds of each scene: (n,)."""
        objects, side = scenes.objects, scenes.image_size
        matches = scenes.present & self.types(scenes.vocabulary)[objects["type"]]
        if self.size:
            matches &= (objects["body"] >= round(self.size[0] * side)) & (objects["body"] <= round(self.size[1] * side))
        if self.position:
            for axis, (low, high) in (("x", self.position.x), ("y", self.position.y)):
                centre = objects[axis] + objects["size"] / 2
                matches &= (centre >= low * side) & (centre < high * side)
        holds = matches.any(axis=1)
        if self.background:
            holds &= np.any([_is_of_kind(kind, scenes.ground) for kind in self.background], axis=0)
        for condition in self.all_of:
            holds &= condition.holds(scenes)
        if self.any_of:
            holds &= np.any([condition.holds(scenes) for condition in self.any_of], axis=0)
        if self.negated:
            holds &= ~self.negated.holds(scenes)
        return holds

    def walk(self, *path: str | int) -> Iterator[tuple[tuple[str | int, ...], "Condition"]]:
        """This condition and every one within it, each with the keys that lead to it."""
        yield path, self
        for key, conditions in (("all", self.all_of), ("any", self.any_of)):
            for number, condition in enumerate(conditions):
                yield from condition.walk(*path, key, number)
        if self.negated:
            yield from self.negated.walk(*path, "not")


def _is_of_kind(kind: str, backgrounds: np.ndarray) -> np.ndarray:
    if kind in _BACKGROUND_KINDS:
        return _BACKGROUND_KINDS[kind](backgrounds)
    return (backgrounds["color"] == rgb(kind)).all(axis=1)
