"""The same scenes with one thing changed that is no concept."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..common.rng import Stream
from ..concepts.colors import blend, ink, is_dark
from ..concepts.visibility import MIN_BACKGROUND_CONTRAST, MIN_BODY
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
    least = np.maximum(MIN_BODY, -(-1000 * MIN_BODY // np.maximum(objects["texture_scale"], 1)))
    objects["body"] = np.minimum(objects["body"], np.maximum(objects["body"] * 4 // 5, least))
    objects["size"] = box_side(objects["body"], objects["rotation"])
    for axis in "xy":
        objects[axis] += (scenes.objects["size"] - objects["size"]) // 2
    return replace(scenes, objects=objects)


def regrounded(scenes: Scenes) -> Scenes:
    """The ground's colour a quarter of the way to black (to white if it is dark), or less if that hides an object."""
    objects, ground, vocabulary = scenes.objects, scenes.ground.copy(), scenes.vocabulary
    color = vocabulary.parts[objects["type"], 1]
    inks = ink(vocabulary.paints, color, objects["hue_drift"], objects["color_contrast"], objects["brightness"])
    start = scenes.ground["color"]
    for amount in (60, 125, 250):
        new = blend(start, 255 * is_dark(start)[:, None], amount)
        visible = (np.abs(inks - new[:, None]).max(axis=2) >= MIN_BACKGROUND_CONTRAST) | ~scenes.present
        ground["color"] = np.where(visible.all(axis=1)[:, None], new, ground["color"])
    return replace(scenes, ground=ground)


NUISANCES: dict[str, Callable[[Scenes], Scenes]] = {"position": moved, "size": shrunk, "background": regrounded}
