"""From scenes to pixels: work out each object's colours, shape and tile, and hand them to the painter."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from ..common import photos
from ..concepts import shapes, textures
from ..concepts.colors import blend, ink, is_dark
from ..scenes.placement import TURNS
from ..scenes.scenes import Scenes
from . import camera
from .kernels import CLUTTER_TONES, GRADIENT_STEPS, STAMP, paint
from .phases import visible_phases

RENDERER_VERSION = 1
"""Raised only when the fix of a fault changes a scenario's pixels."""

_BATCH_BYTES = 2 << 20  # a batch stays in the processor's cache between painting and whatever reads it


def gradient_steps(start: np.ndarray, end: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """(n, steps, 3) from colours (n, 3) and strengths (n,)."""
    amounts = strength[:, None] * np.arange(GRADIENT_STEPS) // (GRADIENT_STEPS - 1)
    return blend(start[:, None], end[:, None], amounts[..., None])


def clutter_tones(ground: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """(n, tones, 3): the ground moved up to half way towards black, or towards white if it is dark."""
    amounts = strength[:, None] * np.arange(1, CLUTTER_TONES + 1) // (2 * CLUTTER_TONES)
    return blend(ground[:, None], 255 * is_dark(ground)[:, None, None], amounts[..., None])


def _atlas(
    kinds: np.ndarray, sides: np.ndarray, piece: Callable[[int, int], np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct pieces end to end, and where each object's own starts and ends."""
    keys = sides * 16 + kinds
    distinct = np.flatnonzero(np.bincount(keys.ravel()))
    pieces = [piece(key % 16, key // 16) for key in distinct.tolist()]
    lengths = np.zeros(distinct[-1] + 1, dtype=np.int64)
    lengths[distinct] = [len(one) for one in pieces]
    ends = np.cumsum(lengths)
    return np.concatenate(pieces), (ends - lengths)[keys], ends[keys]


class Painting:
    """Scenes made ready to paint, whole or a slice at a time."""

    def __init__(self, scenes: Scenes) -> None:
        self.scenes = scenes
        objects, vocabulary = scenes.objects, scenes.vocabulary
        parts = vocabulary.parts[objects["type"]]
        shape = np.array([list(shapes.SHAPES).index(name) for name in vocabulary.groups[0]])[parts[..., 0]]
        texture = np.array([list(textures.TEXTURES).index(name) for name in vocabulary.groups[2]])[parts[..., 2]]
        body = np.maximum(objects["body"], 1)
        period = textures.periods(texture, body, objects["texture_scale"])

        stamps = np.empty(objects.shape, dtype=STAMP)
        for name in ("x", "y", "size"):
            stamps[name] = objects[name]
        stamps["body"], stamps["period"] = body * scenes.present, period
        stamps["cos"], stamps["sin"] = TURNS.T[:, objects["rotation"] % 360]
        phase = objects["phase_y"] * period // 1000 * period + objects["phase_x"] * period // 1000
        stamps["phase_y"], stamps["phase_x"] = np.divmod(visible_phases(shape, texture, body, period, phase), period)
        self._runs, stamps["first_run"], stamps["end_run"] = _atlas(shape, body, shapes.runs)
        self._tiles, stamps["tile"], _ = _atlas(texture, period, lambda kind, side: textures.tile(kind, side).ravel())
        self._stamps = stamps

        inks = ink(
            vocabulary.paints, parts[..., 1], objects["hue_drift"], objects["color_contrast"], objects["brightness"]
        )
        gaps = blend(inks, 255, objects["texture_contrast"][..., None])
        ground = scenes.ground
        palettes = [ground["color"][:, None]]
        if ground["direction"].any():
            palettes = [gradient_steps(ground["color"], ground["gradient"], ground["strength"])]
        if ground["clutter"].any():
            palettes.append(clutter_tones(ground["color"], ground["strength"]))
        palettes.append(np.stack([inks, gaps], axis=2).reshape(len(scenes), -1, 3))
        self.palettes: np.ndarray = np.ascontiguousarray(np.concatenate(palettes, axis=1), dtype=np.uint8)
        """(n, colours, 3): what `indices` refers to."""

    @cached_property
    def indexed(self) -> np.ndarray:
        """Whether the palette holds all of an image's colours: (n,)."""
        ground = self.scenes.ground
        return (ground["photo"] < 0) & (ground["noise"] == 0) & (ground["blur"] == 0)

    def slices(self) -> Iterator[slice]:
        step = max(1, _BATCH_BYTES // (3 * self.scenes.image_size**2))
        return (slice(start, start + step) for start in range(0, len(self.scenes), step))

    def pixels(self, part: slice = slice(None)) -> np.ndarray:
        """RGB images (n, side, side, 3)."""
        ground, side = self.scenes.ground[part], self.scenes.image_size
        images = np.empty((len(ground), side, side, 3), dtype=np.uint8)
        special = np.flatnonzero(~self.indexed[part])
        for row in special[ground["photo"][special] >= 0]:
            photo = photos.crop(self.scenes.photos[ground["photo"][row]], side, int(ground["seed"][row]))
            strength = int(ground["strength"][row])
            images[row] = photo if strength == 1000 else blend(ground["color"][row], photo, strength)
        paint(images, self.palettes[part], ground, self._stamps[part], self._runs, self._tiles)
        for row in special:
            if ground["blur"][row]:
                camera.blur(images[row], camera.gaussian(int(ground["blur"][row])))
            if ground["noise"][row]:
                camera.add_noise(images[row], int(ground["noise"][row]), int(ground["seed"][row]))
        return images

    def indices(self, part: slice = slice(None)) -> np.ndarray:
        """(n, side, side): each pixel's slot in `palettes`, for images that are `indexed`."""
        return self._plane(np.arange(self.palettes.shape[1]), part)

    def masks(self, part: slice = slice(None)) -> np.ndarray:
        """(n, side, side): 0 on the ground and i + 1 on object i, its texture's gaps included."""
        slots = self.scenes.objects.shape[1]
        values = np.zeros(len(self.palettes[0]))
        values[-2 * slots :] = np.arange(2 * slots) // 2 + 1
        return self._plane(values, part)

    def _plane(self, values: np.ndarray, part: slice) -> np.ndarray:
        ground, side = self.scenes.ground[part], self.scenes.image_size
        planes = np.zeros((len(ground), side, side, 1), dtype=np.uint8)
        palettes = np.tile(values.astype(np.uint8)[:, None], (len(ground), 1, 1))
        paint(planes, palettes, ground, self._stamps[part], self._runs, self._tiles)
        return planes[..., 0]


def render(scenes: Scenes) -> np.ndarray:
    """RGB images (n, side, side, 3) of `scenes`."""
    return Painting(scenes).pixels()
