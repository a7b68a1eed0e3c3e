"""Giving objects the looks that their new types demand, and changing as little else as possible."""

import numpy as np

from ..common.errors import ElementsError
from ..common.rng import Stream
from ..concepts.looks import Edges
from .arrays import with_background
from .placement import box_side
from .regions import make_room
from .type_looks import TypeLooks

_STREAM = Stream(0, "restyled", "")


def restyled(
    objects: np.ndarray, ground: np.ndarray, types: np.ndarray, looks: TypeLooks, region: Edges
) -> tuple[np.ndarray, np.ndarray]:
    """The objects and grounds of scenes whose objects take `types` (n, slots). `region` is the domain's.

    The objects may come back with more slots.
    """
    kinds = looks.image_kind[types]
    if ((kinds != kinds[:, :1]) & (objects["type"] >= 0)).any():
        raise ElementsError("The objects of an image share its count and its background, but these types do not.")
    ground = _regrounded(ground, objects["type"][:, 0], types[:, 0], looks)
    objects, types, is_new = _recounted(objects, types, looks)
    old_types, old_boxes = objects["type"].copy(), objects["size"].copy()
    objects["type"] = np.where(old_types >= 0, types, -1)
    for name in ("body", "brightness"):
        objects[name] = looks.carried_over(name, objects[name], old_types, types)
    objects["size"] = box_side(objects["body"], objects["rotation"])

    regions = np.tile(region, (len(looks.image_kind), 1)) if looks.regions is None else looks.regions
    for number, axis in enumerate("xy"):
        objects[axis] += old_boxes // 2 - objects["size"] // 2
        objects[axis] += regions[types, number] - regions[old_types, number]
    is_changed = is_new | (objects["size"] != old_boxes) | (regions[types] != regions[old_types]).any(axis=2)
    seeds = _STREAM.bits("place", ground["seed"], objects.shape[1])
    objects["x"], objects["y"] = make_room(objects, is_changed, regions[types], seeds)
    return objects, ground


def new_counts(old_types: np.ndarray, types: np.ndarray, looks: TypeLooks) -> np.ndarray:
    """How many objects (n,) scenes have once `old_types` (n, slots) have become `types`."""
    return looks.carried_over("objects", (old_types >= 0).sum(axis=1), old_types[:, 0], types[:, 0])


def _recounted(objects: np.ndarray, types: np.ndarray, looks: TypeLooks) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The objects without the last ones, or with copies of the first; their new types; and which are copies."""
    old_counts = (objects["type"] >= 0).sum(axis=1)[:, None]
    counts = new_counts(objects["type"], types, looks)[:, None]
    slots = np.arange(counts.max(initial=objects.shape[1]))
    sources = slots % old_counts
    objects = np.take_along_axis(objects, sources, axis=1)
    objects["type"][slots >= counts] = -1
    return objects, np.take_along_axis(types, sources, axis=1), slots >= old_counts


def _regrounded(ground: np.ndarray, old_types: np.ndarray, types: np.ndarray, looks: TypeLooks) -> np.ndarray:
    ground = ground.copy()
    for number, background in enumerate(looks.backgrounds):
        has_it = looks.concept_of("background") == number
        gains_it = has_it[types] & ~has_it[old_types]
        ground[gains_it] = with_background(ground[gains_it], background, _STREAM, ground["seed"][gains_it])
    return ground
