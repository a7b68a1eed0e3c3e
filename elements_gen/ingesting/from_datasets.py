"""The images and columns of a Hugging Face dataset."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..common.errors import ElementsError
from ..tables.names import loose_name
from .annotations import Classes
from .from_table import Roles
from .originals import Originals, read_file

SPLIT_HEADING = "DatasetDict"


@dataclass(frozen=True)
class Unpacked:
    originals: Originals
    columns: dict[str, Any]
    """Those of a `ClassLabel` hold its names. The splits of a `DatasetDict` are under `SPLIT_HEADING`."""
    classes: Classes | None
    """If the class is a `ClassLabel`, which keeps its numbers."""


def is_hugging_face(images: object) -> bool:
    return any(kind.__module__.startswith("datasets.") for kind in type(images).__mro__)


def _label_names(names: list[str], codes: list[int | None] | None) -> list[str] | str | None:
    """A list with a -1 in it is unknown, as those of a hidden test split are."""
    if codes is None:
        return None
    known = [names[code] for code in codes if code is not None and code >= 0]
    return known if len(known) == len(codes) else "NA"


def unpack(data: Any, roles: Roles) -> Unpacked:
    """Take a `Dataset` or `DatasetDict` apart. Its images stay where they are until they are read."""
    import datasets

    columns: dict[str, Any] = {}
    if isinstance(data, datasets.DatasetDict):
        columns[SPLIT_HEADING] = [str(name) for name, split in data.items() for _ in range(len(split))]
        if any(split.features != next(iter(data.values())).features for split in data.values()):
            raise ElementsError("The splits of the DatasetDict have different features. Cast them to the same.")
        data = datasets.concatenate_datasets(list(data.values()))
    if not isinstance(data, datasets.Dataset):
        raise ElementsError("Only a Dataset or DatasetDict can be ingested. Load it without streaming.")
    image_columns = [name for name, feature in data.features.items() if isinstance(feature, datasets.Image)]
    chosen = [name for name in image_columns if roles.file in (None, name)]
    if len(chosen) != 1:
        found = " and ".join(image_columns) or "none"
        raise ElementsError(f"The dataset needs one column of images, and has {found}. Name one with `file`.")

    classes = None
    wanted = set(map(loose_name, roles.headings))
    for name, feature in data.features.items():
        if name in image_columns or (roles.concepts is not None and loose_name(name) not in wanted):
            continue
        values = data.select_columns(name).with_format("arrow")[:][name]
        if isinstance(feature, datasets.ClassLabel):
            codes = np.maximum(values.fill_null(-1).to_numpy(), -1)
            values = [feature.names[code] if code >= 0 else None for code in codes]
            if roles.classes is not None and loose_name(name) == loose_name(roles.classes):
                classes = Classes(feature.names, codes)
        elif isinstance(labels := getattr(feature, "feature", None), datasets.ClassLabel):
            values = [_label_names(labels.names, codes) for codes in values.to_pylist()]
        columns[name] = values
    images = data.select_columns(chosen).with_format("arrow")

    def read(row: int) -> bytes:
        image = images[row][chosen[0]][0].as_py()
        if not image or not (image["bytes"] or image["path"]):
            raise ElementsError(f"Row {row} of the dataset has no image. Filter it out.")
        return image["bytes"] or read_file(Path(image["path"]))

    return Unpacked(Originals(len(data), read), columns, classes)
