"""Images, labels and scenes to and from Arrow columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..common.errors import ElementsError
from ..common.fields import hex_color, rgb
from ..common.photos import fingerprint
from ..concepts.vocabulary import Vocabulary
from ..scenes.arrays import BACKGROUND, BACKGROUND_SHARES, DIRECTIONS, OBJECT, OBJECT_SHARES, OBJECT_WHOLES
from ..scenes.scenes import Scenes

IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])


def image_mode(column: str) -> str:
    """Pillow's name for the kind of image that a column holds."""
    return "L" if column == "mask" else "RGB"


def image_column(files: list[bytes]) -> pa.Array:
    return pa.StructArray.from_arrays([pa.array(files, pa.binary()), pa.nulls(len(files), pa.string())], type=IMAGE)


def list_column(values: np.ndarray) -> pa.Array:
    """Rows of `values` (n, k) as lists."""
    offsets = np.arange(len(values) + 1, dtype=np.int32) * values.shape[1]
    return pa.ListArray.from_arrays(offsets, values.ravel())


def matrix(column: pa.ChunkedArray) -> np.ndarray:
    """A column of equally long lists as (n, k)."""
    return column.combine_chunks().flatten().to_numpy().reshape(len(column), -1)


def _names(names: Sequence[str | None], chosen: np.ndarray) -> pa.Array:
    return pa.array(names, pa.string()).take(chosen)


def _hex_column(colors: np.ndarray, hidden: np.ndarray | None = None) -> pa.Array:
    packed = colors @ np.array([1 << 16, 1 << 8, 1])
    _, first_rows, chosen = np.unique(packed, return_index=True, return_inverse=True)
    return _names([hex_color(color) for color in colors[first_rows]], pa.array(chosen, mask=hidden))


def _group_fields(vocabulary: Vocabulary) -> list[str]:
    """The field of `objects` for each group. A group that is named like an attribute is, say, `size_concept`."""
    attributes = (*OBJECT_WHOLES, *OBJECT_SHARES)
    return [f"{name}_concept" if name in attributes else name for name in vocabulary.group_names]


def objects_column(scenes: Scenes) -> pa.Array:
    objects = scenes.objects[scenes.present]
    parts = scenes.vocabulary.parts[objects["type"]]
    groups = zip(_group_fields(scenes.vocabulary), scenes.vocabulary.groups, parts.T, strict=True)
    fields = {field: _names(names, np.ascontiguousarray(chosen)) for field, names, chosen in groups}
    fields |= {name: pa.array(objects[name]) for name in OBJECT_WHOLES}
    fields |= {name: pa.array(objects[name] / 1000) for name in OBJECT_SHARES}
    offsets = np.concatenate([[0], scenes.present.sum(axis=1).cumsum()]).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, pa.StructArray.from_arrays(list(fields.values()), list(fields)))


def scene_column(scenes: Scenes) -> pa.Array:
    backgrounds = scenes.ground
    used_photos, photo_of_row = np.unique(backgrounds["photo"], return_inverse=True)
    fingerprints = [fingerprint(scenes.photos[photo]) if photo >= 0 else None for photo in used_photos]
    fields = {
        "background": _hex_column(backgrounds["color"]),
        "gradient": _hex_column(backgrounds["gradient"], backgrounds["direction"] == 0),
        "direction": _names(DIRECTIONS, backgrounds["direction"]),
        "clutter": pa.array(backgrounds["clutter"]),
        "photo": _names(fingerprints, photo_of_row),
        "seed": pa.array(backgrounds["seed"]),
    } | {name: pa.array(backgrounds[name] / 1000) for name in BACKGROUND_SHARES}
    return pa.StructArray.from_arrays(list(fields.values()), list(fields))


def read_scenes(table: pa.Table, vocabulary: Vocabulary, image_size: int) -> Scenes:
    """The scenes that a table's `objects` and `scene` describe. Those on photos are refused."""
    objects = _read_objects(table["objects"].combine_chunks(), vocabulary)
    backgrounds = _read_backgrounds(table["scene"].combine_chunks())
    scenes = Scenes(vocabulary, image_size, np.arange(len(table)), objects, backgrounds, np.full(len(table), -1))
    _check_bounds(objects[scenes.present], backgrounds, image_size)
    return scenes


def _read_objects(column: pa.ListArray, vocabulary: Vocabulary) -> np.ndarray:
    counts = column.value_lengths().to_numpy()
    stored = column.flatten()
    present = np.arange(counts.max()) < counts[:, None]
    objects = np.zeros(present.shape, dtype=OBJECT)
    objects["type"] = -1
    parts = []
    for group, names in zip(_group_fields(vocabulary), vocabulary.groups, strict=True):
        parts.append([names.index(name) for name in stored.field(group).to_pylist()])
    objects["type"][present] = np.ravel_multi_index(parts, [len(names) for names in vocabulary.groups])
    for name in OBJECT_WHOLES:
        objects[name][present] = stored.field(name).to_numpy()
    for name in OBJECT_SHARES:
        objects[name][present] = np.rint(stored.field(name).to_numpy() * 1000)
    return objects


def _read_backgrounds(column: pa.StructArray) -> np.ndarray:
    backgrounds = np.zeros(len(column), dtype=BACKGROUND)
    for name, field in (("color", "background"), ("gradient", "gradient")):
        backgrounds[name] = [rgb(color or "#000000") for color in column.field(field).to_pylist()]
    backgrounds["direction"] = [DIRECTIONS.index(name) for name in column.field("direction").to_pylist()]
    backgrounds["photo"] = np.where(column.field("photo").is_valid(), 0, -1)  # the photos themselves are not at hand
    for name in ("clutter", "seed"):
        backgrounds[name] = column.field(name).to_numpy()
    for name in BACKGROUND_SHARES:
        backgrounds[name] = np.rint(column.field(name).to_numpy() * 1000)
    return backgrounds


def _check_bounds(objects: np.ndarray, backgrounds: np.ndarray, side: int) -> None:
    """The painter checks no index, and these scenes come from a file."""
    size = objects["size"].astype(np.int64)
    highest = {"texture_scale": 2000, "phase_x": 999, "phase_y": 999}
    bounds: list[tuple[np.ndarray, int, Any]] = [
        (objects["body"], 1, size),
        (objects["x"], 0, side - size),
        (objects["y"], 0, side - size),
    ]
    bounds += [(objects[name], 0, highest.get(name, 1000)) for name in OBJECT_SHARES]
    bounds += [(backgrounds["clutter"], 0, 1000), (backgrounds["blur"], 0, 100_000)]
    if not all(((low <= values) & (values <= high)).all() for values, low, high in bounds):
        raise ElementsError("The `objects` or `scene` column holds values that no scenario gives. Generate it again.")
