"""Users' label tables, and which of their columns are concepts. A column that may be one is read, or refused."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from elements_gen import ElementsError
from elements_gen.tables.keys import find_keys
from elements_gen.tables.label_columns import with_labels_as_numbers
from elements_gen.tables.label_studio import bookkeeping
from elements_gen.tables.names import match_names, plain_name
from elements_gen.tables.raw_table import RawTable
from elements_gen.tables.yes_no import check_blank

from ..submissions.table_files import raw_table_of_file, table_of
from ..submissions.tables import Table


@dataclass(frozen=True)
class LabelTable(Table):
    listed: Sequence[str] = ()
    """The concepts that stood among several labels in a cell."""
    unlisted: np.ndarray | None = None
    """If there are such cells, the values (n,) of a label that none lists: 0, or NaN where a cell is unknown."""
    doubts: Mapping[str, str] = field(default_factory=dict)
    """Why a column of words was not read as several labels, though it may hold them."""


@dataclass
class ColumnChoices:
    """The columns that the user has named. Each name applies to every file that has such a column."""

    id_columns: Sequence[str] = ()
    ignored: Sequence[str] = ()
    first_row: int | None = None
    """The number by which ids count the first row, where the tables do not show it."""
    blank: str | None = None
    separators: Mapping[str, str] = field(default_factory=dict)
    _found: set[str] = field(default_factory=set, init=False)

    def __post_init__(self) -> None:
        check_blank(self.blank)

    def without_ignored(self, raw: RawTable) -> RawTable:
        found = {name: column for name in self.ignored if (column := raw.find(name))}
        self._found.update(found)
        return replace(raw, columns=[column for column in raw.columns if column not in found.values()])

    def id_column_of(self, raw: RawTable) -> str | None:
        names = [name for name in self.id_columns if raw.find(name)]
        self._found.update(names)
        return names[0] if names else None

    def separators_of(self, raw: RawTable) -> dict[str, str]:
        columns = {name: column for name in self.separators if (column := raw.find(name))}
        self._found.update(columns)
        return {column.name: self.separators[name] for name, column in columns.items()}

    def check_all_found(self) -> None:
        named = {"--id-column": self.id_columns, "--ignore-column": self.ignored, "--separator": list(self.separators)}
        for option, names in named.items():
            for name in names:
                if name not in self._found:
                    raise ElementsError(f"{option}: no table has a column {name}. Check its spelling.")


def read_labels(path: Path, choices: ColumnChoices) -> LabelTable:
    raw = raw_table_of_file(path, [*choices.id_columns, *choices.separators], needs_header=False)
    passed_over = bookkeeping(raw)
    raw = choices.without_ignored(raw)
    id_column = choices.id_column_of(raw)
    ids = raw.find(id_column) if id_column else None
    raw = replace(raw, columns=[column for column in raw.columns if column is ids or column not in passed_over])
    read = with_labels_as_numbers(raw, ids, choices.separators_of(raw), choices.blank)
    raw = choices.without_ignored(read.raw)
    if read.doubts and not _has_numbers(raw, id_column):
        raise ElementsError(next(iter(read.doubts.values())))
    table = table_of(raw, needs_ids=False, id_column=id_column)
    table = table.as_labels("If the column is no concept, name it with --id-column or --ignore-column.")
    return LabelTable(**vars(table), listed=read.listed, unlisted=read.unlisted, doubts=read.doubts)


def _has_numbers(raw: RawTable, id_column: str | None) -> bool:
    keys = find_keys(raw, id_column).columns
    return any(column.holds and not column.is_words and column not in keys for column in raw.columns)


def _word_columns(table: LabelTable) -> list[str]:
    return [name for name in table.remarks if name not in table.key_columns]


def _holds_words(table: LabelTable, name: str) -> ElementsError:
    if name in table.doubts:
        return ElementsError(f"{table.doubts[name]} If it is no concept, pass --ignore-column {shlex.quote(name)}.")
    return ElementsError(
        f"{table.source}: the column {name} holds words, and could be a concept. "
        f"Write it as 0 and 1, or pass --ignore-column {shlex.quote(name)}. "
        f"To make each word a concept, pass --separator {shlex.quote(f'{name}=|')}."
    )


def every_concept(table: LabelTable, known: Sequence[str]) -> list[str]:
    """The table's concepts, spelt as in `known` where they are among those of other tables."""
    if words := _word_columns(table):
        raise _holds_words(table, words[0])
    positions = match_names(table.columns, known, table.source)
    names = [
        name if position is None else known[position] for name, position in zip(table.columns, positions, strict=True)
    ]
    return sorted(names, key=str.casefold)


def shared_concepts(true: LabelTable, surrogate: LabelTable) -> tuple[list[str], list[str]]:
    """The concepts that both tables have, and a note on any that only one has.

    One table may have more columns than the other, since no error can be counted in those. If each has a column
    that the other lacks, the two may be one concept under two names.
    """
    true_names = [*true.columns, *_word_columns(true)]
    surrogate_names = [*surrogate.columns, *_word_columns(surrogate)]
    positions = match_names(true_names, surrogate_names, surrogate.source)
    pairs = {name: surrogate_names[at] for name, at in zip(true_names, positions, strict=True) if at is not None}
    for true_name, surrogate_name in pairs.items():
        for table, name in ((true, true_name), (surrogate, surrogate_name)):
            if name in table.remarks:
                raise _holds_words(table, name)
            if np.isnan(table.values[:, table.columns.index(name)]).all():
                raise ElementsError(
                    f"{table.source}: the column {name} is empty in every row, so none of its errors could be counted. "
                    f"Fill it in, or pass --ignore-column {shlex.quote(name)}."
                )
    if not pairs:
        raise ElementsError(
            f"{true.source} and {surrogate.source} share no column. Give concepts the same names in both."
        )
    paired = set(pairs.values())
    only_true = [name for name in true_names if name not in pairs]
    only_surrogate = [name for name in surrogate_names if name not in paired]
    if only_true and only_surrogate:
        raise ElementsError(
            f"Only {true.source} has {', '.join(only_true[:5])}, and only {surrogate.source} has "
            f"{', '.join(only_surrogate[:5])}. Give a concept the same name in both, or pass --ignore-column NAME."
        )
    owner, other = (true, surrogate) if only_true else (surrogate, true)
    never_listed = [name for name in only_true + only_surrogate if name in owner.listed and other.unlisted is not None]
    lone = sorted(
        plain_name(name) for name in only_true + only_surrogate if name not in (*owner.remarks, *never_listed)
    )
    notes = [f"Left out for being in one table only: {', '.join(lone)}."] if lone else []
    if never_listed:
        notes.append(f"Absent throughout {Path(other.source).name}, which never lists them: {', '.join(never_listed)}.")
    return sorted(map(plain_name, [*pairs, *never_listed])), notes


def labels_of(table: LabelTable, concepts: list[str]) -> np.ndarray:
    """The table's labels (rows, K) of the concepts that `every_concept` or `shared_concepts` gave."""
    positions = match_names(concepts, table.columns, table.source)
    if None not in positions or table.unlisted is None:
        return table.values[:, table.positions(concepts)]
    return np.column_stack([table.unlisted if at is None else table.values[:, at] for at in positions])
