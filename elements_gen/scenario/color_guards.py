"""Refusals of looks in which a colour or a texture could not be told from another, or from the background."""

import itertools
from functools import lru_cache

import numpy as np

from ..common import photos
from ..common.errors import SettingError
from ..common.fields import hex_color, rgb
from ..concepts.colors import COLORS, blend, hsv, ink, thousandths
from ..concepts.legibility import MAX_HUE_DRIFT, MIN_BACKGROUND_CONTRAST, MIN_BODY, MIN_CONTRAST
from ..concepts.looks import Background
from ..concepts.textures import TEXTURES, periods, tile
from ..concepts.vocabulary import Vocabulary
from ..rendering import camera
from ..rendering.palettes import clutter_tones, gradient_steps
from ..settings.domains import Look

_BIN_WIDTH = 8
"""Levels of 255. A photo's colours are judged in cubic bins of this side."""


def check_hue(look: Look, vocabulary: Vocabulary) -> None:
    """A hue must stay nearer to its own name than to any other, in the scenario or not."""
    paints = dict(zip(vocabulary.colors, vocabulary.paints, strict=True))
    for name, paint in paints.items():
        rivals = COLORS | paints if name in COLORS else paints
        hue, saturation, _ = hsv(paint)
        for rival, rival_paint in rivals.items():
            rival_hue, rival_saturation, _ = hsv(rival_paint)
            apart = ((rival_hue - hue) * 360 + 180) % 360 - 180
            reach = look.hue_drift[1] if apart > 0 else -look.hue_drift[0]
            neither_is_grey = min(saturation, rival_saturation) > 0.1
            if neither_is_grey and 1 < abs(apart) <= 2 * reach + 1e-6:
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


def _nearest(colors: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """For each of `colors` (n, 3), the distance to the nearest of `candidates` (m, 3)."""
    apart = [np.abs(colors[:, None, channel] - candidates[:, channel]) for channel in range(3)]
    return np.maximum(np.maximum(apart[0], apart[1]), apart[2]).min(axis=1)


def ink_distance(first: Look, second: Look, vocabulary: Vocabulary) -> int:
    """How near, in levels, any colour comes in the first look to itself in the second."""
    pairs = zip(_inks(first, vocabulary), _inks(second, vocabulary), strict=True)
    return min(int(_nearest(inks, rival_inks).min()) for inks, rival_inks in pairs)


def check_colors(look: Look, task: Look, vocabulary: Vocabulary) -> None:
    """Two names never share a colour, within this look or between it and the task's."""
    names, inks = vocabulary.colors, _inks(look, vocabulary)
    for rival_inks in (inks, _inks(task, vocabulary)):
        for first, second in itertools.permutations(range(len(names)), 2):
            if _nearest(inks[first], rival_inks[second]).min() < MIN_CONTRAST:
                raise SettingError(
                    f"lets {names[first]} be painted like {names[second]}. Narrow brightness or hue_drift, raise "
                    "color_contrast, or choose colours further apart.",
                    _setting_that_merges_colors(look),
                )


def _setting_that_merges_colors(look: Look) -> str:
    if any(look.hue_drift):
        return "hue_drift"
    if look.color_contrast[0] < 1:
        return "color_contrast"
    return "brightness"


def _needed_background_contrast(look: Look) -> float:
    return max(MIN_BACKGROUND_CONTRAST, look.noise * 255)


def colors_and_strengths(background: Background) -> tuple[np.ndarray, np.ndarray]:
    colors = np.array([rgb(color) for color in background.color])
    return colors, np.full(len(colors), thousandths(background.strength))


def check_background(look: Look, vocabulary: Vocabulary) -> None:
    background = look.background
    colors, strength = colors_and_strengths(background)
    sections = [colors]
    if background.gradient:
        sections.append(gradient_steps(colors, np.array([rgb(background.gradient)]), strength).reshape(-1, 3))
    if background.clutter:
        sections.append(clutter_tones(colors, strength).reshape(-1, 3))
    shown = np.concatenate(sections)
    needed = _needed_background_contrast(look)
    for name, inks in zip(vocabulary.colors, _inks(look, vocabulary), strict=True):
        distances = _nearest(shown, inks)
        if distances.min() < needed:
            raise SettingError(
                f"hides {name} objects: {hex_color(shown[distances.argmin()])} comes within "
                f"{distances.min()} levels of their colour, and {needed:.0f} are needed. "
                "Choose another ground, or less noise.",
                "background" if distances.min() < MIN_BACKGROUND_CONTRAST else "noise",
            )


def check_textures(look: Look, vocabulary: Vocabulary, image_size: int) -> None:
    smallest = look.sides(image_size)[0]
    patterned = [name for name in vocabulary.textures if name != "solid"]
    if patterned and smallest * look.texture_scale[0] < MIN_BODY:
        raise SettingError(
            f"makes the texture too fine: under 1 px wide on objects of {smallest} px. "
            "Raise texture_scale, size or image_size.",
            "texture_scale",
        )
    inks = _inks(look, vocabulary).reshape(-1, 3).astype(np.int64)
    gap_colors = blend(inks, 255, thousandths(look.texture_contrast[0]))
    contrast = (gap_colors - inks).max(axis=1).min()
    needed = max(MIN_CONTRAST, look.noise * 255)
    for name in patterned:
        texture = TEXTURES[name]
        period = int(periods([texture], 0, smallest, thousandths(look.texture_scale[0])))
        remaining = contrast * _surviving(tile(texture, period), look.blur)
        if remaining < needed:
            raise SettingError(
                f"leaves {name} a contrast of {remaining:.0f} levels on the smallest objects, and {needed:.0f} are "
                "needed to tell it from solid. Raise texture_contrast or texture_scale, lower blur or noise, or avoid "
                "nearly white objects.",
                _setting_that_fades_textures(contrast, needed),
            )


def _setting_that_fades_textures(unblurred_contrast: float, needed: float) -> str:
    if unblurred_contrast >= needed:
        return "blur"
    if unblurred_contrast < MIN_CONTRAST:
        return "texture_contrast"
    return "noise"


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
    side = look.sides(image_size)[0]
    hiding_bins = _hiding_bins(look, vocabulary)
    for path in photos.list_photos(look.background.photos):
        red, green, blue = np.moveaxis(photos.central_square(path, image_size) // _BIN_WIDTH, -1, 0)
        bins = np.ravel_multi_index((red, green, blue), (256 // _BIN_WIDTH,) * 3)
        for name, hides in hiding_bins.items():
            if _fills_a_quarter_of_a_patch(hides[bins], side):
                raise SettingError(
                    f"has a patch in {path} that would hide {name} objects. Remove that photo, or fade the photos "
                    "with a lower `strength`, such as 0.7."
                )


def _hiding_bins(look: Look, vocabulary: Vocabulary) -> dict[str, np.ndarray]:
    """For each colour of objects, whether each bin of a photo's colours would hide them."""
    levels = np.arange(_BIN_WIDTH // 2, 256, _BIN_WIDTH, dtype=np.int16)
    bin_centres = np.stack(np.meshgrid(levels, levels, levels, indexing="ij"), axis=-1).reshape(-1, 3)
    strength = thousandths(look.background.strength)
    shown = [blend(np.array(rgb(color)), bin_centres, strength).astype(np.int16) for color in look.background.color]
    needed = _needed_background_contrast(look)
    return {
        name: np.any([_nearest(colors, inks) < needed for colors in shown], axis=0)
        for name, inks in zip(vocabulary.colors, _inks(look, vocabulary), strict=True)
    }


def _fills_a_quarter_of_a_patch(marked: np.ndarray, side: int) -> bool:
    quarter = side * side / 4
    if marked.sum() < quarter:
        return False
    sums = np.pad(marked.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
    patches = sums[side:, side:] - sums[:-side, side:] - sums[side:, :-side] + sums[:-side, :-side]
    return bool(patches.max() >= quarter)
