"""The Hugging Face features of a table, from which `datasets` learns what is an image and what a class."""

import json
from typing import Any

import pyarrow as pa

from .columns import IMAGE, image_mode


def _feature(kind: pa.DataType) -> Any:
    if pa.types.is_list(kind):
        return {"feature": _feature(kind.value_type), "_type": "List"}
    if pa.types.is_struct(kind):
        return {field.name: _feature(field.type) for field in kind}
    return {"dtype": "float64" if pa.types.is_float64(kind) else str(kind), "_type": "Value"}


def with_features(schema: pa.Schema, classes: list[str]) -> pa.Schema:
    """The schema with its features as metadata, for a shard."""
    features = {field.name: _feature(field.type) for field in schema}
    features["label"] = {"names": classes, "_type": "ClassLabel"}
    for field in schema:
        if field.type == IMAGE:
            features[field.name] = {"mode": image_mode(field.name), "_type": "Image"}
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
    class_names = {str(number): name for number, name in enumerate(classes)}
    features["label"] = {"dtype": {"class_label": {"names": class_names}}}
    for field in schema:
        if field.type == IMAGE:
            features[field.name] = {"dtype": {"image": {"mode": image_mode(field.name)}}}
    return [{"name": name} | feature for name, feature in features.items()]
