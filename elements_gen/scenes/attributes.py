"""What a scene looks like, apart from its concepts: one number for each attribute."""

import numpy as np

from .scenes import Scenes

_ATTRIBUTES_OF_LOOK = {
    "objects": ["the number of objects"],
    "size": ["the objects' size"],
    "position": ["the objects' distance from the left", "the objects' distance from the top"],
    "brightness": ["the objects' brightness"],
    "background": ["the background's brightness", "the background's gradient", "the background's clutter"],
}


def scene_attributes(scenes: Scenes) -> dict[str, np.ndarray]:
    """Each attribute's value (n,), by the words that name it. An attribute that defines a concept is left out."""
    defining = {name for key in scenes.vocabulary.defined_looks for name in _ATTRIBUTES_OF_LOOK[key]}
    return {name: values for name, values in _all_attributes(scenes).items() if name not in defining}


def _all_attributes(scenes: Scenes) -> dict[str, np.ndarray]:
    """Those of objects are means over a scene's objects."""
    objects, backgrounds, side = scenes.objects, scenes.ground, scenes.image_size

    def mean(values: np.ndarray) -> np.ndarray:
        return (values * scenes.present).sum(axis=1) / scenes.present.sum(axis=1)

    return {
        "the background's brightness": backgrounds["color"].mean(axis=1) / 255,
        "the background's gradient": (backgrounds["direction"] > 0).astype(float),
        "the background's clutter": backgrounds["clutter"].astype(float),
        "the background's photo": (backgrounds["photo"] >= 0).astype(float),
        "the noise": backgrounds["noise"] / 1000,
        "the blur": backgrounds["blur"] / 1000,
        "the number of objects": scenes.present.sum(axis=1).astype(float),
        "the objects' size": mean(objects["body"]) / side,
        "the objects' distance from the left": mean(objects["x"] + objects["size"] / 2) / side,
        "the objects' distance from the top": mean(objects["y"] + objects["size"] / 2) / side,
        "the objects' rotation": mean(np.abs(objects["rotation"])),
        "the objects' brightness": mean(objects["brightness"]) / 1000,
        "the objects' hue drift": mean(np.abs(objects["hue_drift"])),
        "the colours' contrast": mean(objects["color_contrast"]) / 1000,
        "the textures' scale": mean(objects["texture_scale"]) / 1000,
        "the textures' contrast": mean(objects["texture_contrast"]) / 1000,
    }
