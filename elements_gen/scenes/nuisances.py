"""The same scenes with one thing changed that is no concept."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ..common.rng import Stream
from ..concepts.colors import blend, contrasting_level
from ..concepts.legibility import MIN_BACKGROUND_CONTRAST, MIN_BODY, shape_problem
from .placement import box_side, place
from .scenes import Scenes


def moved(scenes: Scenes) -> Scenes:
    """Every object at a new place."""
    objects, side = scenes.objects.copy(), scenes.image_size
    seeds = Stream(0, "moved", "").bits("place", scenes.ground["seed"], objects.shape[1])
    corners = place(objects["size"].astype(np.int64), scenes.present.sum(axis=1), seeds, side, side)
    objects["x"], objects["y"] = corners[..., 0], corners[..., 1]
    return replace(scenes, objects=objects)


def shrunk(scenes: Scenes) -> Scenes:
    """Every object a fifth smaller about its centre, or as much as leaves its shape and texture drawable."""
    objects = scenes.objects.copy()
    scale = np.maximum(objects["texture_scale"], 1)
    least_for_texture = (1000 * MIN_BODY + scale - 1) // scale  # rounded up
    least = np.maximum(MIN_BODY, least_for_texture)
    objects["body"] = np.minimum(objects["body"], np.maximum(objects["body"] * 4 // 5, least))
    if scenes.vocabulary.own_shapes:
        objects["body"] = np.where(_are_legible(objects, scenes), objects["body"], scenes.objects["body"])
    objects["size"] = box_side(objects["body"], objects["rotation"])
    for axis in "xy":
        objects[axis] += (scenes.objects["size"] - objects["size"]) // 2
    return replace(scenes, objects=objects)


def _are_legible(objects: np.ndarray, scenes: Scenes) -> np.ndarray:
    """Whether shapes of one's own can still be made out at the size of each of `objects` (n, slots)."""
    turn = int(np.ptp(objects["rotation"][scenes.present]))
    legible = np.zeros(objects.shape, dtype=bool)
    for row, slot in np.argwhere(scenes.present):
        body, scale = (int(objects[name][row, slot]) for name in ("body", "texture_scale"))
        legible[row, slot] = not shape_problem(scenes.vocabulary, body, turn, scale, scenes.ground["blur"][row] / 1000)
    return legible


def on_another_background(scenes: Scenes) -> Scenes:
    """The background a quarter of the way to black (to white if it is dark), or less if that hides an object."""
    backgrounds = scenes.ground.copy()
    inks = scenes.inks()
    original = scenes.ground["color"]
    for amount in (60, 125, 250):
        shifted = blend(original, contrasting_level(original)[:, None], amount)
        contrast = np.abs(inks - shifted[:, None]).max(axis=2)
        hides_an_object = ((contrast < MIN_BACKGROUND_CONTRAST) & scenes.present).any(axis=1)
        backgrounds["color"][~hides_an_object] = shifted[~hides_an_object]
    return replace(scenes, ground=backgrounds)


def _keeping_labels(look: str, change: Callable[[Scenes], Scenes], scenes: Scenes) -> Scenes:
    """The change, but for scenes whose class it would alter. A `look` that defines concepts is no nuisance at all."""
    if look in scenes.vocabulary.defined_looks:
        return scenes
    changed = change(scenes)
    if scenes.classifier is None or not scenes.vocabulary.own_classes:
        return changed
    keeps_class = scenes.classifier.by_rule(changed) == scenes.classifier.by_rule(scenes)
    objects = np.where(keeps_class[:, None], changed.objects, scenes.objects)
    return replace(scenes, objects=objects, ground=np.where(keeps_class, changed.ground, scenes.ground))


NUISANCES: dict[str, Callable[[Scenes], Scenes]] = {
    look: partial(_keeping_labels, look, change)
    for look, change in (("position", moved), ("size", shrunk), ("background", on_another_background))
}
