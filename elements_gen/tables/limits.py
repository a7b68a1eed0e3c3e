"""How large a table may be. Each reader checks these before it parses a cell."""

import zipfile
from pathlib import Path

from ..common.errors import ElementsError

MAX_BYTES = 1 << 30
MAX_COLUMNS = 40_000
MAX_CELLS = 100_000_000
MAX_LIST_BYTES = 1 << 27


def check_bytes(source: str | Path, size: int) -> None:
    """Refuse a table that takes `size` bytes, as a file or once unpacked, if that is past the limit."""
    if size > MAX_BYTES:
        raise ElementsError(f"{source} is, or unpacks to, more than the limit of {MAX_BYTES >> 30} GB for a table.")


def check_shape(source: str | Path, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise ElementsError(f"{source} is past the limit of {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells.")


def check_lists(source: str | Path, heading: str, size: int) -> None:
    """Refuse a column of lists or records that takes `size` bytes, if that is more than labels ever do."""
    if size > MAX_LIST_BYTES:
        raise ElementsError(
            f"{source}: {heading} holds lists or records past the limit of {MAX_LIST_BYTES >> 20} MB. Remove it."
        )


def unpacked_size(path: Path) -> int:
    """The bytes that a zip archive such as `.npz`, `.pt` or `.xlsx` unpacks to, or the size of any other file."""
    try:
        with zipfile.ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    except zipfile.BadZipFile:
        return path.stat().st_size
