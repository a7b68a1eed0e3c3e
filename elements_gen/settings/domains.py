"""The settings of one domain: how its scenes look, and which objects they hold."""

import re
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_serializer, field_validator, model_validator

from ..common.errors import SettingError, suggestion
from ..common.fields import Color, Degrees, Number, OneOrMore, Range, Share, Strict, Whole, Word, lowered
from ..concepts.vocabulary import group_of
from .patterns import Pattern

MAX_OBJECTS = 64
MAX_ROWS = 20_000_000
MAX_SPLITS = 30
MAX_TIES = 4
NAME_PATTERN = r"[a-z0-9][a-z0-9_-]{0,63}"
"""Of domains, splits and label sets, which also name files and folders."""


def _safe_name(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise SettingError("cannot be a name. Use up to 64 letters, digits, _ and -, starting with a letter or digit.")
    return name


def _split_name(name: str) -> str:
    if "-" in name or name == "all":
        raise SettingError("cannot name a split: Hugging Face allows no hyphen, and reserves `all`.")
    return name


def distinct_names(value: Any) -> Any:
    """Lower-case the keys of a mapping of names, refusing two that differ in case alone."""
    if not isinstance(value, Mapping):
        return value
    named: dict[str, Any] = {}
    for key, item in value.items():
        if lowered(str(key)) in named:
            raise SettingError("is given twice: names ignore case. Keep one.", str(key))
        named[lowered(str(key))] = item
    return named


Name = Annotated[Word, AfterValidator(_safe_name)]
Count = Annotated[Whole, Field(ge=1, le=MAX_OBJECTS)]
Rows = Annotated[Whole, Field(ge=1, le=MAX_ROWS)]
Strength = Annotated[Number, Field(gt=0, le=1)]
HALVES = {"left": {"x": (0, 0.5)}, "right": {"x": (0.5, 1)}, "top": {"y": (0, 0.5)}, "bottom": {"y": (0.5, 1)}}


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

    def pixels(self, side: int) -> tuple[int, int, int, int]:
        """Left, top, right and bottom edge."""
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


class Look(Strict):
    """Everything about a scene but its concepts. A range is drawn from anew for each object (`objects`: image)."""

    objects: Range[Count] = (4, 4)
    """Objects in an image."""
    size: Range[Strength] = (0.1875, 0.3125)
    """An object's side, as a share of the image's."""
    position: Region = Region()
    """Objects lie wholly within this region."""
    rotation: Degrees = (0, 0)
    """Whole degrees clockwise. One number means up to that many either way."""
    brightness: Range[Annotated[Number, Field(ge=0.2, le=1)]] = (0.6, 1.0)
    """Multiplies the object's colour."""
    hue_drift: Degrees = (0, 0)
    """Whole degrees of hue. One number means up to that many either way."""
    color_contrast: Range[Strength] = (1.0, 1.0)
    """Below 1, colours move towards mid-grey and so towards each other."""
    texture_scale: Range[Annotated[Number, Field(gt=0, le=2)]] = (1.0, 1.0)
    """Multiplies the width of spots and stripes."""
    texture_contrast: Range[Strength] = (1.0, 1.0)
    """Below 1, a texture's gaps move from white towards the object's colour."""
    background: Background = Background()
    noise: Annotated[Number, Field(ge=0, le=0.5)] = 0.0
    """Standard deviation of pixel noise, as a share of 255."""
    blur: Annotated[Number, Field(ge=0, le=16)] = 0.0
    """Standard deviation of a Gaussian blur, in pixels."""

    def sides(self, image_size: int) -> tuple[int, int]:
        """Turn `size` into pixels.

        Args:
            image_size: The image's side in pixels.

        Returns:
            The smallest and the largest side of an object.
        """
        return round(self.size[0] * image_size), round(self.size[1] * image_size)


class Correlation(Strict):
    """Of the objects that match `given`, the share `rate` also match `then`."""

    given: Pattern
    then: Pattern
    rate: Share


class Tie(Strict):
    """A nuisance tied to a concept: images with an object that matches `when` take `look`."""

    when: Pattern
    look: Look
    rate: Share = 1.0
    """The chance that a matching image takes the look."""
    otherwise: Share = 0.0
    """The chance that any other image does."""

    @field_serializer("look", mode="wrap")
    def _only_what_it_changes(self, look: Look, dump: Any) -> dict[str, Any]:
        return {key: value for key, value in dump(look).items() if key in look.model_fields_set}


class Domain(Look):
    """One Hugging Face config of the dataset.

    The arguments are the keys of a domain in a scenario file: the fields below and those of `Look`.
    """

    splits: Annotated[dict[Annotated[Name, AfterValidator(_split_name)], Rows], BeforeValidator(distinct_names)] = (
        Field(min_length=1, max_length=MAX_SPLITS)
    )
    """Rows in each split."""
    mixed: bool = False
    """Draw each object's type apart, in place of one type for the image."""
    probe: Annotated[Literal["forall", "exists"] | None, BeforeValidator(lowered)] = None
    """Make each row a positive or a negative example of one concept."""
    carriers: Range[Count] = (1, 1)
    """With `probe: exists`, how many objects of a positive carry the concept."""
    frequencies: Annotated[dict[Word, Share], BeforeValidator(distinct_names)] = Field(default_factory=dict)
    """The share of objects that carry a concept."""
    correlations: Annotated[tuple[Correlation, ...], Field(max_length=64)] = ()
    hold_out: tuple[Pattern, ...] = ()
    """Types that never appear."""
    only: tuple[Pattern, ...] = ()
    """If given, no other type appears."""
    ties: Annotated[tuple[Tie, ...], Field(max_length=MAX_TIES)] = ()
    scenes_of: Name | None = None
    """Draw from this name's random stream, so that scenes are shared with the others that do."""
    masks: bool = False
    """Add a `mask` column."""
    counterfactuals: bool = False
    """Add each scene again with one concept changed."""

    @field_validator("hold_out", "only", mode="before")
    @classmethod
    def _one_pattern_is_a_list(cls, value: Any) -> Any:
        is_list_of_names = isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)
        if is_list_of_names and len({group_of(lowered(item)) for item in value}) > 1:
            together = ", ".join(value)
            apart = ", ".join(f"[{item}]" for item in value)
            raise SettingError(
                f"is ambiguous. Write [[{together}]] for the combination, or [{apart}] for each concept."
            )
        return [value] if isinstance(value, str | Mapping) else value

    @property
    def one_type(self) -> bool:
        """Whether all objects of an image are of one type, so that every image has a class."""
        return not self.mixed and self.probe is None

    @property
    def most_objects(self) -> int:
        """The most objects that any image has."""
        return max(look.objects[1] for look in self.looks)

    @property
    def looks(self) -> list[Look]:
        """The `look` for every combination of ties. The first takes no tie."""
        return [self.look(ties) for ties in range(2 ** len(self.ties))]

    def look(self, ties: int) -> Look:
        """The look of an image that takes some of the ties. A later tie overrides an earlier.

        Args:
            ties: Bit i is set if the image takes tie i.

        Returns:
            The domain's look with those ties' changes.
        """
        settings = {name: getattr(self, name) for name in Look.model_fields}
        for number, tie in enumerate(self.ties):
            if ties & (1 << number):
                settings |= {name: getattr(tie.look, name) for name in tie.look.model_fields_set}
        return Look.model_construct(**settings)
