"""Matching users' label tables to their rows."""

from pathlib import Path

import numpy as np

from elements_gen import ElementsError

from ..submissions.schema import plain_name
from ..submissions.tables import Table, read_table
from .sources import Source


def read_labels(path: Path) -> Table:
    return read_table(path, needs_ids=False).as_labels()


def name_rows(source: Source, tables: list[Table]) -> list[str]:
    """An array has no ids. If a table calls its rows by name and lists them all, its order is the array's."""
    count = len(source.activations)
    whole = [one for one in tables if one.ids and len(one.ids) == count and _numbers(one.ids, count) is None]
    if source.ids is not None or not whole:
        return []
    if any(one.ids != whole[0].ids for one in whole):
        raise ElementsError(
            f"{' and '.join(one.source for one in whole)} list their ids in different orders, and {source.name} has "
            "no ids. Sort both as the array is, or use its row numbers as ids."
        )
    source.ids = [[one] for one in whole[0].ids or ()]
    return [f"The rows of {source.name} are taken to be in the order of {whole[0].source}."]


def _numbers(ids: list[str], count: int) -> list[int] | None:
    """The ids as row numbers from 0, if that is what they are. All rows counted from 1, as R does, pass too."""
    if not all(one.strip().isdecimal() for one in ids):
        return None
    rows = [int(one) for one in ids]
    if len(rows) == count and sorted(rows) == list(range(1, count + 1)):
        return [row - 1 for row in rows]
    return rows if max(rows) < count and len(set(rows)) == len(rows) else None


def _rows(table: Table, source: Source) -> list[int]:
    count = len(source.activations)
    if table.ids is None:
        if source.ids and source.ids[0][-1] != "0":
            raise ElementsError(f"{table.source} has no `id` column. Add one with the file name or id of each image.")
        rows = _numbers(table.row_numbers, count) if table.row_numbers else list(range(len(table.values)))
        if rows is None or len(rows) != count:
            raise ElementsError(
                f"{table.source} has {len(table.values):,} rows and {source.name} has {count:,}, or its index does not "
                "count them. Add an `id` column of row numbers, from 0."
            )
        return rows
    if source.ids is None:
        if (rows := _numbers(table.ids, count)) is None:
            raise ElementsError(f"The ids of {table.source} must be row numbers of {source.name}: 0 to {count - 1:,}.")
        return rows
    known: dict[str, set[int]] = {}
    for row, names in enumerate(source.ids):
        for name in names:
            known.setdefault(plain_name(name), set()).add(row)
    found = []
    for identifier in table.ids:
        parts = plain_name(identifier).replace("\\", "/").split("/")  # a longer path that ends in the image's is fine
        matches = next(filter(None, (known.get("/".join(parts[start:])) for start in range(len(parts)))), set())
        if len(matches) != 1:
            problem = "fits several images" if matches else "is no image"
            raise ElementsError(
                f"{table.source}: {identifier} {problem} of {source.name}. Give its path in the folder."
            )
        found.append(min(matches))
    return found


def joined(table: Table, source: Source, concepts: list[str] | None = None) -> np.ndarray:
    """The table's labels for each of the source's rows (n, K), NaN where it has none."""
    columns = [table.column(name) for name in concepts or table.columns]
    labels = np.full((len(source.activations), len(columns)), np.nan)
    for row, values in zip(_rows(table, source), table.values[:, columns], strict=True):
        if (labels[row] == 1 - values).any():
            raise ElementsError(f"{table.source} gives two copies of one image different labels. Keep one.")
        labels[row] = np.fmax(labels[row], values)
    return labels


def shared_concepts(true: Table, surrogate: Table) -> tuple[list[str], list[str]]:
    """The concepts that both tables have, and a note on those that only one has."""
    names = [set(map(plain_name, table.columns)) for table in (true, surrogate)]
    if not names[0] & names[1]:
        raise ElementsError(
            f"{true.source} and {surrogate.source} share no column. Give concepts the same names in both."
        )
    lone = sorted(names[0] ^ names[1])
    return sorted(names[0] & names[1]), [f"Left out for being in one table only: {', '.join(lone)}."] if lone else []
