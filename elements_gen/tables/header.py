"""Which of a table's first rows is its header."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..common.errors import ElementsError
from .cells import Holds, parse_cells
from .names import is_id_heading

MAX_TITLE_ROWS = 20

TextRow = list[str]
"""The cells of one row, as they were written."""


@dataclass(frozen=True)
class Header:
    row: int
    """How many rows stand above it."""
    headings: list[str]
    """One for each cell of the rows below."""


def find_header(source: str, rows: Sequence[TextRow]) -> Header:
    """The header among the first `rows`: of those as wide as the table, the one that names the most columns.

    Rows above it are titles. They are passed over only if they do not look like rows of the table.
    """
    if len(rows) < 2:
        raise ElementsError(f"{source} has no rows. It needs a header, and a row for each image.")
    body = _typical_rows(rows)
    width = len(body[0])
    top = rows[: MAX_TITLE_ROWS + 1]
    fitted = {number: cells for number, row in enumerate(top) if (cells := _fitted(row, body))}
    if not fitted:
        raise uneven_row(source, body[0], len(rows[0]))
    holds = dict(zip(fitted, _holds(list(fitted.values())), strict=True))
    body_holds = np.bitwise_or.reduce(_holds(body), axis=0)
    best = max(fitted, key=lambda number: _likeness(rows[number], fitted[number], holds[number], body_holds))

    if _names_an_id(fitted[best]) or _numbers_the_columns(fitted[best]) or not _is_data(holds[best], body_holds):
        for number in range(best):
            if number in fitted and _is_mostly_values(holds[number], body_holds):
                raise ElementsError(
                    f"{source}: the row that starts {rows[number][0][:60]!r} holds numbers, but stands above the "
                    "header. Make the header the first row."
                )
        return Header(best, fitted[best])
    if best and 1 < len(rows[best - 1]) != width:
        raise uneven_row(source, rows[best], len(rows[best - 1]))
    shown = ", ".join(rows[best][:4])[:100]
    raise ElementsError(f"{source} has no header: its first row is {shown}. Add a row of column names above it.")


def uneven_row(source: str, row: TextRow, width: int) -> ElementsError:
    return ElementsError(
        f"{source}: the row that starts {row[0][:60]!r} has {len(row)} cells, and the header {width}. "
        "Remove lines that are not rows. With decimal commas, separate by semicolons."
    )


def _typical_rows(rows: Sequence[TextRow]) -> list[TextRow]:
    """The later rows that have the usual number of cells."""
    later = rows[min(len(rows) // 2, MAX_TITLE_ROWS + 1) :]
    widths = Counter(map(len, later))
    usual = max(widths, key=lambda width: (widths[width], width))
    return [row for row in later if len(row) == usual]


def _fitted(row: TextRow, body: list[TextRow]) -> TextRow | None:
    """`row` with a cell for each of the body's columns, or None if it cannot be their header."""
    width = len(body[0])
    cells = [cell.strip() for cell in row]
    if len(cells) >= width:
        return None if any(cells[width:]) else cells[:width]
    if len(cells) < width - 1:
        return None
    if not any(body_row[-1].strip() for body_row in body):  # each row ends in a separator
        return [*cells, ""]
    return ["", *cells]  # R and CelebA give the rows' names no heading


def _holds(rows: list[TextRow]) -> np.ndarray:
    cells = pa.array([cell for row in rows for cell in row], pa.string())
    return parse_cells(cells).holds.reshape(len(rows), -1)


def _names_an_id(cells: TextRow) -> bool:
    return any(map(is_id_heading, cells))


def _numbers_the_columns(cells: TextRow) -> bool:
    """Whether these are the headings that pandas gives an array. `0,1` alone may as well be a row of labels."""
    named = cells if cells[0] else cells[1:]
    return len(cells) > 2 and named == [str(number) for number in range(len(named))]


def _likeness(row: TextRow, cells: TextRow, holds: np.ndarray, body_holds: np.ndarray) -> tuple[int, ...]:
    """How like a header `row` is, as signs in order of their weight. `cells` is the row once it is fitted."""
    if (holds & Holds.NUMERAL).any():
        return 0, 0, 0, 0
    has_ids = _names_an_id(cells) and any(cells[1:])
    named_after_the_first = int(np.count_nonzero(holds[1:]))
    words_above_values = int(np.count_nonzero(holds[(body_holds & Holds.VALUE) > 0] & Holds.WORD))
    is_whole = words_above_values > 0 and len(row) >= len(cells)
    return has_ids, named_after_the_first, words_above_values, is_whole


def _is_data(holds: np.ndarray, body_holds: np.ndarray) -> bool:
    """Whether a row stands above the body's values as more of the same, rather than as their names."""
    if not holds[0] and holds[1:].all():  # a saved index has no heading
        holds, body_holds = holds[1:], body_holds[1:]
    above_numerals = holds[(body_holds & Holds.NUMERAL) > 0]
    above_truths = holds[(body_holds & Holds.VALUE) == Holds.TRUTH]
    if not len(above_numerals) and not len(above_truths):
        return False
    names = np.count_nonzero(above_numerals & (Holds.WORD | Holds.TRUTH)) + np.count_nonzero(above_truths & Holds.WORD)
    values = np.count_nonzero(above_numerals & Holds.NUMERAL) + np.count_nonzero(above_truths & Holds.VALUE)
    return bool(not names or values > names)


def _is_mostly_values(holds: np.ndarray, body_holds: np.ndarray) -> bool:
    above_values = holds[(body_holds & Holds.VALUE) > 0]
    return bool(2 * np.count_nonzero(above_values & Holds.VALUE) > len(above_values))
