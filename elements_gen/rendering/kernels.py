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
_FLAT, _DOWN, _UP, _RIGHT = range(4)  # places in the scenes' DIRECTIONS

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
        def address(argument: int) -> Any:
            """Within the array that is this argument, at the offset that is the next."""
            array = context.make_array(signature.args[argument])(context, builder, values[argument])
            return builder.gep(array.data, [values[argument + 1]])

        cgutils.raw_memcpy(builder, address(0), address(2), values[4], 1)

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
        red, green, blue = palette[color, 0], palette[color, 1], palette[color, 2]
        data[at] = red
        data[at + np.uint64(1)] = green
        data[at + np.uint64(2)] = blue


@njit(cache=True, nogil=True)
def _background(canvas: np.ndarray, side: int, palette: np.ndarray, direction: int) -> None:
    channels = palette.shape[1]
    line = side * channels
    if direction in (_DOWN, _UP):
        for y in range(side):
            along = y if direction == _DOWN else side - 1 - y
            _put(canvas, y * side, palette, along * GRADIENT_STEPS // side)
            _repeat(canvas, y * line, channels, line)
        return
    if direction == _FLAT:
        _put(canvas, 0, palette, 0)
        _repeat(canvas, 0, channels, line)
    else:
        for x in range(side):
            along = x if direction == _RIGHT else side - 1 - x
            _put(canvas, x, palette, along * GRADIENT_STEPS // side)
    for y in range(1, side):
        _copy(canvas, y * line, canvas, 0, line)


@njit(cache=True, nogil=True)
def _whole_pixels(rest: int, steps: int) -> int:
    """`rest // steps` where that is -1, 0 or 1, without the cost of a division."""
    if rest >= steps:
        return 1
    if rest < 0:
        return -1
    return 0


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
        across = (draws[2] * (2 * reach + 1) >> 32) - reach
        down = (draws[3] * (2 * reach + 1) >> 32) - reach
        tone = first_tone + (draws[4] * CLUTTER_TONES >> 32)
        steps = max(abs(across), abs(down), 1)
        x, y, x_rest, y_rest = left, top, 0, 0
        for _ in range(steps + 1):
            for row in range(max(y, 0), min(y + width, side)):
                for column in range(max(x, 0), min(x + width, side)):
                    _put(canvas, row * side + column, palette, tone)
            x_rest, y_rest = x_rest + across, y_rest + down
            x_step, y_step = _whole_pixels(x_rest, steps), _whole_pixels(y_rest, steps)
            x, y = x + x_step, y + y_step
            x_rest, y_rest = x_rest - x_step * steps, y_rest - y_step * steps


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
        source_x = across * stamp.cos + down * stamp.sin + (body << 14)
        source_y = down * stamp.cos - across * stamp.sin + (body << 14)
        for x in range(size):
            if np.uint64(source_x >> 15) < np.uint64(body) and np.uint64(source_y >> 15) < np.uint64(body):
                code = stencil[np.uint64((source_y >> 15) * body + (source_x >> 15))]
                if code:
                    _put(canvas, (stamp.y + y) * side + stamp.x + x, colors, code - 1)
            source_x += 2 * stamp.cos
            source_y -= 2 * stamp.sin


@njit(cache=True, nogil=True)
def paint(
    canvases: np.ndarray,
    palettes: np.ndarray,
    backgrounds: np.ndarray,
    stamps: np.ndarray,
    runs: np.ndarray,
    tiles: np.ndarray,
) -> None:
    """Paint `canvases` (n, side, side, channels). A background that is a photo must be there already.

    `palettes` (n, colours, channels) holds the background's steps, then the clutter's tones if there is clutter, and
    ends with an ink and a gap colour for each of `stamps` (n, slots).
    """
    side, channels = canvases.shape[1], canvases.shape[3]
    first_ink = palettes.shape[1] - 2 * stamps.shape[1]
    cloth = np.empty(side * side * channels, dtype=np.uint8)
    stencil = np.empty(side * side, dtype=np.uint8)
    codes = np.array([[1], [2]], dtype=np.uint8)
    for row in range(len(canvases)):
        canvas, palette, background = canvases[row].reshape(-1), palettes[row], backgrounds[row]
        if background.photo < 0:
            _background(canvas, side, palette, background.direction)
        if background.clutter:
            _clutter(canvas, side, palette, first_ink - CLUTTER_TONES, background.clutter, background.seed)
        for slot in range(stamps.shape[1]):
            stamp = stamps[row, slot]
            colors = palette[first_ink + 2 * slot : first_ink + 2 * slot + 2]
            if stamp.body == 0:
                continue
            if stamp.cos == 1 << 14:
                _upright(canvas, side, stamp.y * side + stamp.x, stamp, runs, tiles, colors, cloth)
            else:
                stencil[: stamp.body * stamp.body] = 0
                _upright(stencil, stamp.body, 0, stamp, runs, tiles, codes, cloth)
                _turned(canvas, side, stamp, stencil, colors)
