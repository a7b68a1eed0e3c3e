"""CSV and its kin: text with a row to a line, perhaps compressed."""

import csv
import functools
import gzip
import io
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ..common.errors import ElementsError
from .header import TextRow
from .limits import check_bytes
from .raw_table import RawTable
from .rows import PADDING, Blocks, blocks_of_rows, raw_table_of_rows

MAX_LINE = 1 << 21
_SEPARATORS = ",;\t| "
_BLOCK_CHARACTERS = 1 << 18
_SAMPLE_LINES = 60
_SAMPLE_CHARACTERS = 1 << 15


def read_text_file(path: Path, text_columns: Sequence[str]) -> RawTable:
    line_count = _count_lines(path)
    separator = _separator(path)
    with open_text(path) as file:
        rows = _rows(path, _uncommented(file), separator)
        read_rest = functools.partial(_remaining_blocks, path, file, separator)
        return raw_table_of_rows(str(path), rows, line_count, text_columns, read_rest)


def _rows(path: Path, lines: Iterable[str], separator: str) -> Iterator[TextRow]:
    if separator == " ":
        lines = map(str.strip, lines)
    row: TextRow = []
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            yield row
    except csv.Error as error:
        where = f" after the row that starts {row[0][:60]!r}" if row else ""
        raise ElementsError(
            f"{path} cannot be read{where}: {error}. Close each quotation mark, and double any within a cell."
        ) from None


def _remaining_blocks(path: Path, file: io.TextIOWrapper, separator: str, width: int) -> Blocks:
    """Arrow splits lines several times as fast as the CSV reader, for as long as they are even and have no quotes."""
    while lines := file.readlines(_BLOCK_CHARACTERS):
        text = pc.utf8_trim(pa.array(lines, pa.string()), " \n")
        cells = pc.ascii_split_whitespace(text) if separator == " " else pc.split_pattern(text, separator)
        is_even = pc.all(pc.equal(pc.list_value_length(cells), width)).as_py()
        is_filled = pc.all(pc.not_equal(pc.utf8_ltrim(text, PADDING + separator), "")).as_py()
        if '"' in "".join(lines):  # a quoted cell may run on past these lines
            yield from blocks_of_rows(str(path), _rows(path, itertools.chain(lines, file), separator), width)
        elif is_even and is_filled:
            yield cells.flatten()
        else:
            yield from blocks_of_rows(str(path), _rows(path, lines, separator), width)


def open_text(path: Path) -> io.TextIOWrapper:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return io.TextIOWrapper(opener(path, "rb"), encoding="utf-8-sig")


def _count_lines(path: Path) -> int:
    """This pass also meets the limits on bytes, which a compressed file's own size does not show."""
    count, size = 1, 0
    with open_text(path) as file:
        while block := file.read(MAX_LINE):
            size += len(block.encode())
            check_bytes(path, size)
            if "\0" in block:
                raise ElementsError(f"{path} is not UTF-8 text: it holds a NUL byte. Save it as CSV (UTF-8).")
            line_ends = block.count("\n")
            if not line_ends and len(block) == MAX_LINE:
                raise ElementsError(f"{path} has a line past the limit of {MAX_LINE:,} characters.")
            count += line_ends
    return count


def _uncommented(lines: Iterator[str]) -> Iterator[str]:
    """NumPy's `savetxt` writes the header as a comment."""
    for line in lines:
        yield line.removeprefix("# ")
        if not line.startswith("# "):
            break
    yield from lines


def _separator(path: Path) -> str:
    sample: list[str] = []
    with open_text(path) as file:
        filled = (line for line in _uncommented(file) if line.strip(_SEPARATORS + "\n"))
        for line in itertools.islice(filled, _SAMPLE_LINES):
            sample.append(line)
            if sum(map(len, sample)) > _SAMPLE_CHARACTERS:
                break
    # A separator must stand in the rows. A table of one column has none, whatever its heading holds.
    later_lines = "".join(sample[len(sample) // 2 :])
    candidates = [separator for separator in _SEPARATORS if separator in later_lines]
    if len(candidates) < 2:
        return candidates[0] if candidates else "\t"
    # Cells with several labels hold separators too, but only the table's own gives each row the header's width.
    even = [separator for separator in candidates if _is_even(sample, separator)]
    if len(even) == 1 and even != [" "]:
        return even[0]
    import clevercsv

    dialect = clevercsv.Detector().detect("".join(sample), delimiters=candidates)
    if dialect is None:
        raise ElementsError(f"{path}: it is unclear what separates its columns. Save it with commas between them.")
    return dialect.delimiter or "\t"


def _is_even(lines: list[str], separator: str) -> bool:
    try:
        widths = set(map(len, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
    except csv.Error:
        return False
    return len(widths) == 1 and widths != {1}
