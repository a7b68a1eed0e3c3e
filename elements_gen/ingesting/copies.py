"""Copies of an image that were resized or saved again, told apart from images that merely look alike.

A perceptual hash with one cut-off cannot do both: two photographs of one playing card differ less than a drawing and
its JPEG. So a pair must be close, and also far closer than the next image is to either.
"""

import numpy as np
from PIL import Image

_SIDE, _BRIGHTNESS_CELLS, _COLOR_CELLS = 48, 12, 4
SKETCH_LENGTH = _BRIGHTNESS_CELLS**2 + 2 * _COLOR_CELLS**2
_TO_YCBCR = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], np.float32)
_NEIGHBOURS = 12
_MOST_DISTANCE, _REACH = 6, 20
"""In grey levels: between copies, and to the furthest image that is looked for."""
_GAP, _GAP_IF_ALIKE = 1.7, 10
"""How many times as far the next image must be. Two files of one size and encoding need more, since they come from one
camera or program more often than they are copies."""
_BLOCK_ROWS = 4096


def _blur(cells: int) -> np.ndarray:
    """(cells, side): Gaussian weights, under which one way of resizing gives much the same as another."""
    offsets = (np.arange(_SIDE) + 0.5) * cells / _SIDE - (np.arange(cells)[:, None] + 0.5)
    weights = np.exp(-(offsets**2) / 0.6, dtype=np.float32)
    return weights / weights.sum(axis=1, keepdims=True)


_FINE, _COARSE = _blur(_BRIGHTNESS_CELLS), _blur(_COLOR_CELLS)


def sketch(image: Image.Image) -> np.ndarray:
    """An RGB image's blurred brightness, and then its colour, on small grids."""
    pixels = np.asarray(image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR), np.float32)
    brightness, *color = np.moveaxis(pixels @ _TO_YCBCR.T, -1, 0)
    return np.concatenate([(_FINE @ (brightness - 128) @ _FINE.T).ravel(), (_COARSE @ color @ _COARSE.T).ravel()])


def pairs_of_copies(sketches: np.ndarray, encodings: np.ndarray) -> np.ndarray:
    """The rows (pairs, 2) of copies among distinct images, from their `sketches` and a number for each's encoding."""
    from scipy.spatial import KDTree

    keys = _keys(sketches)
    tree = KDTree(keys)
    nearest = tree.query(keys, 2, eps=1, distance_upper_bound=_MOST_DISTANCE)[0][:, 1]
    suspects, pairs = np.flatnonzero(np.isfinite(nearest)), [np.zeros((0, 2), int)]
    for start in range(0, len(suspects), _BLOCK_ROWS):
        rows = suspects[start : start + _BLOCK_ROWS]
        neighbours = tree.query(keys[rows], _NEIGHBOURS + 1, eps=1, distance_upper_bound=_REACH)[1]
        pairs.append(_copies_among(rows, neighbours, sketches, encodings))
    found = np.sort(np.concatenate(pairs), axis=1)
    distinct, votes = np.unique(found, axis=0, return_counts=True)
    return distinct[votes == 2]  # each must take the other for its copy


def _keys(sketches: np.ndarray) -> np.ndarray:
    """Eleven means of each sketch, which are few enough for a tree. Their distance is at most that of the sketches."""
    brightness, color = np.split(sketches, [_BRIGHTNESS_CELLS**2], axis=1)
    ninths = brightness.reshape(-1, 3, _BRIGHTNESS_CELLS // 3, 3, _BRIGHTNESS_CELLS // 3).mean((2, 4), np.float32)
    return np.c_[ninths.reshape(-1, 9) / 3, color.reshape(len(color), 2, -1).mean(2, np.float32) / 2**0.5]


def _copies_among(rows: np.ndarray, neighbours: np.ndarray, sketches: np.ndarray, encodings: np.ndarray) -> np.ndarray:
    """The `neighbours` (rows, k) that lie before a wide gap. A place beyond the last sketch stands for none."""
    is_real = (neighbours < len(sketches)) & (neighbours != rows[:, None])
    neighbours = np.where(is_real, neighbours, 0)
    squares = np.square(sketches[neighbours].astype(np.float32) - sketches[rows, None])
    brightness, color = np.split(squares, [_BRIGHTNESS_CELLS**2], axis=2)
    distances = np.where(is_real, np.sqrt(brightness.mean(axis=2) + color.mean(axis=2)), np.inf)
    order = distances.argsort(axis=1)
    distances, neighbours = np.take_along_axis(distances, order, 1), np.take_along_axis(neighbours, order, 1)
    # How far the next image must be, for all up to here to be copies. A less close pair needs a wider gap.
    gaps = np.where(encodings[neighbours] == encodings[rows, None], _GAP_IF_ALIKE, _GAP) * (1 + distances / 2)
    needed = np.maximum.accumulate(np.where(distances <= _MOST_DISTANCE, gaps * distances, np.nan), axis=1)
    is_gap = needed[:, : _NEIGHBOURS - 1] <= distances[:, 1:_NEIGHBOURS]
    places, ranks = np.nonzero(np.logical_or.accumulate(is_gap[:, ::-1], axis=1)[:, ::-1])
    return np.c_[rows[places], neighbours[places, ranks]]
