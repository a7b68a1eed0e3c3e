"""The textures. A new one needs only an entry in `TEXTURES`.

Each is a square tile of whole pixels that says where the gaps are, repeated over the object.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..common.rng import Stream
from .shapes import Shape, silhouette

Gaps = Callable[[np.ndarray, np.ndarray, int], np.ndarray]
"""Whether pixel (x, y) is a gap, in a tile whose side is `period` pixels."""


@dataclass(frozen=True)
class Texture:
    gaps: Gaps
    phrase: str
    """How a labeller is asked for it."""
    period: int = 200
    """The tile's side, in thousandths of the object's."""
    smallest: int = 3
    """The fewest pixels in which the tile keeps its look."""
    multiple: int = 1
    """The tile's side is a multiple of this."""
    when_turned: str | None = None
    """What it would be taken for if turned by 45 degrees. If given, scenarios may rotate it only a little."""
    turned_twin: str | None = None
    """A texture that it becomes if turned by 45 degrees. This limits rotation only in scenarios that have both."""


def _no_gaps(x: np.ndarray, y: np.ndarray, period: int) -> np.ndarray:
    return np.zeros_like(x, dtype=bool)


def _spots(x: np.ndarray, y: np.ndarray, pitch: int) -> np.ndarray:
    """One spot, half as wide as the pitch, in each cell of a square lattice."""
    width = (pitch + 1) // 2 if pitch > 3 else pitch - 1
    across = 2 * (x % pitch) + 1 - width
    down = 2 * (y % pitch) + 1 - width
    squared_radius = width * width - width
    if width <= 2:  # too small to be round, so it keeps its corners
        squared_radius += 2
    return across * across + down * down <= squared_radius


def _specks(x: np.ndarray, y: np.ndarray, period: int) -> np.ndarray:
    """One speck at a fixed random place in each of 6 by 6 cells."""
    cell = period // 6
    width = max(1, (cell + 1) // 4)
    places = Stream(0, "specks", "tile").integers("place", np.arange(36), 0, cell - width, slots=2)
    place = places[y // cell * 6 + x // cell]
    across = x % cell - place[..., 0]
    down = y % cell - place[..., 1]
    return (across >= 0) & (across < width) & (down >= 0) & (down < width)


def _chequers(x: np.ndarray, y: np.ndarray, period: int) -> np.ndarray:
    return (2 * x < period) == (2 * y < period)


def _polka_dots(x: np.ndarray, y: np.ndarray, period: int) -> np.ndarray:
    return _spots(x, y, period // 2) & _chequers(x, y, period)


def _stripes(phrase: str, *, x_step: int, y_step: int) -> Texture:
    """Stripes that run along the lines on which x_step · x + y_step · y is constant."""

    def gaps(x: np.ndarray, y: np.ndarray, period: int) -> np.ndarray:
        across = (x_step * x + y_step * y) % period
        return 2 * across >= period

    return Texture(gaps, phrase, when_turned="stripes of another direction")


TEXTURES = {
    "solid": Texture(_no_gaps, "a shape in one plain colour", period=0, smallest=1),
    "spots_random": Texture(_specks, "a speckled shape", period=720, smallest=18, multiple=6),
    "spots_regular": Texture(_spots, "a shape with a grid of dots"),
    "spots_polka": Texture(
        _polka_dots, "a shape with polka dots", period=360, smallest=4, multiple=2, turned_twin="spots_regular"
    ),
    "spots_chequerboard": Texture(_chequers, "a chequered shape", smallest=4, multiple=2),
    "stripes_horizontal": _stripes("a shape with horizontal stripes", x_step=0, y_step=1),
    "stripes_vertical": _stripes("a shape with vertical stripes", x_step=1, y_step=0),
    "stripes_diagonal": _stripes("a shape with diagonal stripes", x_step=1, y_step=1),
    "stripes_diagonal_alt": _stripes("a shape with falling diagonal stripes", x_step=-1, y_step=1),
}


def periods(
    textures: Sequence[Texture], chosen: np.ndarray | int, side: np.ndarray | int, scale: np.ndarray | int
) -> np.ndarray:
    """Tile sides in pixels, for objects that have the `chosen` of `textures`, `side` pixels and `scale` thousandths."""
    period = np.array([texture.period for texture in textures])[chosen]
    smallest = np.array([texture.smallest for texture in textures])[chosen]
    multiple = np.array([texture.multiple for texture in textures])[chosen]
    millionths = period * side * scale
    rounded = (millionths + multiple * 500_000) // (multiple * 1_000_000) * multiple
    return np.maximum(rounded, smallest)


@lru_cache(maxsize=256)
def tile(texture: Texture, period: int) -> np.ndarray:
    """The tile (period, period): 1 in the gaps."""
    y, x = np.mgrid[:period, :period]
    return texture.gaps(x, y, period).astype(np.uint8)


def gap_pixels(shape: Shape, texture: Texture, body: int, period: int) -> np.ndarray:
    """How many of the object's pixels are gaps at each phase: the tile correlated with the shape folded onto it."""
    y, x = np.nonzero(silhouette(shape, body))
    pixel_of_tile = y % period * period + x % period
    folded = np.bincount(pixel_of_tile, minlength=period**2).reshape(period, period)
    spectrum = np.fft.rfft2(folded).conj() * np.fft.rfft2(tile(texture, period).astype(np.float64))
    counts = np.fft.irfft2(spectrum, folded.shape)
    return np.rint(counts).astype(np.int64).ravel()  # whole numbers, so exact


def shows_texture(gaps: np.ndarray) -> np.ndarray:
    """Whether each phase gives the object at least a third of the `gap_pixels` that it gets on average."""
    return 3 * gaps * len(gaps) >= gaps.sum()


@lru_cache(maxsize=16_384)
def visible_phases(shape: Shape, texture: Texture, body: int, period: int) -> np.ndarray | None:
    """For each phase, the first from there on that shows the texture. None if all do.

    A phase is the pixel of the tile, numbered y · period + x, at which it starts on an object. At some phases the spots
    would all miss a cross's thin arms.
    """
    gaps = gap_pixels(shape, texture, body, period)
    showing = np.flatnonzero(shows_texture(gaps))
    if len(showing) == len(gaps):
        return None
    following = np.searchsorted(showing, np.arange(len(gaps))) % len(showing)
    return showing[following].astype(np.int32)
