"""The lists without a header that public datasets come with."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ...common.errors import ElementsError
from ...tables.reading import check_table_file
from ..annotations import listed


def first_of(folder: Path, places: Iterable[str]) -> Path | None:
    return next((folder / place for place in places if (folder / place).exists()), None)


def required(folder: Path, places: Sequence[str], dataset: str) -> Path:
    if found := first_of(folder, places):
        return found
    raise ElementsError(f"{folder} has no {places[0]}. Name the folder that {dataset} was unpacked to.")


def read_pairs(path: Path) -> dict[str, str]:
    """Lines of a key and a value, with spaces or a comma between them."""
    check_table_file(path)
    pairs: dict[str, str] = {}
    for number, line in enumerate(path.read_text(encoding="utf-8-sig", errors="replace").splitlines(), start=1):
        if not line.strip():
            continue
        cells = re.split(r"[\s,]+", line.strip(), maxsplit=1)
        if len(cells) < 2 or cells[0] in pairs:
            raise ElementsError(f"{path}:{number} is repeated, or is not a key and a value. Download the file again.")
        pairs[cells[0]] = cells[1]
    if not pairs:
        raise ElementsError(f"{path} is empty. Download it again.")
    return pairs


def look_up(path: Path, keys: Iterable[str], values: Sequence[str] | None = None) -> np.ndarray:
    """For each of `keys`, the place among `values` of its value in the list at `path`. By default any value will do."""
    pairs, keys = read_pairs(path), list(keys)
    places = {value: place for place, value in enumerate(values or sorted(set(pairs.values())))}
    if wrong := [key for key in keys if pairs.get(key) not in places]:
        raise ElementsError(f"{path} has no valid line for {listed(wrong)}. Download the file again.")
    return np.array([places[pairs[key]] for key in keys])


def read_wholes(path: Path, columns: Sequence[int] | None = None) -> np.ndarray:
    """Rows of whole numbers. Cells beyond `columns` are passed over, however many a line has."""
    check_table_file(path)
    try:
        return np.loadtxt(path, np.int32, usecols=columns, ndmin=2, encoding="utf-8-sig")
    except ValueError as error:
        raise ElementsError(f"{path} is damaged: {error} Download the file again.") from None
