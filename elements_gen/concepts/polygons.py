"""Shapes of one's own, given by their corners."""

import itertools
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field, field_validator, model_serializer

from ..common.errors import SettingError
from ..common.fields import Phrase, Share, Strict
from .colors import thousandths
from .shapes import Shape, with_article

MAX_CORNERS = 100

Corner = tuple[int, int]
"""x and y in thousandths of the object's side, from its top left."""


@dataclass(frozen=True)
class Polygon:
    """A `Shape.inside`. A pixel is inside if its centre is, or lies on an edge."""

    corners: tuple[Corner, ...]

    def __call__(self, x: np.ndarray, y: np.ndarray, side: int) -> np.ndarray:
        x, y = 1000 * x.astype(np.int64), 1000 * y.astype(np.int64)
        corners = [((2 * across - 1000) * side, (2 * down - 1000) * side) for across, down in self.corners]
        inside = np.zeros(np.broadcast_shapes(x.shape, y.shape), dtype=bool)
        on_edge = inside.copy()
        for start, end in _edges(corners):
            turn = _turn(start, end, (x, y))
            passes_level = (start[1] > y) != (end[1] > y)
            inside ^= passes_level & ((turn > 0) == (end[1] > start[1]))  # a ray to the right crosses this edge
            on_edge |= (turn == 0) & _is_between(start, end, (x, y))
        return inside | on_edge


class OwnShape(Strict):
    """A polygon. A list of corners is short for `corners`."""

    corners: Annotated[tuple[tuple[Share, Share], ...], Field(max_length=MAX_CORNERS)]
    """[x, y] in a unit box, y downwards, in their order along the outline. They count to three decimals."""
    phrase: Phrase | None = None
    """How a labeller is asked for it; by default, its name."""

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        return {"corners": value} if isinstance(value, list | tuple) else value

    @field_validator("corners", mode="before")
    @classmethod
    def _pairs(cls, value: Any) -> Any:
        for number, corner in enumerate(value if isinstance(value, list | tuple) else ()):
            if not isinstance(corner, list | tuple) or len(corner) != 2:
                raise SettingError("must be a corner such as [0.5, 0].", number)
        return value

    @field_validator("corners")
    @classmethod
    def _simple(cls, corners: tuple[tuple[float, float], ...]) -> tuple[tuple[float, float], ...]:
        _check_outline(_outline(corners))
        return corners

    @model_serializer(mode="wrap")
    def _short_if_possible(self, dump: Any) -> Any:
        return dump(self) if self.phrase else dump(self)["corners"]

    def shape(self, name: str) -> Shape:
        return Shape(Polygon(_outline(self.corners)), self.phrase or with_article(name))


def _outline(corners: tuple[tuple[float, float], ...]) -> tuple[Corner, ...]:
    """In thousandths, without a corner that repeats the next. So the last may close the outline, or not."""
    points = [(thousandths(x), thousandths(y)) for x, y in corners]
    return tuple(start for start, end in _edges(points) if start != end)


def _edges(corners: list[Corner]) -> list[tuple[Corner, Corner]]:
    return list(zip(corners, corners[1:] + corners[:1], strict=True))


def _turn(start: Corner, end: Corner, point: tuple[Any, Any]) -> Any:
    """Its sign says on which side of the line through `start` and `end` the point lies. On the line it is 0."""
    return (end[0] - start[0]) * (point[1] - start[1]) - (end[1] - start[1]) * (point[0] - start[0])


def _is_between(start: Corner, end: Corner, point: tuple[Any, Any]) -> Any:
    within_x = (min(start[0], end[0]) <= point[0]) & (point[0] <= max(start[0], end[0]))
    return within_x & (min(start[1], end[1]) <= point[1]) & (point[1] <= max(start[1], end[1]))


def _check_outline(corners: tuple[Corner, ...]) -> None:
    if len(corners) < 3 or not any(_turn(corners[0], corners[1], corner) for corner in corners):
        raise SettingError("enclose no area. Give at least three corners that are not on one line.")
    edges = _edges(list(corners))
    touches = len(set(corners)) < len(corners) or any(
        corner not in edge and _turn(*edge, corner) == 0 and _is_between(*edge, corner)
        for edge, corner in itertools.product(edges, corners)
    )
    crosses = any(_parts(first, second) and _parts(second, first) for first, second in itertools.combinations(edges, 2))
    if touches or crosses:
        raise SettingError(
            "make an outline that crosses or touches itself. List them in their order along the outline."
        )


def _parts(line: tuple[Corner, Corner], edge: tuple[Corner, Corner]) -> bool:
    """Whether the ends of `edge` lie on opposite sides of `line`."""
    return _turn(*line, edge[0]) * _turn(*line, edge[1]) < 0
