"""Reading tables as people save them: CSV in any dialect, Parquet, or a data frame."""

import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from elements_gen import ElementsError

from .schema import MAX_COLUMNS, plain_name
from .tables import Table

MAX_BYTES = 1 << 30
MAX_CELLS = 100_000_000

# What pandas, R and spreadsheets call a column of row numbers.
_ROW_NUMBERS = re.compile(r"|index|level_0|__index_level_\d+__|unnamed: ?\d+(\.\d+)?|x|\.\.\.1|row\.names|rownames")
_ID_CELL = re.compile(
    r"(^|[,;\t| ])\s*\"?\s*(id|file|filename|file_name|image|path)\s*\"?\s*($|[,;\t| ])", re.IGNORECASE
)
_ID_NAMES = ("id", "file", "filename", "file_name", "image", "path")
_WORDS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0} | dict.fromkeys(
    ("", "na", "n/a", "#n/a", "?", "null"), np.nan
)


def read_table(path: Path, *, needs_ids: bool = True) -> Table:
    if not path.is_file():
        raise ElementsError(f"{path} does not exist.")
    if path.stat().st_size > MAX_BYTES:
        raise ElementsError(f"{path} is larger than the limit of {MAX_BYTES >> 30} GB for a table.")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise ElementsError(f"{path} is a workbook. Save the sheet as CSV (UTF-8).")
    try:
        named = _parquet_columns(path) if path.suffix.lower() in (".parquet", ".pq") else _csv_columns(path)
    except UnicodeDecodeError:
        raise ElementsError(f"{path} is not UTF-8 text. Save it as CSV (UTF-8), or as Parquet.") from None
    except (csv.Error, pa.ArrowException, OSError) as error:
        raise ElementsError(f"{path} is damaged, or is not a table: {str(error).splitlines()[0]}") from None
    return _table(str(path), named, needs_ids)


def frame_table(frame: Any) -> Table:
    """From a pandas data frame, whose ids may be its index."""
    named = [(str(name), column.to_numpy()) for name, column in frame.items()]
    return _table("The data frame", [*named, ("", frame.index.to_numpy())], needs_ids=True)


def _check_size(path: Path, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise ElementsError(f"{path} is past the limit of {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells.")


def _parquet_columns(path: Path) -> list[tuple[str, Any]]:
    with pq.ParquetFile(path) as file:
        meta = file.metadata
        _check_size(path, meta.num_rows, meta.num_columns)
        if sum(meta.row_group(group).total_byte_size for group in range(meta.num_row_groups)) > 2 * MAX_BYTES:
            raise ElementsError(f"{path} unpacks to more than the limit of {2 * MAX_BYTES >> 30} GB.")
        if nested := [field.name for field in file.schema_arrow if pa.types.is_nested(field.type)]:
            raise ElementsError(f"{path}: {nested[0]} holds lists or records. Give each concept a column of its own.")
        table = file.read()
    return [(name, one.to_numpy()) for name, one in zip(table.column_names, table.columns, strict=True)]


def _csv_columns(path: Path) -> list[tuple[str, Any]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines: Iterator[str] = (line for line in file if line.strip(' \t\r\n,;|"\x1a'))
        head = list(itertools.islice(lines, 50))
        dialect, start = _dialect_and_header(head)
        rows = csv.reader(itertools.chain(head[start:], lines), delimiter=dialect, skipinitialspace=True)
        header, body = next(rows, []), []
        for row in rows:
            body.append(row)
            _check_size(path, len(body), len(row))
    if not body:
        raise ElementsError(f"{path} has no rows. It needs a header, and a row for each image.")
    if all(len(row) == len(header) + 1 for row in body):  # R's write.table leaves the row names without a heading
        header = [*header, ""] if not any(row[-1].strip() for row in body) else ["", *header]
    while len(header) > len(body[0]) and not header[-1].strip():
        header.pop()
    for row in body:
        if len(row) != len(header):
            raise ElementsError(
                f"{path}: the row that starts {row[0][:60]!r} has {len(row)} cells, and the header {len(header)}. "
                "Remove lines that are not rows. With decimal commas, separate by semicolons."
            )
    return list(zip(header, zip(*body, strict=True), strict=True))


def _dialect_and_header(head: list[str]) -> tuple[str, int]:
    """The separator, and the line of the header: titles above it have fewer cells than the rows below."""
    named = [number for number, line in enumerate(head[:-1]) if _ID_CELL.search(line)]
    for start in (*reversed(named[:5]), *range(min(10, len(head)))):
        sniffer = csv.Sniffer()
        sniffer.preferred = ["\t", ";", "|", ",", " "]  # a comma may be a decimal mark, so it comes late
        try:
            separator = sniffer.sniff(head[start][:10_000], delimiters="".join(sniffer.preferred)).delimiter
        except csv.Error:
            continue
        header, *rows = csv.reader(head[start:], delimiter=separator, skipinitialspace=True)
        titles = [cell for cell in header if cell.strip()]
        is_header = start not in named or any(plain_name(cell) in _ID_NAMES for cell in header)
        as_wide = rows and abs(len(rows[0]) - len(header)) <= (start in named or start == 0)
        numeric = start > 0 and all(re.fullmatch(r"[-+\d.,eE ]+", cell) for cell in titles[1:])
        if is_header and as_wide and len(titles) > 1 and not numeric:
            return separator, start
    return ",", 0


def _table(source: str, named: list[tuple[str, Any]], needs_ids: bool) -> Table:
    names = [plain_name(name) for name, _ in named]
    key = next((names.index(name) for name in _ID_NAMES if name in names), None)
    if names.count("id") > 1:
        raise ElementsError(f"{source} has the column id twice. Keep one.")
    if key is None:  # ids that were the index of a data frame
        unnamed = [n for n, name in enumerate(names) if _ROW_NUMBERS.fullmatch(name) and len(named[n][1])]
        key = next((n for n in unnamed if re.search(r"[/A-Za-z]", str(named[n][1][0]))), None)
    if key is None and needs_ids:
        raise ElementsError(f"{source} has no `id` column; its header is {', '.join(names[:6])[:200]}. Add the ids.")
    ids = None if key is None else [str(cell).strip() for cell in named[key][1]]
    own = next((n for n, name in enumerate(names) if re.fullmatch(r"predicted[ _.-]class", name)), None)
    predicted = None if own is None else [str(cell).strip() for cell in named[own][1]]
    kept = [one for n, one in enumerate(named) if n not in (key, own) and not _ROW_NUMBERS.fullmatch(names[n])]
    remarks = [name.strip() for name, cells in kept if _all_words(cells)]
    kept = [(name, cells) for name, cells in kept if name.strip() not in remarks]
    if not kept or not len(kept[0][1]):
        raise ElementsError(f"{source} holds no numbers. It needs a column for each concept, and a row for each image.")
    indices = [
        list(map(str, cells)) for (_, cells), name in zip(named, names, strict=True) if _ROW_NUMBERS.fullmatch(name)
    ]
    index = next((cells for cells in indices if cells[0].strip()), None)
    marks = {mark for _, cells in kept if isinstance(cells, tuple) for mark in ",." if mark in "".join(cells)}
    if len(marks) == 2:
        raise ElementsError(f"{source} has both commas and points in its numbers. Save it with no thousands separator.")
    values = np.stack([_numbers(source, name.strip(), cells, ids) for name, cells in kept], axis=1)
    return Table(source, ids, [name.strip() for name, _ in kept], values, predicted, index, tuple(remarks))


def _all_words(cells: Sequence[Any]) -> bool:
    written = (plain_name(cell) for cell in cells if cell is not None and str(cell).strip())
    words = (text not in _WORDS and not re.match(r"[-+−(]?(\d|[.,]\d|nan$|inf)", text) for text in written)
    return next(words, False) and all(words)


def _numbers(source: str, name: str, cells: Sequence[Any], ids: list[str] | None) -> np.ndarray:
    try:
        return np.array(cells, dtype=np.float64)
    except (ValueError, TypeError):
        values = np.empty(len(cells))
    for row, cell in enumerate(cells):
        text = "" if cell is None else plain_name(cell).replace(",", ".").replace("−", "-")
        try:
            values[row] = (
                _WORDS[text] if text in _WORDS else float(text[:-1].strip() + "e-2" if text[-1] == "%" else text)
            )
        except ValueError:
            raise ElementsError(
                f"{source}: {name} of {ids[row] if ids else f'row {row + 1}'} is {str(cell)[:40]!r}, which is not a "
                "number. Mend the cell, or remove the column."
            ) from None
    return values
