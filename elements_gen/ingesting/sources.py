"""Pairing images, from wherever they come, with the rows of their table."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..common.errors import ElementsError
from .annotations import Annotations
from .from_datasets import SPLIT_HEADING, is_hugging_face, unpack
from .from_python import check_length, free_concepts, raw_table_of_inputs
from .from_table import Roles, annotate, file_column
from .originals import Originals, files_in, images_in_memory, ready_activations


def read_source(
    images: Any, activations: Any, table: Any, roles: Roles, arrays: dict[str, Any], concept_names: Sequence[str] | None
) -> tuple[Originals, Annotations]:
    """The arguments are those of `ingest`. `arrays` has the labels that came as values and not as columns."""
    arrays = dict(arrays)
    concepts = free_concepts(arrays.pop("concepts"), concept_names, roles.blank) if "concepts" in arrays else None
    files, classes = None, None
    if isinstance(images, str | os.PathLike):
        if table is None:
            raise ElementsError("Name the table of labels with --table, or a known dataset with --layout.")
        raw = raw_table_of_inputs(table, arrays, roles.headings, None)
        files = file_column(raw, roles.file)
        originals = files_in(Path(images).expanduser(), files.cells(), raw.source)
    elif is_hugging_face(images):
        if table is not None:
            raise ElementsError("A Hugging Face dataset is its own table. Leave out `table`.")
        unpacked = unpack(images, roles)
        originals, columns, classes = unpacked.originals, unpacked.columns, unpacked.classes
        roles = replace(roles, file=None)
        if roles.split is not None:
            columns.pop(SPLIT_HEADING, None)
        elif SPLIT_HEADING in columns:
            roles = replace(roles, split=SPLIT_HEADING)
        raw = raw_table_of_inputs(columns or None, arrays, roles.headings, originals.count)
    else:
        originals = ready_activations(activations) if images is None else images_in_memory(images)
        raw = raw_table_of_inputs(table, arrays, roles.headings, originals.count)
        if roles.file is not None:
            files = file_column(raw, roles.file)
            originals = replace(originals, files=originals.files or _relative(files.cells()))
    if concepts:
        check_length("`concepts`", len(concepts.values), originals.count)
    return originals, annotate(raw, roles, files, concepts, classes)


def _relative(names: list[str]) -> list[str]:
    """Without the folders that absolute paths share, which are no business of those who get the dataset."""
    folders = [Path(name).parent for name in names if Path(name).is_absolute()]
    shared = os.path.commonpath(folders) if folders else ""
    return [Path(name).relative_to(shared).as_posix() if Path(name).is_absolute() else name for name in names]
