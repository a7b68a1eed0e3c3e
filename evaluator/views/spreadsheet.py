"""CSV files that are safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from elements_gen.common.files import write_text


def _as_text(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets the leading quote that marks it as text."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def csv_text(rows: Sequence[Mapping[str, Any]], line_end: str = "\n") -> str:
    text = io.StringIO()
    columns = list(dict.fromkeys(key for row in rows for key in row))
    # Quoted, so that a spreadsheet which splits at semicolons cannot cut a formula loose from within a name.
    writer = csv.DictWriter(text, columns, quoting=csv.QUOTE_NONNUMERIC, lineterminator=line_end)
    writer.writerow({column: _as_text(column) for column in columns})
    writer.writerows({key: _as_text(cell) for key, cell in row.items()} for row in rows)
    return text.getvalue()


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    write_text(path, csv_text(rows, "\r\n"))
