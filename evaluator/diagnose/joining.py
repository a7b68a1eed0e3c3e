"""Matching users' label tables to their rows."""

from pathlib import Path

import numpy as np

from elements_gen import ElementsError

from ..submissions.schema import plain_name
from ..submissions.table_files import read_table
from ..submissions.tables import Table
from .sources import Source


def read_labels(path: Path) -> Table:
    return read_table(path, needs_ids=False).as_labels()


def name_rows(source: Source, tables: list[Table]) -> list[str]:
    """Settle, for all `tables` alike, what their ids mean where the source's rows have no names. Gives notes."""
    count = len(source.activations)
    if source.ids is not None:
        return []
    numbered = [rows for table in tables if (rows := _numbers(table.ids or table.row_numbers))]
    whole = [one for one in tables if one.ids and len(one.ids) == count and not _counts_rows(one.ids, count)]
    if whole:
        if any(one.ids != whole[0].ids for one in whole):
            raise ElementsError(
                f"{' and '.join(one.source for one in whole)} list their ids in different orders, and {source.name} "
                "has no ids. Sort both as it is, or use its row numbers as ids."
            )
        source.ids = [[one] for one in whole[0].ids or ()]
        return [f"The rows of {source.name} are taken to be in the order of {whole[0].source}."]
    from_zero, from_one = any(0 in rows for rows in numbered), any(count in rows for rows in numbered)
    if from_zero and from_one:
        raise ElementsError(f"The tables count the rows of {source.name} both from 0 and from 1. Count from 0 in all.")
    source.first_row = int(from_one)
    return (
        [f"Ids are read as row numbers of {source.name}, from {source.first_row}."]
        if numbered and not from_zero
        else []
    )


def _numbers(ids: list[str] | None) -> list[int] | None:
    return [int(one) for one in ids] if ids and all(one.strip().isdecimal() for one in ids) else None


def _counts_rows(ids: list[str], count: int) -> bool:
    return sorted(_numbers(ids) or ()) in (list(range(count)), list(range(1, count + 1)))


def _by_number(table: Table, source: Source) -> list[int]:
    count, first = len(source.activations), source.first_row
    if table.ids is None and (
        len(table.values) != count or (table.row_numbers and not _counts_rows(table.row_numbers, count))
    ):
        raise ElementsError(
            f"{table.source} has {len(table.values):,} rows and {source.name} has {count:,}, or its index does not "
            "count them. Empty rows are not counted: write NA in them, or add an `id` column of row numbers, from 0."
        )
    if not (named := table.ids or table.row_numbers):
        return list(range(count))
    if not (rows := _numbers(named)) or min(rows) < first or max(rows) >= count + first:
        raise ElementsError(f"The ids of {table.source} must be row numbers of {source.name}: 0 to {count - 1:,}.")
    return [row - first for row in rows]


def _rows(table: Table, source: Source) -> list[int]:
    if source.ids is None:
        return _by_number(table, source)
    if table.ids is None:
        raise ElementsError(f"{table.source} has no `id` column. Add one with the file name or id of each image.")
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
