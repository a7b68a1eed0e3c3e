"""Config files of the original Elements (github.com/AngusNicolson/elements), read as scenarios."""

import math
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from ..common.errors import SettingError
from ..common.fields import Strict, Whole, Word
from ..common.yaml_files import Document
from ..concepts.looks import MAX_OBJECTS, Region
from ..concepts.vocabulary import GROUPS
from ..settings.domains import MAX_ROWS
from .scenario import MAX_IMAGE_SIZE


class _Allowed(Strict):
    shapes: list[Word]
    colors: list[Word]
    textures: list[Word]


class _Class(Strict):
    shape: Word | None = None
    color: Word | None = None
    texture: Word | None = None
    loc: Region | None = None


class _Drawing(Strict):
    n: Annotated[Whole, Field(ge=1, le=MAX_ROWS)]
    img_size: Annotated[Whole, Field(ge=16, le=MAX_IMAGE_SIZE)]
    element_n: Annotated[Whole, Field(ge=1, le=MAX_OBJECTS)]
    element_size: Whole
    element_size_delta: Whole
    element_seed: Annotated[Whole, Field(ge=0, lt=2**32)]
    loc_seed: Annotated[Whole, Field(ge=0, lt=2**32)]


class _Params(Strict):
    allowed: _Allowed
    allowed_combinations: list[tuple[Word, Word, Word]] | None = None
    class_configs: list[_Class]
    dataset_kwargs: _Drawing


class _Dataset(Strict):
    target: str = ""
    params: _Params


class _Config(Strict):
    dataset: _Dataset


def is_upstream(document: Document) -> bool:
    return "dataset" in document.data and "task" not in document.data


def from_upstream(document: Document) -> Document:
    """The same vocabulary, combinations and classes. `n` is the train split; the others get a fifth of it each."""
    with document.explaining():
        params = _Config.model_validate({"dataset": document.data["dataset"]}).dataset.params
        if params.allowed_combinations == []:
            raise SettingError("is empty, so nothing can be drawn.", "dataset", "params", "allowed_combinations")
    drawing, allowed = params.dataset_kwargs, params.allowed
    smallest = drawing.element_size - drawing.element_size_delta
    largest = max(smallest, drawing.element_size + drawing.element_size_delta - 1)  # the original excludes the end
    data: dict[str, Any] = {
        "name": Path(document.name).stem,
        "seed": drawing.element_seed << 32 | drawing.loc_seed,
        "image_size": drawing.img_size,
        "concepts": {"shape": allowed.shapes, "color": allowed.colors, "texture": allowed.textures},
        "task": {
            "objects": drawing.element_n,
            "size": [smallest / drawing.img_size, largest / drawing.img_size],
            "mixed": True,
            "only": [dict(zip(GROUPS, parts, strict=True)) for parts in params.allowed_combinations or ()],
            "splits": {"train": drawing.n}
            | dict.fromkeys(("validation", "test", "reference"), math.ceil(drawing.n / 5)),
        },
        "multilabel": [
            {group: getattr(config, group) for group in GROUPS if getattr(config, group)} | {"position": config.loc}
            for config in params.class_configs
        ],
    }
    return Document(document.name, data, {})
