"""Concept groups of one's own, in which each concept is a look."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import field_validator, model_serializer

from ..common.errors import SettingError
from ..common.fields import Phrase, Range, Strict
from .looks import BRIGHTNESS, OBJECTS, SIZE, Background, Brightness, Count, Region, Strength
from .shapes import with_article

CONCEPT_LOOKS = ("objects", "size", "position", "brightness", "background")
"""The settings that can define a concept."""
IMAGE_LOOKS = ("objects", "background")
"""Those that all objects of an image share."""


class ConceptLook(Strict):
    """What an object with this concept looks like. Where only others of its group give a key, it has the default."""

    objects: Range[Count] = OBJECTS
    """Objects in the image."""
    size: Range[Strength] = SIZE
    """The object's side, as a share of the image's."""
    position: Region = Region()
    """The object lies wholly within this region."""
    brightness: Range[Brightness] = BRIGHTNESS
    """Multiplies the object's colour."""
    background: Background = Background()
    phrase: Phrase | None = None
    """How a labeller is asked for it."""

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        if isinstance(value, Mapping) and "objects" not in value:
            return {"objects" if key == "count" else key: item for key, item in value.items()}
        return value

    @field_validator("background")
    @classmethod
    def _no_photos(cls, background: Background) -> Background:
        if background.photos:
            raise SettingError(
                "cannot define a concept, since nothing can check that a photo shows it. Give them to a tie.", "photos"
            )
        return background

    @model_serializer(mode="wrap")
    def _only_what_it_gives(self, dump: Any) -> dict[str, Any]:
        return {key: value for key, value in dump(self).items() if key in self.model_fields_set}


@dataclass(frozen=True)
class OwnGroup:
    name: str
    concepts: tuple[str, ...]
    looks: tuple[ConceptLook, ...]
    keys: tuple[str, ...]
    """Those of `CONCEPT_LOOKS` that any of its concepts gives."""

    @classmethod
    def of(cls, name: str, looks: dict[str, ConceptLook]) -> "OwnGroup":
        keys = tuple(key for key in CONCEPT_LOOKS if any(key in look.model_fields_set for look in looks.values()))
        return cls(name, tuple(looks), tuple(looks.values()), keys)

    @property
    def is_of_image(self) -> bool:
        """Whether all objects of an image have the same concept of this group, even where their types are mixed."""
        return any(key in IMAGE_LOOKS for key in self.keys)

    @property
    def phrases(self) -> dict[str, str]:
        named = zip(self.concepts, self.looks, strict=True)
        return {name: look.phrase or self._default_phrase(name, look) for name, look in named}

    def _default_phrase(self, name: str, look: ConceptLook) -> str:
        if self.keys == ("objects",):
            least, most = look.objects
            if least < most:
                return f"{least} to {most} shapes"
            return "a single shape" if most == 1 else f"exactly {most} shapes"
        if self.keys == ("position",):
            return f"a shape at the {name.replace('_', ' ')} of the image"
        return f"{with_article(name)} {'background' if 'background' in self.keys else 'shape'}"
