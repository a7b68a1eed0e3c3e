"""A table of labels in which ticks, blanks and cells of several labels have become columns of 0 and 1."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from .cells import Holds
from .concept_names import name_concepts
from .distinct import distinct_labels
from .label_lists import LabelLists, read_label_lists
from .names import is_id_heading, is_saved_index_heading
from .raw_table import Column, RawTable
from .separators import UnclearLabelsError
from .yes_no import as_yes_no


@dataclass(frozen=True)
class LabelColumns:
    raw: RawTable
    listed: list[str]
    """The headings of the columns that were made of cells with several labels."""
    unlisted: np.ndarray | None
    """If there are such cells, the values (n,) of a label that none lists: 0, or NaN where a cell is unknown."""
    doubts: dict[str, str]
    """Why a column was left as words, though it may hold several labels."""


def with_labels_as_numbers(
    raw: RawTable, ids: Column | None, separators: Mapping[str, str], blank: str | None
) -> LabelColumns:
    """Ids and other columns of words stay as they are. The result takes over the raw table's memory."""
    columns, lists, doubts = [], [], {}
    for column in raw.columns:
        separator = separators.get(column.name)
        if column is ids or not (separator or _needs_reading(raw, column)):
            columns.append(column)
            continue
        cells = distinct_labels(raw, column)
        try:
            found = read_label_lists(cells, separator)
        except UnclearLabelsError as unclear:
            found, doubts[column.name] = None, str(unclear)
        if found and found.names and (separator or len(found.names) < len(raw.numbers)):
            lists.append(found)
        elif truths := as_yes_no(cells, blank):
            numbers = np.where(truths.is_known, truths.parsed.numbers, np.nan)
            raw.numbers[:, column.position] = numbers[truths.places]
            columns.append(Column(column.heading, column.position, Holds.PLAIN))
        else:
            columns.append(column)
    if not lists:
        return LabelColumns(replace(raw, columns=columns), [], None, doubts)
    names, values = _spread(lists, [column.heading for column in columns], blank)
    columns += [Column(name, place, Holds.PLAIN) for place, name in enumerate(names, start=raw.numbers.shape[1])]
    spread = RawTable(raw.source, columns, np.hstack([raw.numbers, values]))
    return LabelColumns(spread, names, 0 * values.max(axis=1), doubts)


def _needs_reading(raw: RawTable, column: Column) -> bool:
    if is_saved_index_heading(column.heading):
        return False
    if column.holds & Holds.UNREAD:
        return column.text is not None and not is_id_heading(column.heading)
    return bool(np.isnan(raw.numbers[:, column.position]).any())


def _spread(lists: list[LabelLists], others: list[str], blank: str | None) -> tuple[list[str], np.ndarray]:
    names = name_concepts({found.column.heading: found.names for found in lists}, others)
    values = np.hstack([found.values(blank) for found in lists]).astype(np.float16)
    values[values < 0] = np.nan
    return [name for group in names.values() for name in group], values
