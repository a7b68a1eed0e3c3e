"""The parts of a look that a domain and a concept of one's own can both set."""

from pathlib import Path, PurePath
from typing import Annotated, Any

from pydantic import Field, field_serializer, model_validator

from ..common.errors import SettingError, suggestion
from ..common.fields import Color, Number, OneOrMore, Range, Share, Strict, Whole, lowered

MAX_OBJECTS = 64
OBJECTS, SIZE, BRIGHTNESS = (4, 4), (0.1875, 0.3125), (0.6, 1.0)
"""The default ranges."""
HALVES = {"left": {"x": (0, 0.5)}, "right": {"x": (0.5, 1)}, "top": {"y": (0, 0.5)}, "bottom": {"y": (0.5, 1)}}

Count = Annotated[Whole, Field(ge=1, le=MAX_OBJECTS)]
Strength = Annotated[Number, Field(gt=0, le=1)]
Brightness = Annotated[Number, Field(ge=0.2, le=1)]
Edges = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels."""


class Region(Strict):
    """Part of the image, in shares of its side from the top left; or left, right, top or bottom."""

    x: Range[Share] = (0.0, 1.0)
    y: Range[Share] = (0.0, 1.0)

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        half = "bottom" if lowered(value) == "bot" else lowered(value)
        if half not in HALVES:
            raise SettingError(f"is not a half of the image. {suggestion(half, HALVES)}")
        return HALVES[half]

    def pixels(self, side: int) -> Edges:
        return round(self.x[0] * side), round(self.y[0] * side), round(self.x[1] * side), round(self.y[1] * side)


class Background(Strict):
    """The ground. A colour or a list of colours is short for `color`."""

    color: Annotated[OneOrMore[Color], Field(min_length=1, max_length=32)] = ("#ffffff",)
    """Each image takes one of these."""
    gradient: Color | None = None
    """Fade to this colour, in one of four directions."""
    clutter: Annotated[Whole, Field(ge=0, le=200)] = 0
    """The number of grey strokes behind the objects."""
    photos: Path | None = None
    """A folder of photos, relative to the scenario file. Each image takes a crop of one."""
    strength: Share = 1.0
    """How far the gradient, clutter or photo departs from `color`."""

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        return {"color": value} if isinstance(value, str | list | tuple) else value

    @model_validator(mode="after")
    def _photo_or_gradient(self) -> "Background":
        if self.photos and self.gradient:
            raise SettingError("has both photos and a gradient, and the photos would cover it. Keep one.")
        return self

    @field_serializer("photos", when_used="json")
    def _folder_name_only(self, photos: PurePath | None) -> str | None:
        """Manifests and cards are published, and the rest of the path is the user's own business."""
        return photos.name if photos else None
