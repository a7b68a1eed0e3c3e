"""Tables whose columns have types: Parquet files and data frames."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..common.errors import ElementsError
from .cells import Holds, parse_cells
from .limits import check_bytes, check_lists, check_shape
from .names import needs_text, plain_name
from .raw_table import Cell, Column, RawTable

NamedColumn = tuple[str, pa.Array]
_COLLECTIONS = (list, tuple, set, frozenset, dict, np.ndarray)


def read_parquet(path: Path, text_columns: Sequence[str]) -> RawTable:
    with path.open("rb") as opened, pq.ParquetFile(opened) as file:
        metadata = file.metadata
        check_shape(path, metadata.num_rows, metadata.num_columns)
        groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
        check_bytes(path, sum(group.total_byte_size for group in groups))
        for leaf in range(metadata.num_columns):
            if (column := file.schema.column(leaf)).max_repetition_level:
                check_lists(path, column.path, 8 * sum(group.column(leaf).num_values for group in groups))
        table = file.read()
    columns = [column.combine_chunks() for column in table.columns]
    named = list(zip(table.column_names, columns, strict=True))
    return raw_table_of_columns(str(path), named + _range_indexes(table), text_columns)


def _range_indexes(table: pa.Table) -> list[NamedColumn]:
    """pandas saves an index of evenly spaced numbers, such as that of a reversed frame, in the metadata alone."""
    named = []
    for index in (table.schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index.get("kind") == "range":
            numbers = range(index["start"], index["stop"], index["step"])
            says_nothing = numbers == range(len(table)) and not index["name"]
            if len(numbers) == len(table) and not says_nothing and index["name"] not in table.column_names:
                heading = index["name"] if needs_text(index["name"] or "", ()) else ""
                named.append((heading or "", pa.array(numbers, pa.int64())))
    return named


def raw_table_of_frame(frame: Any, source: str, text_columns: Sequence[str] = ()) -> RawTable:
    """Read a pandas data frame. Its index becomes the last column, with a heading only if that is one of ids."""
    check_shape(source, *frame.shape)
    named = [(str(heading), as_arrow(column)) for heading, column in frame.items()]
    headings = {plain_name(heading) for heading, _ in named}
    for level, name in enumerate(frame.index.names):
        heading = "" if name is None else str(name)
        if plain_name(heading) in headings or not needs_text(heading, text_columns):
            heading = ""
        named.append((heading, as_arrow(frame.index.get_level_values(level))))
    try:
        return raw_table_of_columns(source, named, text_columns)
    except pa.ArrowException as error:
        raise ElementsError(f"{source} has a column of neither numbers nor text: {error}") from None


def as_arrow(values: Any) -> pa.Array:
    """A column of a data frame or a flat array. Cells of mixed types are read as their text."""
    try:
        column = pa.array(values, from_pandas=True) if not _has_collections(values) else None
    except (pa.ArrowException, OverflowError, TypeError):
        column = None
    if column is None:
        return pa.array([_as_text(cell) for cell in values], pa.string())
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _has_collections(values: Any) -> bool:
    """Arrow would take a word among lists for a list of its letters."""
    is_objects = isinstance(values, list | tuple) or getattr(values, "dtype", None) == np.dtype(object)
    return is_objects and any(issubclass(kind, _COLLECTIONS) for kind in set(map(type, values)))


def _as_text(cell: Any) -> str:
    """Lists and records become JSON, and so read as they do in a CSV file."""
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    if isinstance(cell, _COLLECTIONS):
        return json.dumps(cell, ensure_ascii=False, default=_for_json)
    text = "" if cell is None else str(cell)
    return "" if text in ("nan", "<NA>") and not isinstance(cell, str) else text


def _for_json(value: Any) -> object:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value.tolist() if hasattr(value, "tolist") else None


def raw_table_of_columns(source: str, named: Sequence[NamedColumn], text_columns: Sequence[str]) -> RawTable:
    """From columns of equal length, each with its heading."""
    row_count = len(named[0][1]) if named else 0
    numbers = np.empty((row_count, len(named)))
    columns = []
    for position, (heading, values) in enumerate(named):
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if pa.types.is_nested(values.type):
            check_lists(source, heading, values.nbytes)
            values = _written(values).chunk(0)
        keeps_text = needs_text(heading, text_columns)
        if _is_numeric(values.type):
            numbers[:, position] = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            is_empty = np.isnan(numbers[:, position]).all()
            # Such numbers have no decimal mark, so none that could clash with another column's.
            holds = Holds(0) if is_empty else Holds.PLAIN
            columns.append(Column(heading, position, holds, _written(values) if keeps_text else None))
            continue
        cells = values.cast(pa.string()).fill_null("")
        parsed = parse_cells(cells)
        numbers[:, position] = parsed.numbers
        unread = np.flatnonzero(parsed.holds & Holds.UNREAD)
        first_unread = Cell(int(unread[0]), cells[unread[0]].as_py()) if len(unread) else None
        holds = Holds(int(np.bitwise_or.reduce(parsed.holds)))
        columns.append(
            Column(heading, position, holds, pa.chunked_array([cells]), first_unread).with_letters_as_words()
        )
    return RawTable(source, columns, numbers)


def _is_numeric(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    return any(test(kind) for test in tests)


def _written(values: pa.Array) -> pa.ChunkedArray:
    """As a CSV file would have them, so that a float keeps its point."""
    return pa.chunked_array([[_as_text(cell) for cell in values.to_pylist()]], pa.string())
