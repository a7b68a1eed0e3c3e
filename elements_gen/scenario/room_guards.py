"""Refusals of looks in which objects would be too small, or would not fit."""

import itertools

import numpy as np

from ..common.errors import SettingError
from ..concepts.legibility import MIN_BODY
from ..concepts.vocabulary import Vocabulary
from ..scenes.placement import GAP, box_side, capacity
from ..scenes.type_looks import type_looks
from ..settings.domains import Look
from .group_guards import region_gap

MAX_COVER = 0.8
"""The share of an image that objects' squares may cover where the background is a concept."""


def check_room(look: Look, vocabulary: Vocabulary, image_size: int) -> None:
    """Every type must fit, held out or not, since a changed scene can have any."""
    smallest, largest = look.sides(image_size)
    if smallest < MIN_BODY:
        raise SettingError(
            f"gives objects of {smallest} px, too small to show a shape or texture; the least is {MIN_BODY} px. "
            "Raise size or image_size.",
            "size",
        )
    if look.blur > smallest / 8:
        raise SettingError(f"melts the shape of objects of {smallest} px. Keep it to {smallest / 8:g}.", "blur")
    looks = type_looks(vocabulary, image_size)
    demands = np.empty((len(vocabulary.parts), 6), dtype=np.int64)
    demands[:, 0] = looks.ranges["objects"][:, 1] if "objects" in looks.ranges else look.objects[1]
    demands[:, 1] = largest if looks.room is None else looks.room
    demands[:, 2:] = look.position.pixels(image_size) if looks.regions is None else looks.regions
    rotations = np.arange(look.rotation[0], look.rotation[1] + 1)
    for count, side, left, top, right, bottom in np.unique(demands, axis=0).tolist():
        box = int(box_side(np.array(side), rotations).max())
        room = max(0, capacity((left, top, right, bottom), box))
        if room < count:
            raise SettingError(
                f"cannot fit: {count} objects of up to {box} px would overlap or leave a region of "
                f"{right - left} by {bottom - top} px, which holds {room}. Lower objects or size.",
                "objects",
            )
        if looks.backgrounds and count * side**2 > MAX_COVER * image_size**2:
            raise SettingError("could be covered by the objects. Lower objects or size.", "background")


def check_regions_are_apart(vocabulary: Vocabulary, image_size: int) -> None:
    """Where objects of one image can have different regions, each region is filled without regard to the others."""
    regions = type_looks(vocabulary, image_size).regions
    if regions is None or vocabulary.defined_looks["position"].is_of_image:
        return
    for first, second in itertools.combinations(np.unique(regions, axis=0).tolist(), 2):
        if region_gap(first, second) < GAP:
            raise SettingError("has regions that overlap, where objects differ in type. Keep them apart.", "position")
