"""What the concepts of one's own demand of each object type, in pixels and thousandths."""

from functools import lru_cache

import numpy as np

from ..concepts.colors import thousandths
from ..concepts.looks import Background, Edges
from ..concepts.own_groups import ConceptLook
from ..concepts.vocabulary import Vocabulary
from .placement import GAP


class TypeLooks:
    """Tables with a row for each of the T types. A look that defines no concept has none, and is left to the domain."""

    def __init__(self, vocabulary: Vocabulary, image_size: int) -> None:
        self._vocabulary = vocabulary
        defined = vocabulary.defined_looks

        self.ranges: dict[str, np.ndarray] = {}
        """The least and the most (T, 2) of `objects`, `body` and `brightness`."""
        for key, name, in_units in (
            ("objects", "objects", int),
            ("size", "body", lambda share: round(share * image_size)),
            ("brightness", "brightness", thousandths),
        ):
            if key in defined:
                ends = [[in_units(end) for end in getattr(look, key)] for look in defined[key].looks]
                self.ranges[name] = np.array(ends)[self.concept_of(key)]

        self.backgrounds: list[Background] = [look.background for look in self._looks("background")]
        """One for each concept of the group that defines them."""

        regions = _apart([look.position.pixels(image_size) for look in self._looks("position")])
        self.regions = np.array(regions)[self.concept_of("position")] if regions else None
        """The left, top, right and bottom edge (T, 4) within which an object lies."""

        sized = self._looks("size")
        largest = [round(_largest_rival(look, sized) * image_size) for look in sized]
        self.room = np.array(largest)[self.concept_of("size")] if sized else None
        """The side (T,) for which an object is given room.

        So its place says nothing about its size, and it can take another size where it stands.
        """

        self.image_kind = np.zeros(len(vocabulary.parts), dtype=np.int64)
        """A number (T,) that two types share if they can be in one image: they have the same count and background."""
        for group in vocabulary.own_groups:
            if group.is_of_image:
                self.image_kind = self.image_kind * len(group.concepts) + self.concept_of(group.keys[0])

    def concept_of(self, key: str) -> np.ndarray:
        """Each type's place (T,) in the group that the look `key` defines."""
        group = self._vocabulary.defined_looks[key]
        return self._vocabulary.parts[:, self._vocabulary.group_names.index(group.name)]

    def _looks(self, key: str) -> tuple[ConceptLook, ...]:
        group = self._vocabulary.defined_looks.get(key)
        return group.looks if group else ()

    def carried_over(self, name: str, values: np.ndarray, old_types: np.ndarray, new_types: np.ndarray) -> np.ndarray:
        """`values` of one of `ranges`, moved to the same quantile of the new types' range."""
        if name not in self.ranges:
            return values
        old, new = self.ranges[name][old_types], self.ranges[name][new_types]
        old_width, new_width = old[..., 1] - old[..., 0] + 1, new[..., 1] - new[..., 0] + 1
        steps = (2 * (values - old[..., 0]) + 1) * new_width // (2 * old_width)
        return new[..., 0] + steps.clip(0, new_width - 1)


@lru_cache(maxsize=16)
def type_looks(vocabulary: Vocabulary, image_size: int) -> TypeLooks:
    return TypeLooks(vocabulary, image_size)


def _largest_rival(look: ConceptLook, group: tuple[ConceptLook, ...]) -> float:
    """The largest size among the concepts of the group that have this one's count and region."""
    return max(rival.size[1] for rival in group if (rival.objects, rival.position) == (look.objects, look.position))


def _apart(regions: list[Edges]) -> list[Edges]:
    """With a gap wherever one ends and another starts, so that objects on the two sides never touch."""
    lefts, tops = {region[0] for region in regions}, {region[1] for region in regions}
    return [
        (left, top, right - GAP * (right in lefts), bottom - GAP * (bottom in tops))
        for left, top, right, bottom in regions
    ]
