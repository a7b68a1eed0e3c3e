"""COCO's annotations as a table: an image has the categories of its objects, and no others."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, Field, ValidationError

from ..common.errors import ElementsError
from .limits import check_shape
from .typed_columns import NamedColumn


class _Image(BaseModel, coerce_numbers_to_str=True):
    id: str
    file_name: str


class _Category(BaseModel, coerce_numbers_to_str=True):
    id: str
    name: str = Field(pattern=r"\S")


class _Object(BaseModel, coerce_numbers_to_str=True):
    category_id: str


class _ObjectInImage(_Object):
    image_id: str


class _Panorama(BaseModel, coerce_numbers_to_str=True):
    """The panoptic task has one annotation for all objects of an image."""

    image_id: str
    segments_info: list[_Object]


class _Coco(BaseModel):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_ObjectInImage | _Panorama]


def coco_columns(path: Path, document: dict[str, Any]) -> list[NamedColumn]:
    """`file_name`, and a column of 0 and 1 for each name of a category."""
    try:
        coco = _Coco.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(str(part) for part in first["loc"] if not str(part).startswith("_"))
        raise ElementsError(f"{path} is not COCO's JSON of objects: {field}: {first['msg']}.") from None
    if not coco.annotations:
        raise ElementsError(f"{path} has no annotations, and so no labels. Name the file that has them.")
    names = {name: place for place, name in enumerate(dict.fromkeys(category.name for category in coco.categories))}
    rows = {image.id: row for row, image in enumerate(coco.images)}
    columns = {category.id: names[category.name] for category in coco.categories}
    if len(rows) < len(coco.images) or len(columns) < len(coco.categories):
        raise ElementsError(f"{path} gives one id to two images, or to two categories. Give each its own.")
    check_shape(path, len(rows), len(names))
    present = np.zeros((len(names), len(rows)), bool)
    for annotation in coco.annotations:
        for found in annotation.segments_info if isinstance(annotation, _Panorama) else [annotation]:
            if annotation.image_id not in rows or found.category_id not in columns:
                raise ElementsError(
                    f"{path} has an annotation of image {annotation.image_id} and category {found.category_id}, "
                    "but does not list both. Add the one that is missing, or remove the annotation."
                )
            present[columns[found.category_id], rows[annotation.image_id]] = True
    files = pa.array([image.file_name for image in coco.images], pa.string())
    return [("file_name", files), *zip(names, map(pa.array, present), strict=True)]
