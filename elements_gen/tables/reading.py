"""Reading a table from a file, in the format that its suffix names."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from ..common.errors import ElementsError
from .arrays import raw_table_of_arrays, read_numpy_file
from .json_files import JSON_SUFFIXES, read_json_file
from .limits import check_bytes, unpacked_size
from .raw_table import RawTable
from .text_files import read_text_file
from .typed_columns import read_parquet
from .workbooks import read_workbook


def check_table_file(path: Path) -> None:
    """Refuse `path` if it is no file, or is past the limit on a table's bytes."""
    if not path.is_file():
        raise ElementsError(f"{path} does not exist.")
    try:
        check_bytes(path, unpacked_size(path))
    except OSError as error:
        raise ElementsError(f"{path} cannot be read: {error.strerror}.") from None


def read_raw_table(path: Path, text_columns: Sequence[str] = (), *, needs_header: bool = True) -> RawTable:
    """Read Parquet, a workbook, NumPy's arrays or JSON. Any other file is UTF-8 text. `.gz` may compress text.

    `text_columns` are kept as they were written, as are columns of words and those that may be ids. Unless it
    `needs_header`, an array may come without names for its columns.
    """
    check_table_file(path)
    try:
        return _read(path, text_columns, needs_header)
    except UnicodeDecodeError:
        raise ElementsError(f"{path} is not UTF-8 text. Save it as CSV (UTF-8), or as Parquet.") from None
    except (pa.ArrowException, OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        cause = str(error).partition("\n")[0]
        raise ElementsError(f"{path} is damaged, or is not a table: {cause}") from None


def _read(path: Path, text_columns: Sequence[str], needs_header: bool) -> RawTable:
    suffix = path.suffix.lower()
    if suffix in (".parquet", ".pq"):
        return read_parquet(path, text_columns)
    if suffix in (".xlsx", ".xlsm"):
        return read_workbook(path, text_columns)
    if suffix in (".npz", ".npy"):
        return raw_table_of_arrays(str(path), read_numpy_file(path), text_columns, needs_header=needs_header)
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise ElementsError(f"{path} is a kind of workbook that cannot be read. Save it as .xlsx, or as CSV (UTF-8).")
    if path.name.lower().removesuffix(".gz").endswith(JSON_SUFFIXES):
        return read_json_file(path, text_columns)
    if suffix in (".zip", ".bz2", ".xz", ".zst"):
        raise ElementsError(f"{path} is packed in a way that cannot be read. Unpack it, or compress it as .gz.")
    return read_text_file(path, text_columns)
