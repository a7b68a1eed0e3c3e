"""Users' label tables, and which of their columns are concepts. A column that may be one is read, or refused."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from elements_gen import ElementsError
from elements_gen.tables.names import match_names, plain_name
from elements_gen.tables.raw_table import RawTable

from ..submissions.table_files import raw_table_of_file, table_of
from ..submissions.tables import Table


@dataclass
class ColumnChoices:
    """The columns that the user has named. Each name applies to every file that has such a column."""

    id_columns: Sequence[str] = ()
    ignored: Sequence[str] = ()
    first_row: int | None = None
    """The number by which ids count the first row, where the tables do not show it."""
    _found: set[str] = field(default_factory=set, init=False)

    def without_ignored(self, raw: RawTable) -> RawTable:
        found = {name: column for name in self.ignored if (column := raw.find(name))}
        self._found.update(found)
        return replace(raw, columns=[column for column in raw.columns if column not in found.values()])

    def id_column_of(self, raw: RawTable) -> str | None:
        names = [name for name in self.id_columns if raw.find(name)]
        self._found.update(names)
        return names[0] if names else None

    def check_all_found(self) -> None:
        for option, names in (("--id-column", self.id_columns), ("--ignore-column", self.ignored)):
            for name in names:
                if name not in self._found:
                    raise ElementsError(f"{option}: no table has a column {name}. Check its spelling.")


def read_labels(path: Path, choices: ColumnChoices) -> Table:
    raw = choices.without_ignored(raw_table_of_file(path, choices.id_columns, needs_header=False))
    table = table_of(raw, needs_ids=False, id_column=choices.id_column_of(raw))
    return table.as_labels("If the column is no concept, name it with --id-column or --ignore-column.")


def _word_columns(table: Table) -> list[str]:
    return [name for name in table.remarks if name not in table.key_columns]


def _holds_words(table: Table, name: str) -> ElementsError:
    return ElementsError(
        f"{table.source}: the column {name} holds words, and could be a concept. "
        f"Write it as 0 and 1, or pass --ignore-column {shlex.quote(name)}."
    )


def every_concept(table: Table, known: Sequence[str]) -> list[str]:
    """The table's concepts, spelt as in `known` where they are among those of other tables."""
    if words := _word_columns(table):
        raise _holds_words(table, words[0])
    positions = match_names(table.columns, known, table.source)
    names = [
        name if position is None else known[position] for name, position in zip(table.columns, positions, strict=True)
    ]
    return sorted(names, key=str.casefold)


def shared_concepts(true: Table, surrogate: Table) -> tuple[list[str], list[str]]:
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
    lone = sorted(
        plain_name(name) for name in only_true + only_surrogate if name not in true.remarks + surrogate.remarks
    )
    notes = [f"Left out for being in one table only: {', '.join(lone)}."] if lone else []
    return sorted(map(plain_name, pairs)), notes
