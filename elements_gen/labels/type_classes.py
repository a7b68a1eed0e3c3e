"""The class that an image's type settles, whatever else is drawn. All its objects are of that type."""

import numpy as np

from ..common.fields import rgb
from ..concepts.looks import Background
from ..concepts.vocabulary import Vocabulary
from ..scenes.arrays import BACKGROUND
from ..scenes.type_looks import type_looks
from ..settings.domains import Look
from .classes import Classes, first_that_holds
from .conditions import OPEN, Condition


def classes_of_types(classes: Classes, vocabulary: Vocabulary, look: Look, image_size: int) -> np.ndarray:
    """The class (T,) of every image of each type in this look. It is -1 where they may differ, or have none."""
    looks, type_count = type_looks(vocabulary, image_size), len(vocabulary.parts)
    counts = looks.ranges.get("objects", np.tile(look.objects, (type_count, 1)))
    sides = looks.ranges.get("body", np.tile(look.sides(image_size), (type_count, 1)))
    regions = np.tile(look.position.pixels(image_size), (type_count, 1)) if looks.regions is None else looks.regions

    def of_each_object(condition: Condition) -> np.ndarray:
        truths = [condition.types(vocabulary).astype(float)]
        if condition.size:
            truths.append(_lies_within(*sides.T, *(round(end * image_size) for end in condition.size)))
        if condition.position:
            for axis, (low, high) in enumerate((condition.position.x, condition.position.y)):
                first_centre, last_centre = regions[:, axis] + sides[:, 0] / 2, regions[:, axis + 2] - sides[:, 0] / 2
                just_below_high = np.nextafter(high * image_size, -np.inf)
                truths.append(_lies_within(first_centre, last_centre, low * image_size, just_below_high))
        if condition.left_of or condition.above:
            truths.append(np.full(type_count, OPEN))
        return np.min(truths, axis=0)

    def of_own_keys(condition: Condition) -> np.ndarray:
        matches = of_each_object(condition)
        counted = _lies_within(counts[:, 0] * (matches == 1), counts[:, 1] * (matches > 0), *condition.counts)
        if not looks.backgrounds:
            return np.minimum(counted, _of_background(condition, look.background))
        by_concept = np.array([_of_background(condition, background) for background in looks.backgrounds])
        return np.minimum(counted, by_concept[looks.concept_of("background")])

    return first_that_holds([condition.truth(of_own_keys) for condition in classes.conditions.values()])


def _lies_within(least: np.ndarray, most: np.ndarray, low: float, high: float) -> np.ndarray:
    """The truth that a value from `least` to `most` lies from `low` to `high`."""
    return np.select([(low <= least) & (most <= high), (most < low) | (high < least)], [1.0, 0.0], OPEN)


def _of_background(condition: Condition, background: Background) -> float:
    grounds = np.zeros(len(background.color), dtype=BACKGROUND)
    grounds["color"] = [rgb(color) for color in background.color]
    grounds["direction"], grounds["clutter"] = bool(background.gradient), background.clutter
    grounds["photo"] = 0 if background.photos else -1
    matches = condition.ground_matches(grounds)
    return float(matches[0]) if matches.all() or not matches.any() else OPEN
