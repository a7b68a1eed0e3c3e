"""The settings of one domain: how its scenes look, and which objects they hold."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_serializer, field_validator

from ..common.errors import SettingError
from ..common.fields import Degrees, Number, Range, Share, Strict, Whole, Word, lowered
from ..concepts.looks import BRIGHTNESS, OBJECTS, SIZE, Background, Brightness, Count, Edges, Region, Strength
from .patterns import Pattern, group_of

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
Rows = Annotated[Whole, Field(ge=1, le=MAX_ROWS)]


class Look(Strict):
    """Everything about a scene but its concepts. A range is drawn from anew for each object (`objects`: image)."""

    objects: Range[Count] = OBJECTS
    """Objects in an image."""
    size: Range[Strength] = SIZE
    """An object's side, as a share of the image's."""
    position: Region = Region()
    """Objects lie wholly within this region."""
    rotation: Degrees = (0, 0)
    """Whole degrees clockwise. One number means up to that many either way."""
    brightness: Range[Brightness] = BRIGHTNESS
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
    """How many objects of a positive carry the concept, if `probe` is `exists`."""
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
        """Whether all objects of an image are of one type."""
        return not self.mixed and self.probe is None

    @property
    def most_objects(self) -> int:
        """The most objects that any image has."""
        return max(look.objects[1] for look in self.looks)

    @property
    def looks(self) -> list[Look]:
        """The `look` for every combination of ties. The first takes no tie."""
        return [self.look(ties) for ties in range(2 ** len(self.ties))]

    def region(self, image_size: int) -> Edges:
        """Find where objects may lie, with any ties or none.

        Args:
            image_size: The image's side in pixels.

        Returns:
            The left, top, right and bottom edge.
        """
        lefts, tops, rights, bottoms = zip(*(look.position.pixels(image_size) for look in self.looks), strict=True)
        return min(lefts), min(tops), max(rights), max(bottoms)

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
