"""Scenes to and from the `objects` and `scene` columns, and the Hugging Face features of a table."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..common.errors import ElementsError
from ..common.fields import rgb
from ..common.photos import fingerprint
from ..concepts.vocabulary import GROUPS, Vocabulary
from ..scenes.scenes import BACKGROUND, BACKGROUND_SHARES, DIRECTIONS, OBJECT, OBJECT_SHARES, OBJECT_WHOLES, Scenes

IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])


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
    distinct, chosen = np.unique(colors @ np.array([1 << 16, 1 << 8, 1]), return_inverse=True)
    return _names([f"#{value:06x}" for value in distinct], pa.array(chosen, mask=hidden))


def objects_column(scenes: Scenes) -> pa.Array:
    objects = scenes.objects[scenes.present]
    parts = scenes.vocabulary.parts[objects["type"]]
    fields = {group: _names(scenes.vocabulary.groups[g], parts[:, g]) for g, group in enumerate(GROUPS)}
    fields |= {name: pa.array(objects[name]) for name in OBJECT_WHOLES}
    fields |= {name: pa.array(objects[name] / 1000) for name in OBJECT_SHARES}
    offsets = np.concatenate([[0], scenes.present.sum(axis=1).cumsum()]).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, pa.StructArray.from_arrays(list(fields.values()), list(fields)))


def scene_column(scenes: Scenes) -> pa.Array:
    ground = scenes.ground
    photos, photo = np.unique(ground["photo"], return_inverse=True)
    fields = {
        "background": _hex_column(ground["color"]),
        "gradient": _hex_column(ground["gradient"], ground["direction"] == 0),
        "direction": _names(DIRECTIONS, ground["direction"]),
        "clutter": pa.array(ground["clutter"]),
        "photo": _names([fingerprint(scenes.photos[i]) if i >= 0 else None for i in photos], photo),
        "seed": pa.array(ground["seed"]),
    } | {name: pa.array(ground[name] / 1000) for name in BACKGROUND_SHARES}
    return pa.StructArray.from_arrays(list(fields.values()), list(fields))


def read_scenes(table: pa.Table, vocabulary: Vocabulary, image_size: int, photos: tuple[str, ...] = ()) -> Scenes:
    """The scenes that a table's `objects` and `scene` describe. Photo grounds need the `photos` that were used."""
    lists, scene = table["objects"].combine_chunks(), table["scene"].combine_chunks()
    counts, flat = lists.value_lengths().to_numpy(), lists.flatten()
    present = np.arange(counts.max()) < counts[:, None]
    objects = np.zeros(present.shape, dtype=OBJECT)
    objects["type"] = -1
    parts = [
        [names.index(n) for n in flat.field(g).to_pylist()] for g, names in zip(GROUPS, vocabulary.groups, strict=True)
    ]
    objects["type"][present] = np.ravel_multi_index(parts, [len(names) for names in vocabulary.groups])
    for name in (*OBJECT_WHOLES, *OBJECT_SHARES):
        objects[name][present] = np.rint(flat.field(name).to_numpy() * (1000 if name in OBJECT_SHARES else 1))

    ground = np.zeros(len(table), dtype=BACKGROUND)
    for name, column in (("color", "background"), ("gradient", "gradient")):
        ground[name] = [rgb(color or "#000000") for color in scene.field(column).to_pylist()]
    ground["direction"] = [DIRECTIONS.index(name) for name in scene.field("direction").to_pylist()]
    for name in ("clutter", "seed", *BACKGROUND_SHARES):
        ground[name] = np.rint(scene.field(name).to_numpy() * (1000 if name in BACKGROUND_SHARES else 1))
    known = {None: -1} | {fingerprint(path): number for number, path in enumerate(photos)}
    if not set(scene.field("photo").to_pylist()) <= known.keys():
        raise ElementsError("These scenes stand on photos that are not at hand, so they cannot be drawn again.")
    ground["photo"] = [known[name] for name in scene.field("photo").to_pylist()]
    _check_bounds(objects[present], ground, image_size)
    return Scenes(vocabulary, image_size, np.arange(len(table)), objects, ground, np.full(len(table), -1), photos)


def _check_bounds(objects: np.ndarray, ground: np.ndarray, side: int) -> None:
    """The painter checks no index, and these scenes come from a file."""
    size, highest = objects["size"].astype(np.int64), {"texture_scale": 2000, "phase_x": 999, "phase_y": 999}
    bounds: list[tuple[np.ndarray, int, Any]] = [
        (objects["body"], 1, size),
        (objects["x"], 0, side - size),
        (objects["y"], 0, side - size),
    ]
    bounds += [(objects[name], 0, highest.get(name, 1000)) for name in OBJECT_SHARES]
    bounds += [(ground["clutter"], 0, 1000), (ground["blur"], 0, 100_000)]
    if not all(((low <= values) & (values <= high)).all() for values, low, high in bounds):
        raise ElementsError("The `objects` or `scene` column holds values that no scenario gives. Generate it again.")


def _feature(kind: pa.DataType) -> Any:
    if pa.types.is_list(kind):
        return {"feature": _feature(kind.value_type), "_type": "List"}
    if pa.types.is_struct(kind):
        return {field.name: _feature(field.type) for field in kind}
    return {"dtype": "float64" if pa.types.is_float64(kind) else str(kind), "_type": "Value"}


def with_features(schema: pa.Schema, classes: list[str]) -> pa.Schema:
    """The schema with the metadata from which `datasets` learns what is an image and what a class."""
    features = {field.name: _feature(field.type) for field in schema}
    features["label"] = {"names": classes, "_type": "ClassLabel"}
    for field in schema:
        if field.type == IMAGE:
            features[field.name] = {"mode": "L" if field.name == "mask" else "RGB", "_type": "Image"}
    return schema.with_metadata({"huggingface": json.dumps({"info": {"features": features}})})


def _card_feature(kind: pa.DataType) -> dict[str, Any]:
    if pa.types.is_list(kind):
        (item,) = _card_feature(kind.value_type).values()
        return {"list": item}
    if pa.types.is_struct(kind):
        return {"struct": [{"name": field.name} | _card_feature(field.type) for field in kind]}
    return {"dtype": _feature(kind)["dtype"]}


def card_features(schema: pa.Schema, classes: list[str]) -> list[dict[str, Any]]:
    """The same features in the form that a card's `dataset_info` lists them in."""
    features = {field.name: _card_feature(field.type) for field in schema}
    features["label"] = {"dtype": {"class_label": {"names": {str(n): name for n, name in enumerate(classes)}}}}
    for field in schema:
        if field.type == IMAGE:
            features[field.name] = {"dtype": {"image": {"mode": "L" if field.name == "mask" else "RGB"}}}
    return [{"name": name} | feature for name, feature in features.items()]
