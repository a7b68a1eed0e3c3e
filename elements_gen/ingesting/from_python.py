"""Tables and labels as Python programs hold them: paths, data frames, mappings and arrays."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..common.errors import ElementsError
from ..tables.raw_table import RawTable
from ..tables.reading import read_raw_table
from ..tables.typed_columns import as_arrow, raw_table_of_columns, raw_table_of_frame
from ..tables.yes_no import blank_question
from .annotations import Annotations, Concepts
from .concept_columns import MAX_CONCEPTS, check_names, spoken
from .originals import as_array
from .split_columns import is_free_name


def raw_table_of_inputs(table: Any, arrays: Mapping[str, Any], headings: list[str], count: int | None) -> RawTable:
    """One raw table from a file, a data frame, a mapping or None, and the further columns in `arrays`.

    The columns `headings` are kept as written. `count` is the number of images, unless the table names them.
    """
    parts = []
    if isinstance(table, str | os.PathLike):
        parts.append(read_raw_table(Path(table).expanduser(), headings))
    elif isinstance(table, Mapping):
        parts.append(_raw_table_of_mapping(table, headings))
    elif hasattr(table, "iloc"):
        parts.append(raw_table_of_frame(table, "The table", headings))
    elif table is not None:
        raise ElementsError("`table` must be a file, a pandas data frame or a mapping of columns.")
    if arrays or not parts:
        parts.append(_raw_table_of_mapping(arrays or {"": np.arange(count or 0)}, headings))
    first, last = parts[0], parts[-1]
    for part in parts:
        check_length(part.source, len(part.numbers), count or len(first.numbers))
    if first is last:
        return first
    moved = [replace(column, position=column.position + len(first.columns)) for column in last.columns]
    return RawTable(first.source, first.columns + moved, np.hstack([first.numbers, last.numbers]))


def _raw_table_of_mapping(columns: Mapping[Any, Any], headings: list[str]) -> RawTable:
    named = []
    for heading, values in columns.items():
        is_flat = hasattr(values, "__len__") and not isinstance(values, str) and getattr(values, "ndim", 1) == 1
        if not is_flat:
            raise ElementsError(f"{heading} must hold one value for each image.")
        named.append((str(heading), as_arrow(as_array(values) if hasattr(values, "detach") else values)))
        check_length(str(heading), len(values), len(named[0][1]))
    return raw_table_of_columns("The table", named, headings)


def check_length(name: str, length: int, expected: int) -> None:
    if length != expected:
        raise ElementsError(f"{name} has {length:,} rows, not {expected:,}. Give one for each image.")


def label_matrix(name: str, labels: Any) -> np.ndarray:
    """(n, K) of int8. -1 and NaN are unknown, except that -1 is absent where there is no 0 at all."""
    values = as_array(labels)
    if values.dtype == object:  # from a data frame of mixed types, or lists with None
        with suppress(TypeError, ValueError):
            values = values.astype(float)
    is_numbers = values.ndim == 2 and values.size and values.dtype.kind in "fiub"
    if not is_numbers or not (np.isin(values, (-1, 0, 1)) | np.isnan(values)).all():
        raise ElementsError(
            f"{name} must be an array (images, concepts) of 0 and 1, with -1 or NaN where unknown. "
            "Columns of words go in `table`."
        )
    absent = 0 if (values == 0).any() else -1
    return np.select([values == 1, values == absent], [np.int8(1), np.int8(0)], np.int8(-1))


def free_concepts(labels: Any, names: Sequence[str] | None, blank: str | None) -> Concepts:
    """From an array (n, K) or a data frame of labels."""
    values = label_matrix("`concepts`", labels)
    if values.shape[1] > MAX_CONCEPTS:
        raise ElementsError(f"`concepts` has more columns than the limit of {MAX_CONCEPTS:,}.")
    if names is None:
        names = getattr(labels, "columns", [f"concept_{column}" for column in range(values.shape[1])])
    headings = [str(name).strip() for name in names]
    if len(headings) != values.shape[1]:
        raise ElementsError(f"`concept_names` has {len(headings)} names for {values.shape[1]} columns of `concepts`.")
    check_names("`concept_names`", headings)
    is_blank = np.isnan(as_array(labels).astype(np.float16))
    in_doubt = is_blank.any(axis=0) & (values == 1).any(axis=0) & ~(values == 0).any(axis=0)
    if blank is None and in_doubt.any():
        raise blank_question(f"`concepts`: {headings[in_doubt.argmax()]}", "only positives and NaN")
    if blank == "absent":
        values[is_blank] = 0
    return Concepts(headings, values, {name: spoken(name) for name in headings})


def checked_label_sets(label_sets: Mapping[str, Any], rows: Annotations) -> dict[str, np.ndarray]:
    """Users' own surrogate labels, each as (n, K) of int8."""
    checked = {}
    for name, labels in label_sets.items():
        if not is_free_name(name) or name in rows.domain_names:
            raise ElementsError(
                f"{name!r} cannot name a label set. Use small letters, digits and _, and not the name of a domain."
            )
        checked[name] = label_matrix(f"The label set {name}", labels)
        if checked[name].shape != rows.concepts.values.shape:
            raise ElementsError(
                f"The label set {name} has the shape {checked[name].shape}, not {rows.concepts.values.shape}. Give a "
                f"row for each image, and a column for each of: {', '.join(rows.concepts.names[:50])}."
            )
    return checked
