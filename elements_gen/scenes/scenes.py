"""Scenes as data: arrays of attributes from which both the pixels and the true labels follow."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..concepts.colors import ink
from ..concepts.vocabulary import COLOR, Vocabulary

# Shares are held in thousandths, so that no rounding of floats decides a pixel.
OBJECT_SHARES = ("brightness", "color_contrast", "texture_scale", "texture_contrast", "phase_x", "phase_y")
OBJECT_WHOLES = ("x", "y", "size", "body", "rotation", "hue_drift")
OBJECT = np.dtype([(name, np.int32) for name in ("type", *OBJECT_WHOLES, *OBJECT_SHARES)])

BACKGROUND_SHARES = ("strength", "noise", "blur")
BACKGROUND = np.dtype(
    [
        ("color", np.int32, 3),
        ("gradient", np.int32, 3),
        ("direction", np.int32),  # an index into DIRECTIONS
        ("clutter", np.int32),
        ("photo", np.int32),  # an index into Scenes.photos, or -1
        ("seed", np.int64),  # of the clutter, the photo's crop and the noise
        *((name, np.int32) for name in BACKGROUND_SHARES),
    ],
    align=True,
)
DIRECTIONS = (None, "down", "up", "right", "left")


@dataclass(frozen=True)
class Scenes:
    """Some rows of a split, before they are painted. Index it with a slice or an array to get fewer.

    Args:
        vocabulary: The concepts.
        image_size: The side of an image in pixels.
        rows: Each scene's index in its split: (n,).
        objects: (n, most objects) of `OBJECT`. A slot without an object has type -1.
        ground: Each scene's background, noise and blur: (n,) of `BACKGROUND`.
        probe: The concept that each scene is an example for, or -1: (n,).
        photos: The paths of the photos that backgrounds refer to.
    """

    vocabulary: Vocabulary
    image_size: int
    rows: np.ndarray
    objects: np.ndarray
    ground: np.ndarray
    probe: np.ndarray
    photos: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice | np.ndarray) -> "Scenes":
        return replace(
            self, rows=self.rows[part], objects=self.objects[part], ground=self.ground[part], probe=self.probe[part]
        )

    @cached_property
    def present(self) -> np.ndarray:
        """Whether each slot holds an object: (n, most objects)."""
        return self.objects["type"] >= 0

    @cached_property
    def concepts(self) -> np.ndarray:
        """Whether any object carries each concept: (n, K)."""
        return (self.vocabulary.carries[self.objects["type"]] & self.present[..., None]).any(axis=1)

    @cached_property
    def label(self) -> np.ndarray:
        """The class, or -1 where types are mixed: (n,)."""
        types = self.objects["type"]
        is_like_first = (types == types[:, :1]) | ~self.present
        return np.where(is_like_first.all(axis=1), types[:, 0], -1)

    def inks(self) -> np.ndarray:
        """The colour in which each object is painted.

        Returns:
            RGB levels (n, most objects, 3).
        """
        objects = self.objects
        color = self.vocabulary.parts[objects["type"], COLOR]
        return ink(
            self.vocabulary.paints, color, objects["hue_drift"], objects["color_contrast"], objects["brightness"]
        )

    def with_types(self, types: np.ndarray) -> "Scenes":
        """Give the objects other concepts. Places, sizes, shades and backgrounds stay.

        Args:
            types: Each slot's new type (n, most objects). Empty slots stay empty.

        Returns:
            The changed scenes.
        """
        objects = self.objects.copy()
        objects["type"] = np.where(self.present, types, -1)
        return replace(self, objects=objects)
