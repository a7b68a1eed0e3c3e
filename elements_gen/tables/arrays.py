"""Tables that were saved as arrays: a matrix beside its ids and its columns' names, or an array for each column."""

import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ..common.errors import ElementsError
from .limits import check_shape
from .names import loose_name
from .raw_table import RawTable
from .typed_columns import as_arrow, raw_table_of_columns

_HEADINGS = ("concepts", "conceptnames", "columns", "attributes", "names")


def read_numpy_file(path: Path) -> dict[str, np.ndarray]:
    """The arrays of a `.npz` or `.npy` file, with nothing unpickled. A bare array has no name, and stays on disk."""
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {name: loaded[name] for name in loaded.dtype.names} if loaded.dtype.names else {"": loaded}
        with loaded:
            return {name: np.asarray(loaded[name]) for name in loaded.files}
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error):
        raise ElementsError(
            f"{path} is damaged, or holds objects. Save plain arrays of numbers, and names as np.array(names, str)."
        ) from None


def raw_table_of_arrays(
    source: str, arrays: Mapping[str, np.ndarray], text_columns: Sequence[str] = (), *, needs_header: bool = True
) -> RawTable:
    """Flat arrays are columns. One array may be a matrix (rows, K), with its K names in `concepts` or `columns`.

    Single values and `activations` are passed over. Unless it `needs_header`, a matrix may come without names.
    """
    columns = {name: array for name, array in arrays.items() if array.ndim and name != "activations"}
    if list(columns) in ([""], ["arr_0"]):
        [bare] = columns.values()
        columns = {"": bare[:, None] if bare.ndim == 1 else bare}
    matrices = [name for name, array in columns.items() if array.ndim > 1]
    if len(matrices) > 1 or any(array.ndim > 2 for array in columns.values()):
        shapes = ", ".join(f"{name} {columns[name].shape}".strip() for name in matrices)
        raise ElementsError(f"{source} holds {shapes}. A table is one matrix (rows, concepts). Keep one.")
    named = []
    if matrices:
        matrix = columns.pop(matrices[0])
        check_shape(source, *matrix.shape)
        headings = _pop_headings(source, columns, matrix.shape[1], needs_header)
        named = list(zip(headings, matrix.T, strict=True))
    named += columns.items()
    for name, column in named:
        if len(column) != len(named[0][1]):
            raise ElementsError(
                f"{source}: {name} has {len(column):,} rows, and {named[0][0]} {len(named[0][1]):,}. "
                "Give each array a value for each image."
            )
    check_shape(source, len(named[0][1]) if named else 0, len(named))
    return raw_table_of_columns(source, [(name, as_arrow(column)) for name, column in named], text_columns)


def _pop_headings(source: str, columns: dict[str, np.ndarray], count: int, needs_header: bool) -> list[str]:
    for name, array in columns.items():
        if loose_name(name) in _HEADINGS and array.dtype.kind in "US" and len(array) == count:
            return columns.pop(name).astype(str).tolist()
    if needs_header:
        raise ElementsError(
            f"{source} has no header: nothing names its {count} columns. Save their names beside them, as `concepts`."
        )
    return [f"concept_{number}" for number in range(count)]
