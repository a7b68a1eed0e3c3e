"""Refusals of settings under which a scene would not fit, or a label would be false of its pixels."""

import itertools
from functools import lru_cache

import numpy as np

from ..common import photos
from ..common.errors import SettingError
from ..common.fields import rgb
from ..concepts.colors import COLORS, blend, hsv, ink, thousandths
from ..concepts.shapes import SHAPES
from ..concepts.textures import TEXTURES, periods, tile
from ..concepts.visibility import MAX_HUE_DRIFT, MAX_TURN, MIN_BACKGROUND_CONTRAST, MIN_BODY, MIN_CONTRAST
from ..concepts.vocabulary import Vocabulary
from ..rendering import camera
from ..rendering.palettes import clutter_tones, gradient_steps
from ..scenes.frequencies import probed_concepts, type_weights
from ..scenes.placement import box_side, capacity
from ..settings.domains import Domain, Look
from ..settings.patterns import matching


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
    for ties in range(1 << len(domain.ties)):
        try:
            _check_look(domain.look(ties), task.look(0), vocabulary, image_size)
        except SettingError as error:
            raise error.under("ties", ties.bit_length() - 1, "look") if ties else error from None


@lru_cache(maxsize=256)
def _check_look(look: Look, task: Look, vocabulary: Vocabulary, image_size: int) -> None:
    _check_room(look, image_size)
    _check_rotation(look, vocabulary)
    _check_hue(look, vocabulary)
    _check_colors(look, task, vocabulary)
    _check_ground(look, vocabulary)
    _check_textures(look, vocabulary, image_size)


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
    box = int(box_side(np.array(largest), np.arange(look.rotation[0], look.rotation[1] + 1)).max())
    left, top, right, bottom = region = look.position.pixels(image_size)
    if (room := capacity(region, box)) < look.objects[1]:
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


def _check_hue(look: Look, vocabulary: Vocabulary) -> None:
    """A hue must stay nearer to its own name than to any other, in the scenario or not."""
    own = dict(zip(vocabulary.colors, vocabulary.paints, strict=True))
    for name, paint in own.items():
        rivals = COLORS | own if name in COLORS else own
        for rival, other in rivals.items():
            apart = ((hsv(other)[0] - hsv(paint)[0]) * 360 + 180) % 360 - 180
            reach = look.hue_drift[1] if apart > 0 else -look.hue_drift[0]
            if min(hsv(paint)[1], hsv(other)[1]) > 0.1 and 1 < abs(apart) <= 2 * reach + 1e-6:
                raise SettingError(
                    f"takes {name} half way to {rival} or further. Keep it below {abs(apart) / 2:.3g} degrees.",
                    "hue_drift",
                )
    if max(map(abs, look.hue_drift)) >= MAX_HUE_DRIFT:
        raise SettingError(f"would earn a colour another name. Keep it below {MAX_HUE_DRIFT} degrees.", "hue_drift")


@lru_cache(maxsize=256)
def _inks(look: Look, vocabulary: Vocabulary) -> np.ndarray:
    """A grid over the colours that objects can take, ends included: (colours, points, 3)."""

    def grid(low: float, high: float, points: int) -> np.ndarray:
        return np.unique(np.linspace(low, high, points).round().astype(np.int64))

    axes = np.meshgrid(
        np.arange(len(vocabulary.paints)),
        grid(*look.hue_drift, 5),
        grid(look.color_contrast[0] * 1000, look.color_contrast[1] * 1000, 5),
        grid(look.brightness[0] * 1000, look.brightness[1] * 1000, 17),
        indexing="ij",
    )
    return ink(vocabulary.paints, *axes).reshape(len(vocabulary.paints), -1, 3).astype(np.int16)


def _nearest(colors: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each of `colors` (n, 3), the distance to the nearest of `others` (m, 3)."""
    apart = [np.abs(colors[:, None, channel] - others[:, channel]) for channel in range(3)]
    return np.maximum(np.maximum(apart[0], apart[1]), apart[2]).min(axis=1)


def _check_colors(look: Look, task: Look, vocabulary: Vocabulary) -> None:
    """Two names never share a colour, within this look or between it and the task's."""
    names, inks = vocabulary.colors, _inks(look, vocabulary)
    for others in (inks, _inks(task, vocabulary)):
        for one, two in itertools.permutations(range(len(names)), 2):
            if _nearest(inks[one], others[two]).min() < MIN_CONTRAST:
                raise SettingError(
                    f"lets {names[one]} be painted like {names[two]}. Narrow brightness or hue_drift, raise "
                    "color_contrast, or choose colours further apart.",
                    "hue_drift"
                    if any(look.hue_drift)
                    else "color_contrast"
                    if look.color_contrast[0] < 1
                    else "brightness",
                )


def _ground_contrast(look: Look) -> float:
    return max(MIN_BACKGROUND_CONTRAST, look.noise * 255)


def _check_ground(look: Look, vocabulary: Vocabulary) -> None:
    background = look.background
    colors = np.array([rgb(color) for color in background.color])
    strength = np.full(len(colors), thousandths(background.strength))
    grounds = [colors]
    if background.gradient:
        grounds.append(gradient_steps(colors, np.array([rgb(background.gradient)]), strength).reshape(-1, 3))
    if background.clutter:
        grounds.append(clutter_tones(colors, strength).reshape(-1, 3))
    ground = np.concatenate(grounds)
    for name, inks in zip(vocabulary.colors, _inks(look, vocabulary), strict=True):
        distances = _nearest(ground, inks)
        if distances.min() < _ground_contrast(look):
            raise SettingError(
                f"hides {name} objects: #{bytes(ground[distances.argmin()].tolist()).hex()} comes within "
                f"{distances.min()} levels of their colour, and {_ground_contrast(look):.0f} are needed. "
                "Choose another ground, or less noise.",
                "background" if distances.min() < MIN_BACKGROUND_CONTRAST else "noise",
            )


def _check_textures(look: Look, vocabulary: Vocabulary, image_size: int) -> None:
    smallest = look.sides(image_size)[0]
    patterned = [name for name in vocabulary.textures if name != "solid"]
    if patterned and smallest * look.texture_scale[0] < MIN_BODY:
        raise SettingError(
            f"makes the texture too fine: under 1 px wide on objects of {smallest} px. "
            "Raise texture_scale, size or image_size.",
            "texture_scale",
        )
    inks = _inks(look, vocabulary).reshape(-1, 3).astype(np.int64)
    contrast = (blend(inks, 255, thousandths(look.texture_contrast[0])) - inks).max(axis=1).min()
    needed = max(MIN_CONTRAST, look.noise * 255)
    for name in patterned:
        texture = TEXTURES[name]
        period = int(periods([texture], 0, smallest, thousandths(look.texture_scale[0])))
        left = contrast * _surviving(tile(texture, period), look.blur)
        if left < needed:
            raise SettingError(
                f"leaves {name} a contrast of {left:.0f} levels on the smallest objects, and {needed:.0f} are needed "
                "to tell it from solid. Raise texture_contrast or texture_scale, lower blur or noise, or avoid "
                "nearly white objects.",
                "blur" if contrast >= needed else "texture_contrast" if contrast < MIN_CONTRAST else "noise",
            )


def _surviving(gaps: np.ndarray, blur: float) -> float:
    """The share of a tile's contrast that a blur leaves."""
    blurred = gaps.astype(float)
    if thousandths(blur):
        taps = camera.gaussian(thousandths(blur))
        for axis in (0, 1):
            rolled = [np.roll(blurred, step - len(taps) // 2, axis) for step in range(len(taps))]
            blurred = np.average(rolled, axis=0, weights=taps)
    return float(np.ptp(blurred))


def check_photos(look: Look, vocabulary: Vocabulary, image_size: int) -> None:
    """Refuse a photo in which some object-sized patch is, for a quarter or more, an object's colour."""
    assert look.background.photos
    side, strength = look.sides(image_size)[0], thousandths(look.background.strength)
    levels = np.stack(np.meshgrid(*[np.arange(4, 256, 8, dtype=np.int16)] * 3, indexing="ij"), axis=-1).reshape(-1, 3)
    hides = {}
    for name, inks in zip(vocabulary.colors, _inks(look, vocabulary), strict=True):
        shown = [blend(np.array(rgb(color)), levels, strength).astype(np.int16) for color in look.background.color]
        hides[name] = np.any([_nearest(colors, inks) < _ground_contrast(look) for colors in shown], axis=0)
    for path in photos.list_photos(look.background.photos):
        cells = photos.central_square(path, image_size).astype(np.int32) >> 3
        cell = cells[..., 0] << 10 | cells[..., 1] << 5 | cells[..., 2]
        for name, table in hides.items():
            hidden = table[cell]
            if hidden.sum() < side * side / 4:
                continue
            sums = np.pad(hidden.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
            patches = sums[side:, side:] - sums[:-side, side:] - sums[side:, :-side] + sums[:-side, :-side]
            if patches.max() >= side * side / 4:
                raise SettingError(
                    f"has a patch in {path} that would hide {name} objects. Remove that photo, or fade the photos "
                    "with a lower `strength`, such as 0.7."
                )
