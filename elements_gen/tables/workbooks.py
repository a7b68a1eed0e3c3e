"""Excel workbooks."""

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ..common.errors import ElementsError
from .raw_table import RawTable
from .rows import raw_table_of_rows

MAX_SHEET_CELLS = 20_000_000
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]+)(\d+)["'][^>]*(?<!/)>""")


def read_workbook(path: Path, text_columns: Sequence[str]) -> RawTable:
    _check_extent(path)
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            sheets = [
                workbook.get_sheet_by_name(metadata.name, load_merged_cells=False)
                for metadata in workbook.sheets_metadata
                if metadata.typ == SheetTypeEnum.WorkSheet and metadata.visible == SheetVisibleEnum.Visible
            ]
    except CalamineError as error:
        raise ElementsError(f"{path} is damaged, or is not a workbook: {error}") from None
    filled = [sheet for sheet in sheets if sheet.start is not None]
    filled = [sheet for sheet in filled if not _is_prose(sheet)] or filled
    if len(filled) != 1:
        names = ", ".join(sheet.name for sheet in filled) or "none"
        raise ElementsError(f"{path} must have one sheet with a table in it, and has: {names}. Save the table alone.")
    [sheet] = filled
    rows = ([_as_text(cell) for cell in row[-sheet.width :]] for row in sheet.iter_rows() if row)
    return raw_table_of_rows(str(path), rows, sheet.height, text_columns)


def _is_prose(sheet: CalamineSheet) -> bool:
    """One column of lines that all differ, as on a sheet of notes."""
    if sheet.width > 1:
        return False
    lines = [line for [line] in sheet.to_python() if line != ""]
    return all(isinstance(line, str) for line in lines) and len(set(lines)) == len(lines)


def _as_text(cell: object) -> str:
    """A workbook holds every number as a float."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _check_extent(path: Path) -> None:
    """The reader makes room for a sheet's whole rectangle, so one stray cell far away would exhaust the memory."""
    cell_count = 0
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if "worksheets/" not in name:
                continue
            last_row = last_column = 0
            with archive.open(name) as file:
                tail = b""
                while block := file.read(1 << 20):
                    if places := _FILLED_CELL.findall(tail + block):
                        letters, digits = zip(*places, strict=True)
                        last_row = max(last_row, *map(int, set(digits)))
                        last_column = max(last_column, *map(_column_number, set(letters)))
                    tail = block[-256:]
                    if cell_count + last_row * last_column > MAX_SHEET_CELLS:
                        raise ElementsError(
                            f"{path} reaches row {last_row:,} and column {last_column:,}, past the limit of "
                            f"{MAX_SHEET_CELLS:,} cells for a workbook. Delete stray cells, or save it as CSV."
                        )
            cell_count += last_row * last_column


def _column_number(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number
