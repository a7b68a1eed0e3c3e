"""From a user's file or data frame to a `Table`: which columns are ids, concepts and the model's own classes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from elements_gen import ElementsError
from elements_gen.tables.arrays import raw_table_of_arrays
from elements_gen.tables.keys import find_keys
from elements_gen.tables.names import PREDICTED, plain_name
from elements_gen.tables.raw_table import Column, RawTable
from elements_gen.tables.reading import check_table_file, read_raw_table
from elements_gen.tables.typed_columns import raw_table_of_frame

from .array_files import TENSOR_SUFFIXES, read_arrays
from .tables import Table


def read_table(path: Path, *, needs_ids: bool = True, id_column: str | None = None) -> Table:
    """Read a file of scores or labels. Unless it `needs_ids`, its rows may go by position."""
    raw = raw_table_of_file(path, [] if id_column is None else [id_column], needs_header=needs_ids)
    return table_of(raw, needs_ids=needs_ids, id_column=id_column)


def frame_table(frame: Any, *, id_column: str | None = None) -> Table:
    """Read a pandas data frame of scores, whose ids are a column or its index."""
    text_columns = [PREDICTED] if id_column is None else [PREDICTED, id_column]
    return table_of(raw_table_of_frame(frame, "The data frame", text_columns), needs_ids=True, id_column=id_column)


def raw_table_of_file(path: Path, id_columns: Sequence[str], *, needs_header: bool) -> RawTable:
    """The file's cells. Tensors need torch, so they alone are read here and not in `elements_gen`."""
    text_columns = [PREDICTED, *id_columns]
    if path.suffix.lower() not in TENSOR_SUFFIXES:
        return read_raw_table(path, text_columns, needs_header=needs_header)
    check_table_file(path)
    return raw_table_of_arrays(str(path), read_arrays(path), text_columns, needs_header=needs_header)


def table_of(raw: RawTable, *, needs_ids: bool, id_column: str | None) -> Table:
    """Give each column of `raw` its part. The table takes over the raw table's memory."""
    keys = find_keys(raw, id_column)
    if keys.ids is None and needs_ids:
        headings = ", ".join(plain_name(column.name) for column in raw.columns[:6])[:200]
        raise ElementsError(
            f"{raw.source} has no `id` column; its header is {headings}. Add the ids, or name them with --id-column."
        )
    predicted = raw.find(PREDICTED)
    others = [column for column in raw.columns if column not in (keys.id_column, predicted)]
    remarks = [column for column in others if column.is_words]
    concepts = [column for column in others if not column.is_words and column not in keys.columns]
    concepts = _with_headings(raw.source, concepts)
    if not concepts:
        raise ElementsError(
            f"{raw.source} holds no numbers. It needs a column for each concept, and a row for each image."
        )
    id_source = keys.id_column or keys.index_column
    return Table(
        raw.source,
        keys.ids,
        [column.heading for column in concepts],
        raw.take_numbers(concepts, keys.ids),
        predicted=predicted.cells() if predicted else None,
        row_numbers=keys.index,
        remarks=tuple(column.name for column in remarks),
        key_columns=tuple(column.name for column in keys.columns),
        id_heading=id_source.key_name if id_source else "",
    )


def _with_headings(source: str, columns: list[Column]) -> list[Column]:
    """Without the empty columns that trailing separators leave."""
    for column in columns:
        if column.holds and not column.heading.strip():
            raise ElementsError(f"{source}: {column.name} has no heading. Name it, or remove it.")
    return [column for column in columns if column.heading.strip()]
