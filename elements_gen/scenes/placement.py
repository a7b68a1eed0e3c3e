"""Where objects go: at random, apart from each earlier, and inside their region."""

import math

import numpy as np
from numba import njit

GAP = 1
"""Pixels between boxes, so that two squares of one colour never merge into one shape."""

# Cosine and sine of each whole degree, times 2^14. No entry is near a rounding tie, so every libm gives this table.
TURNS = np.array(
    [(round(math.cos(angle) * 2**14), round(math.sin(angle) * 2**14)) for angle in map(math.radians, range(360))]
)


def box_side(body: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """The side of the box around a turned square of side `body`, with the same centre."""
    overhang = body * (np.abs(TURNS).sum(axis=1)[rotation % 360] - 2**14)
    return body + 2 * ((overhang + 2**15 - 1) >> 15)


def capacity(region: tuple[int, int, int, int], box: int) -> int:
    """How many boxes fit. For equal upright squares no packing beats the grid."""
    left, top, right, bottom = region
    columns = (right - left + GAP) // (box + GAP)
    rows = (bottom - top + GAP) // (box + GAP)
    return columns * rows


@njit(cache=True, nogil=True)
def _draw(states: np.ndarray, slot: int, choices: int) -> int:
    """The next number below `choices` from an object's own 64-bit congruential generator."""
    states[slot] = states[slot] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return int(np.int64(states[slot] >> np.uint64(32)) * choices >> 32)


@njit(cache=True, nogil=True, inline="always")
def _touch(dx: int, dy: int, box: int, other_box: int) -> bool:
    """Whether a box, whose corner lies (dx, dy) from another's, comes too near to it."""
    return -box - GAP < dx < other_box + GAP and -box - GAP < dy < other_box + GAP


@njit(cache=True, nogil=True)
def _scatter(boxes: np.ndarray, states: np.ndarray, width: int, height: int, corners: np.ndarray) -> bool:
    for slot in range(len(boxes)):
        box = boxes[slot]
        for _ in range(64):
            x, y = _draw(states, slot, width - box + 1), _draw(states, slot, height - box + 1)
            for earlier in range(slot):
                dx, dy = x - corners[earlier, 0], y - corners[earlier, 1]
                if _touch(dx, dy, box, boxes[earlier]):
                    break
            else:
                corners[slot, 0], corners[slot, 1] = x, y
                break
        else:
            return False
    return True


@njit(cache=True, nogil=True)
def _deal_into_grid(boxes: np.ndarray, states: np.ndarray, width: int, height: int, corners: np.ndarray) -> None:
    columns, rows = (width + GAP) // (boxes.max() + GAP), (height + GAP) // (boxes.max() + GAP)
    across, down = (width + GAP) // columns, (height + GAP) // rows
    cells = np.arange(columns * rows)
    for slot in range(len(boxes)):
        pick = slot + _draw(states, slot, len(cells) - slot)
        cell, cells[pick] = cells[pick], cells[slot]
        corners[slot, 0] = cell % columns * across + _draw(states, slot, across - GAP - boxes[slot] + 1)
        corners[slot, 1] = cell // columns * down + _draw(states, slot, down - GAP - boxes[slot] + 1)


@njit(cache=True, nogil=True)
def place(boxes: np.ndarray, counts: np.ndarray, seeds: np.ndarray, width: int, height: int) -> np.ndarray:
    """Corners (n, slots, 2) for the first `counts` (n,) of `boxes` (n, slots), which must be within `capacity`.

    A scene too crowded for rejection sampling is dealt into a jittered grid, so no row can fail.
    """
    corners = np.zeros((boxes.shape[0], boxes.shape[1], 2), dtype=np.int64)
    for row in range(len(boxes)):
        row_boxes = boxes[row, : counts[row]]
        states = seeds[row].astype(np.uint64)
        for _ in range(8):
            if _scatter(row_boxes, states, width, height, corners[row]):
                break
        else:
            _deal_into_grid(row_boxes, states, width, height, corners[row])
    return corners


@njit(cache=True, nogil=True)
def settle(
    boxes: np.ndarray,
    corners: np.ndarray,
    is_placed: np.ndarray,
    is_waiting: np.ndarray,
    regions: np.ndarray,
    seeds: np.ndarray,
) -> np.ndarray:
    """Leave each waiting box at its corner if that is free and within its region, and else look for one that is.

    `corners` and `is_placed` are changed in place. Returns whether every box of each scene found a place: (n,).
    """
    for row in range(len(boxes)):
        states = seeds[row].astype(np.uint64)
        for slot in range(boxes.shape[1]):
            if not is_waiting[row, slot]:
                continue
            box, (left, top, right, bottom) = boxes[row, slot], regions[row, slot]
            x, y = corners[row, slot]
            for _ in range(256):
                is_free = left <= x <= right - box and top <= y <= bottom - box
                for other in range(boxes.shape[1]):
                    dx, dy = x - corners[row, other, 0], y - corners[row, other, 1]
                    if is_placed[row, other] and _touch(dx, dy, box, boxes[row, other]):
                        is_free = False
                if is_free:
                    corners[row, slot, 0], corners[row, slot, 1] = x, y
                    is_placed[row, slot] = True
                    break
                x = left + _draw(states, slot, right - left - box + 1)
                y = top + _draw(states, slot, bottom - top - box + 1)
    return (is_waiting & ~is_placed).sum(axis=1) == 0
