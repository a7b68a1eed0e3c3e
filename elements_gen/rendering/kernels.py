"""The compiled painter: scenes and palettes in, pixels out, in integer arithmetic.

A canvas has one channel or three, and a palette gives each colour slot's value in them. So the same code paints
RGB, palette indices for PNG, and object masks. Kernels are serial and release the GIL; callers spread the work.
Every kernel that `paint` calls lives in this file, because Numba's cache misses edits to other files.
"""

from typing import Any

import numpy as np
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

GRADIENT_STEPS = 32
CLUTTER_TONES = 4

STAMP = np.dtype(
    [
        (name, np.int64)
        for name in (
            *("x", "y", "size", "body", "cos", "sin"),  # a body of 0 marks an empty slot
            *("first_run", "end_run"),  # the shape, within `runs`
            *("tile", "period", "phase_x", "phase_y"),  # the texture, starting at `tiles[tile]`
        )
    ]
)


def _memcpy(_context: Any, target: Any, to: Any, source: Any, start: Any, count: Any) -> Any:
    """`target[to : to + count] = source[start : start + count]` for bytes, as one memcpy with no temporary."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        into, out_of = (
            builder.gep(context.make_array(signature.args[i])(context, builder, values[i]).data, [values[i + 1]])
            for i in (0, 2)
        )
        cgutils.raw_memcpy(builder, into, out_of, values[4], 1)

    return types.void(target, types.int64, source, types.int64, types.int64), build


_copy: Any = intrinsic(_memcpy)


@njit(cache=True, nogil=True, inline="always")
def _repeat(data: np.ndarray, start: int, unit: int, length: int) -> None:
    """Fill `length` bytes from `start` with the `unit` bytes that stand there."""
    while unit < length:
        _copy(data, start + unit, data, start, min(unit, length - unit))
        unit *= 2


@njit(cache=True, nogil=True, inline="always")
def _put(data: np.ndarray, pixel: int, palette: np.ndarray, slot: int) -> None:
    at, color = np.uint64(pixel), np.uint64(slot)
    if palette.shape[1] == 1:
        data[at] = palette[color, 0]
    else:
        at *= np.uint64(3)
        data[at], data[at + np.uint64(1)], data[at + np.uint64(2)] = (
            palette[color, 0],
            palette[color, 1],
            palette[color, 2],
        )


@njit(cache=True, nogil=True)
def _ground(canvas: np.ndarray, side: int, palette: np.ndarray, direction: int) -> None:
    channels = palette.shape[1]
    line = side * channels
    if direction in (1, 2):
        for y in range(side):
            _put(canvas, y * side, palette, (y if direction == 1 else side - 1 - y) * GRADIENT_STEPS // side)
            _repeat(canvas, y * line, channels, line)
        return
    if direction == 0:
        _put(canvas, 0, palette, 0)
        _repeat(canvas, 0, channels, line)
    else:
        for x in range(side):
            _put(canvas, x, palette, (x if direction == 3 else side - 1 - x) * GRADIENT_STEPS // side)
    for y in range(1, side):
        _copy(canvas, y * line, canvas, 0, line)


@njit(cache=True, nogil=True)
def _clutter(canvas: np.ndarray, side: int, palette: np.ndarray, first_tone: int, strokes: int, seed: int) -> None:
    """Short straight strokes. With the same seed, more strokes add to those of fewer."""
    state, draws = np.uint64(seed), np.empty(5, dtype=np.int64)
    reach, width = max(2, side // 10), max(1, side // 128)
    for _ in range(strokes):
        for number in range(5):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            draws[number] = np.int64(state >> np.uint64(32))
        left, top = draws[0] * side >> 32, draws[1] * side >> 32
        across, down = (draws[2] * (2 * reach + 1) >> 32) - reach, (draws[3] * (2 * reach + 1) >> 32) - reach
        tone, steps = first_tone + (draws[4] * CLUTTER_TONES >> 32), max(abs(across), abs(down), 1)
        x, y, x_rest, y_rest = left, top, 0, 0
        for _ in range(steps + 1):
            for row in range(max(y, 0), min(y + width, side)):
                for column in range(max(x, 0), min(x + width, side)):
                    _put(canvas, row * side + column, palette, tone)
            x_rest, y_rest = x_rest + across, y_rest + down
            x_step, y_step = int(x_rest >= steps) - int(x_rest < 0), int(y_rest >= steps) - int(y_rest < 0)
            x, y, x_rest, y_rest = x + x_step, y + y_step, x_rest - x_step * steps, y_rest - y_step * steps


@njit(cache=True, nogil=True)
def _upright(
    canvas: np.ndarray,
    side: int,
    corner: int,
    stamp: Any,
    runs: np.ndarray,
    tiles: np.ndarray,
    colors: np.ndarray,
    cloth: np.ndarray,
) -> None:
    """Weave one period of the texture in `colors` (ink, gap), then cut the shape's runs out of it."""
    channels, period, body = colors.shape[1], stamp.period, stamp.body
    woven = min(period, body)
    for y in range(woven):
        pattern, column = stamp.tile + (y + stamp.phase_y) % period * period, stamp.phase_x
        for x in range(woven):
            _put(cloth, y * body + x, colors, tiles[np.uint64(pattern + column)])
            column = column + 1 if column + 1 < period else 0
        _repeat(cloth, y * body * channels, woven * channels, body * channels)
    lap = 0
    for run in range(stamp.first_run, stamp.end_run):
        y, start, end = runs[run, 0], runs[run, 1], runs[run, 2]
        while y - lap >= period:
            lap += period
        to, source = corner + y * side + start, (y - lap) * body + start
        _copy(canvas, to * channels, cloth, source * channels, (end - start) * channels)


@njit(cache=True, nogil=True)
def _turned(canvas: np.ndarray, side: int, stamp: Any, stencil: np.ndarray, colors: np.ndarray) -> None:
    """Sample the upright `stencil` (0 outside, 1 ink, 2 gap) at each pixel's centre, turned back."""
    size, body = stamp.size, stamp.body
    for y in range(size):
        across, down = 1 - size, 2 * y + 1 - size
        u = across * stamp.cos + down * stamp.sin + (body << 14)
        v = down * stamp.cos - across * stamp.sin + (body << 14)
        for x in range(size):
            if np.uint64(u >> 15) < np.uint64(body) and np.uint64(v >> 15) < np.uint64(body):
                code = stencil[np.uint64((v >> 15) * body + (u >> 15))]
                if code:
                    _put(canvas, (stamp.y + y) * side + stamp.x + x, colors, code - 1)
            u, v = u + 2 * stamp.cos, v - 2 * stamp.sin


@njit(cache=True, nogil=True)
def paint(
    canvases: np.ndarray,
    palettes: np.ndarray,
    grounds: np.ndarray,
    stamps: np.ndarray,
    runs: np.ndarray,
    tiles: np.ndarray,
) -> None:
    """Paint `canvases` (n, side, side, channels). A ground that is a photo must be there already.

    `palettes` (n, colours, channels) holds the ground's steps, then the clutter's tones if there is clutter, and
    ends with an ink and a gap colour for each of `stamps` (n, slots).
    """
    side, channels = canvases.shape[1], canvases.shape[3]
    first_ink = palettes.shape[1] - 2 * stamps.shape[1]
    cloth, stencil = np.empty(side * side * channels, dtype=np.uint8), np.empty(side * side, dtype=np.uint8)
    codes = np.array([[1], [2]], dtype=np.uint8)
    for row in range(len(canvases)):
        canvas, palette, ground = canvases[row].reshape(-1), palettes[row], grounds[row]
        if ground.photo < 0:
            _ground(canvas, side, palette, ground.direction)
        if ground.clutter:
            _clutter(canvas, side, palette, first_ink - CLUTTER_TONES, ground.clutter, ground.seed)
        for slot in range(stamps.shape[1]):
            stamp, colors = stamps[row, slot], palette[first_ink + 2 * slot : first_ink + 2 * slot + 2]
            if stamp.body == 0:
                continue
            if stamp.cos == 1 << 14:
                _upright(canvas, side, stamp.y * side + stamp.x, stamp, runs, tiles, colors, cloth)
            else:
                stencil[: stamp.body * stamp.body] = 0
                _upright(stencil, stamp.body, 0, stamp, runs, tiles, codes, cloth)
                _turned(canvas, side, stamp, stencil, colors)
