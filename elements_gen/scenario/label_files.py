"""A file of label sets, for a dataset that has no scenario."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from ..common.errors import SettingError, within_setting
from ..common.fields import plain_key
from ..common.yaml_files import Document, read_document
from ..labels.table_errors import TableLabelSet, TrueLabels
from ..settings.domains import Name
from .concept_groups import RESERVED
from .sweeps import MAX_LABEL_SETS, label_set_steps, spelt_out


class _LabelFile(BaseModel):
    labels: dict[Name, TableLabelSet]


def read_label_sets(
    path: str | Path, concepts: Sequence[str], groups: Mapping[str, Sequence[str]]
) -> dict[str, TableLabelSet]:
    """Read label sets for `table_labels`, with sweeps spelt out. A mistake is an `ElementsError` that names its line.

    The file has a scenario's `labels` key, or the label sets themselves at the top.
    """
    document = _with_labels_key(read_document(Path(path)))
    table = TrueLabels(np.zeros((0, len(concepts))), concepts, groups)
    with document.explaining():
        with within_setting("labels"):
            entries = spelt_out(document.data["labels"], label_set_steps, MAX_LABEL_SETS)
        if not entries:
            raise SettingError("has no label set. Add one, such as `random: [{kind: flip, rate: 0.1}]`.", "labels")
        label_sets = _LabelFile.model_validate({"labels": entries}).labels
        for name, label_set in label_sets.items():
            with within_setting("labels", name):
                if name in RESERVED:
                    raise SettingError("is reserved. Rename it.")
                table.targets(label_set)
    return label_sets


def _with_labels_key(document: Document) -> Document:
    for key, value in document.data.items():
        if plain_key(key) == "labels":
            return Document(document.name, {"labels": value}, document.places)
    places = {("labels", *keys): place for keys, place in document.places.items()}
    return Document(document.name, {"labels": document.data}, places)
