"""From rows of text to a raw table, a block at a time, so that the text is never in memory whole."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .cells import Holds, parse_cells, parse_plain
from .header import MAX_TITLE_ROWS, TextRow, find_header, uneven_row
from .limits import check_shape
from .names import needs_text
from .raw_table import Cell, Column, RawTable

_BLOCK_CELLS = 1 << 15
_HEAD_ROWS = 2 * (MAX_TITLE_ROWS + 1)
PADDING = " \t\n\x1a"

Blocks = Iterator[pa.Array]
"""Each holds the cells of some whole rows, one row after another."""


def raw_table_of_rows(
    source: str,
    rows: Iterator[TextRow],
    most_rows: int,
    text_columns: Sequence[str],
    read_rest: Callable[[int], Blocks] | None = None,
) -> RawTable:
    """Read a table of at most `most_rows` rows. Empty rows, and titles above the header, are passed over.

    `read_rest` is a quicker way to the rows that remain once the header is found. It gets their width.
    """
    head = []
    for row in itertools.islice(filter(_is_filled, rows), _HEAD_ROWS):
        check_shape(source, most_rows, len(row))
        head.append(row)
    header = find_header(source, head)
    width = len(header.headings)
    first_blocks = blocks_of_rows(source, head[header.row + 1 :], width)
    later_blocks = read_rest(width) if read_rest else blocks_of_rows(source, rows, width)
    builder = _Builder(header.headings, most_rows, text_columns)
    for cells in itertools.chain(first_blocks, later_blocks):
        builder.add(cells)
    return builder.raw_table(source)


def _is_filled(row: TextRow) -> bool:
    return bool("".join(row).strip(PADDING))


def blocks_of_rows(source: str, rows: Iterable[TextRow], width: int) -> Blocks:
    cells: list[str] = []
    for row in filter(_is_filled, rows):
        if len(row) != width:
            if len(row) < width or "".join(row[width:]).strip(PADDING):
                raise uneven_row(source, row, width)
            row = row[:width]
        cells += row
        if len(cells) >= _BLOCK_CELLS:
            yield pa.array(cells, pa.string())
            cells = []
    if cells:
        yield pa.array(cells, pa.string())


class _Builder:
    def __init__(self, headings: list[str], most_rows: int, text_columns: Sequence[str]) -> None:
        self.headings = headings
        self.row_count = 0
        # A label takes two bytes as text, so it may not take eight here. The first cell that needs them widens all.
        self.numbers: np.ndarray = np.empty((most_rows, len(headings)), np.float16)
        self.holds = np.zeros(len(headings), np.uint8)
        self.is_plain = np.ones(len(headings), bool)
        """Whether each column has held a plain number in every row so far."""
        self.is_marked: dict[int, np.ndarray] = {}
        self.first_unread: dict[int, Cell] = {}
        self.text: dict[int, list[pa.Array]] = {
            position: [] for position, heading in enumerate(headings) if needs_text(heading, text_columns)
        }

    def add(self, cells: pa.Array) -> None:
        places = np.arange(len(cells)).reshape(-1, len(self.headings))
        numbers, holds = self._parse(cells, places)
        self.is_plain &= (holds & Holds.PLAIN).all(axis=0)
        self._keep_text(cells, places, holds)
        self._keep_marks(cells, places, holds)
        self.holds |= np.bitwise_or.reduce(holds, axis=0)
        self._keep_numbers(numbers)

    def _parse(self, cells: pa.Array, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        numbers = np.empty(places.shape)
        holds = np.empty(places.shape, np.uint8)
        for columns, try_plain in ((self.is_plain, True), (~self.is_plain, False)):
            if columns.any():
                chosen = cells.take(places[:, columns].ravel())
                parsed = (try_plain and parse_plain(chosen)) or parse_cells(chosen)
                numbers[:, columns] = parsed.numbers.reshape(len(places), -1)
                holds[:, columns] = parsed.holds.reshape(len(places), -1)
        return numbers, holds

    def _keep_text(self, cells: pa.Array, places: np.ndarray, holds: np.ndarray) -> None:
        is_unread = (holds & Holds.UNREAD) > 0
        for position in np.flatnonzero(is_unread.any(axis=0)).tolist():
            if position not in self.first_unread:
                row = int(is_unread[:, position].argmax())
                self.first_unread[position] = Cell(self.row_count + row, cells[places[row, position]].as_py())
        may_be_words = (holds & (Holds.UNREAD | Holds.INITIAL)).any(axis=0) & (self.holds == 0)
        for position in set(np.flatnonzero(may_be_words).tolist()) - self.text.keys():
            is_marked = self.is_marked.get(position, np.zeros(self.row_count, bool))[: self.row_count]
            self.text[position] = [pa.array(np.where(is_marked, "NA", ""), pa.string())]
        for position, chunks in self.text.items():
            chunks.append(cells.take(places[:, position]))

    def _keep_marks(self, cells: pa.Array, places: np.ndarray, holds: np.ndarray) -> None:
        is_marked = holds == 0
        if not is_marked.any():
            return
        gaps = pc.utf8_trim_whitespace(cells.take(places[is_marked]))
        is_marked[holds == 0] = pc.not_equal(gaps, "").to_numpy(zero_copy_only=False)
        for position in np.flatnonzero(is_marked.any(axis=0)).tolist():
            if position not in self.is_marked:
                self.is_marked[position] = np.zeros(len(self.numbers), bool)
            self.is_marked[position][self.row_count : self.row_count + len(holds)] = is_marked[:, position]

    def _keep_numbers(self, numbers: np.ndarray) -> None:
        rows = slice(self.row_count, self.row_count + len(numbers))
        with np.errstate(over="ignore"):
            self.numbers[rows] = numbers
        if self.numbers.dtype == np.float16 and not self._is_exact(self.numbers[rows], numbers):
            wider = np.empty(self.numbers.shape)
            wider[: self.row_count] = self.numbers[: self.row_count]
            wider[rows] = numbers
            self.numbers = wider
        self.row_count += len(numbers)

    def _is_exact(self, narrow: np.ndarray, numbers: np.ndarray) -> bool:
        is_exact = (narrow.astype(np.float64) == numbers) | np.isnan(numbers)
        is_exact[:, list(self.text)] = True  # these can be read again
        return bool(is_exact.all())

    def raw_table(self, source: str) -> RawTable:
        columns = []
        for position, heading in enumerate(self.headings):
            text = pa.chunked_array(self.text[position], pa.string()) if position in self.text else None
            holds = Holds(int(self.holds[position]))
            is_marked = self.is_marked[position][: self.row_count] if position in self.is_marked else None
            column = Column(heading, position, holds, text, self.first_unread.get(position), is_marked)
            columns.append(column.with_letters_as_words())
        return RawTable(source, columns, self.numbers[: self.row_count])
