"""Building blocks of the strict schemas: models that refuse unknown keys, and numbers as people write them."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeVar

from PIL import ImageColor
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator

from .errors import SettingError, suggestion

T = TypeVar("T")


def plain_key(key: object) -> str:
    """A key without the differences that mean nothing: case, `colour`, hyphens."""
    return str(key).strip().lower().replace("colour", "color").replace("-", "_").replace(" ", "_")


def plain_keys(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    folded: dict[str, Any] = {}
    for key, value in mapping.items():
        if plain_key(key) in folded:
            raise SettingError("is given twice, in two spellings. Keep one.", str(key))
        folded[plain_key(key)] = value
    return folded


class Strict(BaseModel):
    """A frozen model whose unknown keys are errors that name the nearest valid key."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, serialize_by_alias=True, use_attribute_docstrings=True
    )

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        """Spell a short form out as a mapping of the fields. A mapping arrives with its keys in plain spelling."""
        return value

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        if isinstance(value, cls):
            return value
        if isinstance(value, Mapping):
            value = plain_keys(value)
        value = cls.from_shorthand(value)
        if isinstance(value, Mapping):
            valid = [field.alias or name for name, field in cls.model_fields.items()]
            for key in value:
                if key not in valid:
                    raise SettingError(f"is not a setting. {suggestion(key, valid)}", key)
        return value


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise SettingError("must be a number, not true or false.")
    if not isinstance(value, str):
        return value
    text = value.strip()
    try:
        if text.isdecimal():
            return int(text)
        if text.endswith("%"):
            # Shifting the exponent, unlike dividing, makes 14.7% the very float that 0.147 is.
            return float(f"{text.removesuffix('%').strip()}e-2")
        return float(text)
    except ValueError:
        raise SettingError(f"must be a number such as 0.25, 25% or 1e4, not {value!r}.") from None


def _pair(value: Any) -> Any:
    if isinstance(value, list | tuple) and len(value) != 2:
        raise SettingError("must be one value or a range [low, high].")
    return value if isinstance(value, list | tuple) else (value, value)


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise SettingError(f"has its ends reversed. Write [{pair[1]}, {pair[0]}].")
    return pair


def _either_way(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return value
    reach = _number(value)
    return (-abs(reach), abs(reach)) if isinstance(reach, int | float) else value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _canonical_color(value: str) -> str:
    """Any way to write a colour, as #rrggbb."""
    try:
        levels = ImageColor.getrgb(value.strip().replace("grey", "gray"))
    except ValueError:
        raise SettingError(f'is not a colour: {value!r}. Write "#282828" or a name such as white.') from None
    return hex_color(levels[:3])


def hex_color(levels: Iterable[int]) -> str:
    """Red, green and blue as #rrggbb."""
    red, green, blue = levels
    return f"#{red:02x}{green:02x}{blue:02x}"


def rgb(color: str) -> tuple[int, int, int]:
    """The red, green and blue of #rrggbb."""
    return int(color[1:3], 16), int(color[3:5], 16), int(color[5:7], 16)


_NUMBER_JSON = {"anyOf": [{"type": "number"}, {"type": "string", "pattern": r"^[0-9.eE+-]+ ?%?$"}]}
_RANGE_JSON = WithJsonSchema(
    {"anyOf": [_NUMBER_JSON, {"type": "array", "items": _NUMBER_JSON, "minItems": 2, "maxItems": 2}]}
)

Number = Annotated[float, BeforeValidator(_number), WithJsonSchema(_NUMBER_JSON)]
Whole = Annotated[int, BeforeValidator(_number), WithJsonSchema(_NUMBER_JSON)]
Share = Annotated[Number, Field(ge=0, le=1)]
Range = Annotated[tuple[T, T], BeforeValidator(_pair), AfterValidator(_ordered), _RANGE_JSON]
Degrees = Annotated[Range[Annotated[Whole, Field(ge=-180, le=180)]], BeforeValidator(_either_way), _RANGE_JSON]
Word = Annotated[str, BeforeValidator(lowered)]
Phrase = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$")]
Color = Annotated[str, AfterValidator(_canonical_color)]
_WORDS_JSON = WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]})
OneOrMore = Annotated[tuple[T, ...], BeforeValidator(_listed), _WORDS_JSON]
