"""The textures. Each is a square tile of whole pixels that says where the gaps are, repeated over the object."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..common.rng import Stream


@dataclass(frozen=True)
class Texture:
    gaps: Callable[[np.ndarray, np.ndarray, int], np.ndarray]
    """Whether pixel (x, y) of a tile of side p is a gap."""
    period: int
    """The tile's side, in thousandths of the object's."""
    smallest: int
    """The fewest pixels in which the tile keeps its look."""
    multiple: int = 1
    """The tile's side is a multiple of this."""


def _spots(x: np.ndarray, y: np.ndarray, pitch: int) -> np.ndarray:
    """One spot, half as wide as the pitch, in each cell of a square lattice."""
    width = (pitch + 1) // 2 if pitch > 3 else pitch - 1
    across, down = 2 * (x % pitch) + 1 - width, 2 * (y % pitch) + 1 - width
    return across * across + down * down <= width * width - width + 2 * (width <= 2)


def _specks(x: np.ndarray, y: np.ndarray, p: int) -> np.ndarray:
    """One speck at a fixed random place in each of 6 by 6 cells."""
    cell = p // 6
    width = max(1, (cell + 1) // 4)
    places = Stream(0, "specks", "tile").integers("place", np.arange(36), 0, cell - width, slots=2)
    place = places[y // cell * 6 + x // cell]
    across, down = x % cell - place[..., 0], y % cell - place[..., 1]
    return (across >= 0) & (across < width) & (down >= 0) & (down < width)


def _alternate(x: np.ndarray, y: np.ndarray, p: int) -> np.ndarray:
    return (2 * x < p) == (2 * y < p)


TEXTURES = {
    "solid": Texture(lambda x, y, p: x + y < 0, period=0, smallest=1),
    "spots_random": Texture(_specks, period=720, smallest=18, multiple=6),
    "spots_regular": Texture(_spots, period=200, smallest=3),
    "spots_polka": Texture(lambda x, y, p: _spots(x, y, p // 2) & _alternate(x, y, p), 360, smallest=4, multiple=2),
    "spots_chequerboard": Texture(_alternate, period=200, smallest=4, multiple=2),
    "stripes_horizontal": Texture(lambda x, y, p: 2 * y >= p, period=200, smallest=3),
    "stripes_vertical": Texture(lambda x, y, p: 2 * x >= p, period=200, smallest=3),
    "stripes_diagonal": Texture(lambda x, y, p: 2 * ((x + y) % p) >= p, period=200, smallest=3),
    "stripes_diagonal_alt": Texture(lambda x, y, p: 2 * ((y - x) % p) >= p, period=200, smallest=3),
}
_PERIOD, _SMALLEST, _MULTIPLE = np.array([(t.period, t.smallest, t.multiple) for t in TEXTURES.values()]).T


def periods(texture: np.ndarray, side: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Tile sides in pixels, for objects of `side` pixels with `scale` in thousandths."""
    multiple = _MULTIPLE[texture]
    steps = (_PERIOD[texture] * side * scale + multiple * 500_000) // (multiple * 1_000_000)
    return np.maximum(steps * multiple, _SMALLEST[texture])


@lru_cache(maxsize=256)
def tile(texture: int, period: int) -> np.ndarray:
    """The tile (period, period): 1 in the gaps."""
    y, x = np.mgrid[:period, :period]
    return list(TEXTURES.values())[texture].gaps(x, y, period).astype(np.uint8)
