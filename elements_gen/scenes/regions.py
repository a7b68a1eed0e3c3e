"""Placing objects that each have a region of their own."""

import numpy as np

from .placement import place, settle


def place_in_regions(boxes: np.ndarray, present: np.ndarray, regions: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Corners (n, slots, 2) for `boxes` (n, slots), each within its edges in `regions` (n, slots, 4).

    Two regions of one scene are the same or do not overlap, and each has the `capacity` for its objects.
    """
    corners = np.zeros((*boxes.shape, 2), dtype=np.int64)
    waiting = present.copy()
    while waiting.any():
        left, top, right, bottom = region = regions[np.unravel_index(waiting.argmax(), waiting.shape)]
        is_here = waiting & (regions == region).all(axis=2)
        here_first = np.argsort(~is_here, axis=1, kind="stable")
        own_boxes, own_seeds = (np.take_along_axis(values, here_first, axis=1) for values in (boxes, seeds))
        counts = is_here.sum(axis=1)
        placed = place(own_boxes, counts, own_seeds, right - left, bottom - top)
        corners[is_here] = placed[np.arange(boxes.shape[1]) < counts[:, None]] + (left, top)
        waiting &= ~is_here
    return corners


def make_room(
    objects: np.ndarray, is_changed: np.ndarray, regions: np.ndarray, seeds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The x and y (n, slots) at which no two `objects` touch, and each that `is_changed` lies within its region.

    As few as possible move. Only where the changed ones find no place is a whole scene placed anew.
    """
    present, boxes = objects["type"] >= 0, objects["size"].astype(np.int64)
    corners = np.stack([objects["x"], objects["y"]], axis=2).astype(np.int64)
    crowded = ~settle(boxes, corners, present & ~is_changed, present & is_changed, regions, seeds)
    corners[crowded] = place_in_regions(boxes[crowded], present[crowded], regions[crowded], seeds[crowded])
    return corners[..., 0], corners[..., 1]
