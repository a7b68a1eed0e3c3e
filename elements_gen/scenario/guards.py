"""Refusals of settings under which a scene would not fit, or a label would be false of its pixels."""

from functools import lru_cache

import numpy as np

from ..common.errors import SettingError, within_setting
from ..concepts.shapes import SHAPES
from ..concepts.textures import TEXTURES
from ..concepts.visibility import MAX_TURN, MIN_BODY
from ..concepts.vocabulary import Vocabulary
from ..scenes.frequencies import probed_concepts, type_weights
from ..scenes.placement import box_side, capacity
from ..settings.domains import Domain, Look
from ..settings.patterns import matching
from .color_guards import check_background, check_colors, check_hue, check_textures


def check_domain(domain: Domain, task: Domain, vocabulary: Vocabulary, image_size: int) -> None:
    weights = type_weights(domain, vocabulary)
    if domain.probe and not len(probed_concepts(weights, vocabulary)):
        raise SettingError("needs a concept that some objects carry and others do not.", "probe")
    if domain.probe == "exists" and domain.carriers[1] > domain.objects[0]:
        raise SettingError(f"cannot exceed the {domain.objects[0]} objects of an image. Lower it.", "carriers")
    for number, tie in enumerate(domain.ties):
        matching(tie.when, vocabulary, "ties", number, "when")
        if "objects" in tie.look.model_fields_set and not domain.one_type:
            raise SettingError("cannot be tied where objects differ in type.", "ties", number, "look", "objects")
    for ties, look in enumerate(domain.looks):
        last_tie = ties.bit_length() - 1
        path = ("ties", last_tie, "look") if ties else ()
        with within_setting(*path):
            _check_look(look, task.look(0), vocabulary, image_size)


@lru_cache(maxsize=256)
def _check_look(look: Look, task: Look, vocabulary: Vocabulary, image_size: int) -> None:
    _check_room(look, image_size)
    _check_rotation(look, vocabulary)
    check_hue(look, vocabulary)
    check_colors(look, task, vocabulary)
    check_background(look, vocabulary)
    check_textures(look, vocabulary, image_size)


def _check_room(look: Look, image_size: int) -> None:
    smallest, largest = look.sides(image_size)
    if smallest < MIN_BODY:
        raise SettingError(
            f"gives objects of {smallest} px, too small to show a shape or texture; the least is {MIN_BODY} px. "
            "Raise size or image_size.",
            "size",
        )
    if look.blur > smallest / 8:
        raise SettingError(f"melts the shape of objects of {smallest} px. Keep it to {smallest / 8:g}.", "blur")
    rotations = np.arange(look.rotation[0], look.rotation[1] + 1)
    box = int(box_side(np.array(largest), rotations).max())
    region = look.position.pixels(image_size)
    room = capacity(region, box)
    if room < look.objects[1]:
        left, top, right, bottom = region
        raise SettingError(
            f"cannot fit: {look.objects[1]} objects of up to {box} px would overlap or leave a region of "
            f"{right - left} by {bottom - top} px, which holds {room}. Lower objects or size.",
            "objects",
        )


def _check_rotation(look: Look, vocabulary: Vocabulary) -> None:
    confusions = _confusions_when_turned(vocabulary)
    if confusions and max(map(abs, look.rotation)) > MAX_TURN:
        concept, taken_for = next(iter(confusions.items()))
        raise SettingError(
            f"would turn {concept} into {taken_for}. "
            f"Keep it within {MAX_TURN} degrees, or drop {', '.join(confusions)} from the concepts.",
            "rotation",
        )


def _confusions_when_turned(vocabulary: Vocabulary) -> dict[str, str]:
    """The concepts that depend on their direction, and what each would be taken for."""
    confusions = {name: SHAPES[name].when_turned for name in vocabulary.shapes}
    confusions |= {name: TEXTURES[name].when_turned for name in vocabulary.textures if TEXTURES[name].when_turned}
    for name in vocabulary.textures:
        if TEXTURES[name].turned_twin in vocabulary.textures:
            confusions[name] = TEXTURES[name].turned_twin
    return {name: taken_for for name, taken_for in confusions.items() if taken_for}
