"""The few colours of which an image is made, before any photo, blur or noise."""

import numpy as np

from ..concepts.colors import blend, contrasting_level
from ..scenes.scenes import Scenes
from .kernels import CLUTTER_TONES, GRADIENT_STEPS


def gradient_steps(start: np.ndarray, end: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """(n, steps, 3) from colours (n, 3) and strengths (n,)."""
    amounts = strength[:, None] * np.arange(GRADIENT_STEPS) // (GRADIENT_STEPS - 1)
    return blend(start[:, None], end[:, None], amounts[..., None])


def clutter_tones(background: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """(n, tones, 3): the background moved up to half way towards black, or towards white if it is dark."""
    amounts = strength[:, None] * np.arange(1, CLUTTER_TONES + 1) // (2 * CLUTTER_TONES)
    return blend(background[:, None], contrasting_level(background)[:, None, None], amounts[..., None])


def scene_palettes(scenes: Scenes) -> np.ndarray:
    """(n, colours, 3): the background or its gradient's steps, any clutter's tones, and each object's ink and gap."""
    backgrounds = scenes.ground
    if backgrounds["direction"].any():
        sections = [gradient_steps(backgrounds["color"], backgrounds["gradient"], backgrounds["strength"])]
    else:
        sections = [backgrounds["color"][:, None]]
    if backgrounds["clutter"].any():
        sections.append(clutter_tones(backgrounds["color"], backgrounds["strength"]))
    inks = scenes.inks()
    gaps = blend(inks, 255, scenes.objects["texture_contrast"][..., None])
    sections.append(np.stack([inks, gaps], axis=2).reshape(len(scenes), -1, 3))
    return np.ascontiguousarray(np.concatenate(sections, axis=1), dtype=np.uint8)
