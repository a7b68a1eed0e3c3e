"""Matching the rows of users' label tables to the rows of their activations."""

import shlex

import numpy as np

from elements_gen import ElementsError
from elements_gen.tables.arrays import raw_table_of_arrays
from elements_gen.tables.keys import find_keys
from elements_gen.tables.names import loose_name
from elements_gen.tables.paths import PathIndex

from .label_tables import ColumnChoices, LabelTable, labels_of, shared_concepts
from .sources import Source

_MIN_CELLS = 20


def name_rows(source: Source, tables: list[LabelTable], choices: ColumnChoices) -> list[str]:
    """Settle, for all `tables` alike, what their ids mean. Gives notes."""
    _take_ids_from_columns(source, tables, choices)
    if source.ids is not None:
        return []
    count = len(source.activations)
    whole = [table for table in tables if table.ids and len(table.ids) == count and not _counts_rows(table.ids, count)]
    if whole:
        return _take_ids_from_tables(source, whole)
    notes = _settle_first_row(source, tables, choices.first_row)
    for table in tables:
        if table.ids is None:
            _check_index(table, source, tables)
    return notes


def _take_ids_from_columns(source: Source, tables: list[LabelTable], choices: ColumnChoices) -> None:
    """From a column that was saved with the rows: the one that the user or a table names, or else an array's ids."""
    wanted = [*choices.id_columns, *(table.id_heading for table in tables if table.ids)]
    columns = source.columns
    if not source.is_array:
        columns = {name: cells for name, cells in columns.items() if loose_name(name) in map(loose_name, wanted)}
    if not columns:
        return
    raw = choices.without_ignored(raw_table_of_arrays(source.name, columns, wanted))
    named = choices.id_column_of(raw) or next((name for name in wanted if raw.find(name)), None)
    keys = find_keys(raw, named)
    if keys.ids:
        source.ids = [[identifier] for identifier in keys.ids]
    elif keys.index_column and _numbers(keys.index) != list(range(len(source.activations))):
        name = keys.index_column.name
        raise ElementsError(
            f"{source.name} has an array {name} that does not count its rows from 0. If the tables' ids are those "
            f"numbers, pass --id-column {name}; if they are row numbers, --ignore-column {name}."
        )


def _take_ids_from_tables(source: Source, whole: list[LabelTable]) -> list[str]:
    """An array has no names for its rows, so a table that names as many rows is taken to be in its order."""
    first = whole[0]
    if not source.is_array:
        raise ElementsError(
            f"{source.name} has no column {first.id_heading} to match the ids of {first.source} with. "
            "Name its column with --id-column, or use its row numbers as ids."
        )
    if any(table.ids != first.ids for table in whole):
        raise ElementsError(
            f"{' and '.join(table.source for table in whole)} list their ids in different orders, and {source.name} "
            "has no ids. Sort both as it is, or use its row numbers as ids."
        )
    source.ids = [[identifier] for identifier in first.ids or ()]
    return [f"The rows of {source.name} are taken to be in the order of {first.source}."]


def _settle_first_row(source: Source, tables: list[LabelTable], stated: int | None) -> list[str]:
    """Whether row numbers count from 0 or from 1. Only the first row or the last shows that."""
    count = len(source.activations)
    id_numbers = [numbers for table in tables if (numbers := _numbers(table.ids))]
    if not id_numbers:
        return []
    if stated is not None:
        source.first_row = stated
        return []
    evidence = id_numbers
    if not any(0 in numbers or count in numbers for numbers in id_numbers):
        evidence = [numbers for table in tables if (numbers := _numbers(table.row_numbers))]
    from_zero = any(0 in numbers for numbers in evidence)
    from_one = any(count in numbers for numbers in evidence)
    if from_zero and from_one:
        raise ElementsError(f"The tables count the rows of {source.name} both from 0 and from 1. Count from 0 in all.")
    if not from_zero and not from_one:
        raise ElementsError(
            f"The tables' ids may count the rows of {source.name} from 0 or from 1. Say which with --first-row."
        )
    source.first_row = int(from_one)
    if len(tables) == 2:
        _refuse_rows_one_apart(source, *tables)
    return [] if from_zero else [f"Ids are read as row numbers of {source.name}, from {source.first_row}."]


def _refuse_rows_one_apart(source: Source, first: LabelTable, second: LabelTable) -> None:
    """A subset that lacks the first row and the last may count otherwise than the table beside it."""
    if any(table.ids is None and len(table.values) != len(source.activations) for table in (first, second)):
        return
    concepts, _ = shared_concepts(first, second)
    first_labels, second_labels = joined(first, source, concepts), joined(second, source, concepts)

    def disagreement(offset: int) -> float:
        differences = np.abs(np.roll(first_labels, offset, axis=0) - second_labels)
        known = ~np.isnan(differences)
        return float(differences[known].mean()) if known.sum() >= _MIN_CELLS else np.nan

    if 2 * disagreement(-1) < disagreement(0) or 2 * disagreement(1) < disagreement(0):
        raise ElementsError(
            f"{first.source} and {second.source} agree far better when moved one row apart, so one seems to count "
            "from 0 and the other from 1. Count from 0 in both. If they already do, pass --first-row 0."
        )


def _check_index(table: LabelTable, source: Source, tables: list[LabelTable]) -> None:
    """A table without ids must list every row, in an order that is not in doubt."""
    count = len(source.activations)
    index = shlex.quote(table.id_heading)
    if len(table.values) != count or (table.row_numbers and not _counts_rows(table.row_numbers, count)):
        settle = f" If its index holds those, pass --id-column {index}." if table.row_numbers else ""
        raise ElementsError(
            f"{table.source} has {len(table.values):,} rows and {source.name} has {count:,}, or its index does not "
            "count them. Empty rows are not counted: write NA in them, or add an `id` column of row numbers, from 0."
            + settle
        )
    if _rows(table, source) == list(range(count)):
        return
    if not any(other.ids and _bears_out_the_index(other, table, source) for other in tables):
        raise ElementsError(
            f"{table.source} has a shuffled index. If that numbers the rows of {source.name}, pass --id-column "
            f"{index}; if the table's rows are in their order already, --ignore-column {index}."
        )


def _bears_out_the_index(witness: LabelTable, table: LabelTable, source: Source) -> bool:
    """Whether a table that has ids agrees far better with `table` read by its index than read by position."""
    concepts, _ = shared_concepts(witness, table)
    labels = joined(witness, source, concepts)
    by_index = joined(table, source, concepts)
    by_position = labels_of(table, concepts)
    return bool(2 * np.nansum(np.abs(by_index - labels)) < np.nansum(np.abs(by_position - labels)))


def _numbers(ids: list[str] | None) -> list[int] | None:
    if ids and all(identifier.isdecimal() and len(identifier) < 20 for identifier in ids):
        return [int(identifier) for identifier in ids]
    return None


def _counts_rows(ids: list[str], count: int) -> bool:
    return sorted(_numbers(ids) or ()) in (list(range(count)), list(range(1, count + 1)))


def _rows(table: LabelTable, source: Source) -> list[int]:
    """The source's row for each of the table's."""
    if source.ids is not None:
        return _by_name(table, source)
    count = len(source.activations)
    if table.ids is None:
        index = _numbers(table.row_numbers) or range(count)
        first = min(index)
        return [number - first for number in index]
    numbers = _numbers(table.ids)
    if not numbers or min(numbers) < source.first_row or max(numbers) >= count + source.first_row:
        raise ElementsError(f"The ids of {table.source} must be row numbers of {source.name}: 0 to {count - 1:,}.")
    return [number - source.first_row for number in numbers]


def _by_name(table: LabelTable, source: Source) -> list[int]:
    if table.ids is None:
        raise ElementsError(
            f"{table.source} has no `id` column. Add one with the file name or id of each image, "
            "or name it with --id-column."
        )
    rows_of: dict[str, set[int]] = {}
    for row, names in enumerate(source.ids or ()):
        for name in names:
            rows_of.setdefault(name, set()).add(row)
    index = PathIndex(rows_of)
    taken_by: dict[tuple[str, ...], str] = {}
    found = []
    for identifier in table.ids:
        matches = [identifier] if identifier in rows_of else index.matches(identifier, may_be_longer=True)
        rows = {row for name in matches for row in rows_of[name]}
        if len(rows) != 1:
            problem = "fits several images" if rows else "is no image"
            raise ElementsError(
                f"{table.source}: {identifier} {problem} of {source.name}. Give its id, or its path in the folder."
            )
        if (other := taken_by.setdefault(tuple(matches), identifier)) != identifier:
            raise ElementsError(f"{table.source}: {other} and {identifier} both fit {matches[0]}. Keep one row for it.")
        found.append(min(rows))
    return found


def joined(table: LabelTable, source: Source, concepts: list[str]) -> np.ndarray:
    """The table's labels of `concepts` for each of the source's rows (n, K), NaN where it has none."""
    labels = np.full((len(source.activations), len(concepts)), np.nan)
    for row, values in zip(_rows(table, source), labels_of(table, concepts), strict=True):
        if (labels[row] == 1 - values).any():
            raise ElementsError(f"{table.source} gives two copies of one image different labels. Keep one.")
        labels[row] = np.fmax(labels[row], values)
    return labels
