"""From scenes to pixels: work out each object's colours, shape and tile, and hand them to the painter."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ..common import photos
from ..common.errors import ElementsError
from ..concepts.colors import blend
from ..concepts.shapes import runs
from ..concepts.textures import TEXTURES, Texture, periods, tile, visible_phases
from ..concepts.vocabulary import SHAPE, TEXTURE
from ..scenes.placement import TURNS
from ..scenes.scenes import Scenes
from . import camera
from .atlas import build_atlas, distinct_combinations
from .kernels import STAMP, paint
from .palettes import scene_palettes

RENDERER_VERSION = 1
"""Raised only when the fix of a fault changes a scenario's pixels."""

_BATCH_BYTES = 2 << 20  # a batch stays in the processor's cache between painting and whatever reads it


def _stamps(scenes: Scenes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each object as a `STAMP` (n, slots), and the shapes' runs and the textures' tiles that the stamps point into."""
    objects, vocabulary = scenes.objects, scenes.vocabulary
    shapes = list(vocabulary.outlines.values())
    textures = [TEXTURES[name] for name in vocabulary.textures]
    shape_numbers = vocabulary.parts[objects["type"], SHAPE]
    texture_numbers = vocabulary.parts[objects["type"], TEXTURE]
    bodies = np.maximum(objects["body"], 1)
    tile_sides = periods(textures, texture_numbers, bodies, objects["texture_scale"])

    phase_x = objects["phase_x"] * tile_sides // 1000
    phase_y = objects["phase_y"] * tile_sides // 1000
    phases = phase_y * tile_sides + phase_x
    sprites, sprite_of_object = distinct_combinations(shape_numbers, texture_numbers, bodies, tile_sides)
    for sprite, (shape, texture, body, period) in enumerate(sprites):
        replacements = visible_phases(shapes[shape], textures[texture], body, period)
        if replacements is not None:
            has_sprite = sprite_of_object == sprite
            phases[has_sprite] = replacements[phases[has_sprite]]

    shape_atlas = build_atlas(runs, shapes, shape_numbers, bodies)
    tile_atlas = build_atlas(_flat_tile, textures, texture_numbers, tile_sides)
    stamps = np.empty(objects.shape, dtype=STAMP)
    for name in ("x", "y", "size"):
        stamps[name] = objects[name]
    stamps["body"] = np.where(scenes.present, bodies, 0)
    stamps["cos"], stamps["sin"] = TURNS.T[:, objects["rotation"] % 360]
    stamps["first_run"] = shape_atlas.starts
    stamps["end_run"] = shape_atlas.ends
    stamps["tile"] = tile_atlas.starts
    stamps["period"] = tile_sides
    stamps["phase_y"], stamps["phase_x"] = np.divmod(phases, tile_sides)
    return stamps, shape_atlas.pieces, tile_atlas.pieces


def _flat_tile(texture: Texture, period: int) -> np.ndarray:
    return tile(texture, period).ravel()


class Painting:
    """Scenes made ready to paint, whole or a slice at a time.

    Args:
        scenes: The scenes.
    """

    def __init__(self, scenes: Scenes) -> None:
        self.scenes = scenes
        self._stamps, self._runs, self._tiles = _stamps(scenes)
        self.palettes = scene_palettes(scenes)
        """(n, colours, 3): what `indices` refers to."""

    @cached_property
    def indexed(self) -> np.ndarray:
        """Whether the palette holds all of an image's colours: (n,)."""
        backgrounds = self.scenes.ground
        return (backgrounds["photo"] < 0) & (backgrounds["noise"] == 0) & (backgrounds["blur"] == 0)

    def slices(self) -> Iterator[slice]:
        """Cut the scenes into batches that fit the processor's cache.

        Returns:
            Slices that cover the scenes in order.
        """
        step = max(1, _BATCH_BYTES // (3 * self.scenes.image_size**2))
        return (slice(start, start + step) for start in range(0, len(self.scenes), step))

    def pixels(self, part: slice = slice(None)) -> np.ndarray:
        """Paint the images.

        Args:
            part: The scenes to paint; all by default.

        Returns:
            RGB images (n, side, side, 3) of uint8.
        """
        backgrounds, side = self.scenes.ground[part], self.scenes.image_size
        images = np.empty((len(backgrounds), side, side, 3), dtype=np.uint8)
        unindexed = np.flatnonzero(~self.indexed[part])
        for row in unindexed[backgrounds["photo"][unindexed] >= 0]:
            if not self.scenes.photos:
                raise ElementsError("These scenes stand on photos that are not at hand, so they cannot be drawn again.")
            path = self.scenes.photos[backgrounds["photo"][row]]
            photo = photos.crop(path, side, int(backgrounds["seed"][row]))
            strength = int(backgrounds["strength"][row])
            images[row] = photo if strength == 1000 else blend(backgrounds["color"][row], photo, strength)
        paint(images, self.palettes[part], backgrounds, self._stamps[part], self._runs, self._tiles)
        for row in unindexed:
            if backgrounds["blur"][row]:
                camera.blur(images[row], camera.gaussian(int(backgrounds["blur"][row])))
            if backgrounds["noise"][row]:
                camera.add_noise(images[row], int(backgrounds["noise"][row]), int(backgrounds["seed"][row]))
        return images

    def indices(self, part: slice = slice(None)) -> np.ndarray:
        """Paint palette images. They are exact for the scenes that are `indexed`.

        Args:
            part: The scenes to paint; all by default.

        Returns:
            Each pixel's slot in `palettes`: (n, side, side).
        """
        return self._plane(np.arange(self.palettes.shape[1]), part)

    def masks(self, part: slice = slice(None)) -> np.ndarray:
        """Paint which object each pixel belongs to.

        Args:
            part: The scenes to paint; all by default.

        Returns:
            (n, side, side): 0 on the background and i + 1 on object i, its texture's gaps included.
        """
        slots = self.scenes.objects.shape[1]
        values = np.zeros(len(self.palettes[0]))
        values[-2 * slots :] = np.arange(2 * slots) // 2 + 1
        return self._plane(values, part)

    def _plane(self, values: np.ndarray, part: slice) -> np.ndarray:
        backgrounds, side = self.scenes.ground[part], self.scenes.image_size
        planes = np.zeros((len(backgrounds), side, side, 1), dtype=np.uint8)
        palettes = np.tile(values.astype(np.uint8)[:, None], (len(backgrounds), 1, 1))
        paint(planes, palettes, backgrounds, self._stamps[part], self._runs, self._tiles)
        return planes[..., 0]


def render(scenes: Scenes) -> np.ndarray:
    """Paint scenes, all at once.

    Args:
        scenes: The scenes.

    Returns:
        RGB images (n, side, side, 3) of uint8.
    """
    return Painting(scenes).pixels()
