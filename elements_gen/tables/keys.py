"""Which columns of a table say what image a row is about. None that might is ever dropped in silence."""

import shlex
from dataclasses import dataclass

import numpy as np

from ..common.errors import ElementsError, suggestion
from .cells import Holds
from .names import is_id_heading, is_index_heading, is_saved_index_heading, plain_name
from .raw_table import Column, RawTable


@dataclass(frozen=True)
class Keys:
    id_column: Column | None
    ids: list[str] | None
    index_column: Column | None
    index: list[str] | None
    """The row numbers that pandas or R saved with the table, if it has no ids."""
    columns: list[Column]
    """Every column that tells the rows apart, the ids among them. None of these is a concept."""


def find_keys(raw: RawTable, id_column: str | None = None) -> Keys:
    """Find a table's ids, or refuse it if they are in doubt. An `id_column` must have been read as a text column."""
    named = named_column(raw, id_column) if id_column is not None else None
    headed_id = next((column for column in raw.columns if plain_name(column.heading) == "id"), None)
    has_ids = bool(named or headed_id)
    keys = [column for column in raw.columns if column in (named, headed_id) or _is_key(raw, column, has_ids)]
    indexes = [column for column in keys if is_index_heading(column.heading) and _is_numeric(column)]
    chosen = named or _choose(raw.source, [column for column in keys if column not in indexes], headed_id)
    if chosen:
        return Keys(chosen, _ids(raw, chosen), None, None, keys)
    # An index that is out of order says more than one that was added by saving the table again.
    index = min(indexes, key=lambda column: _is_in_order(raw.numbers_of(column)), default=None)
    return Keys(None, None, index, _ids(raw, index) if index else None, keys)


def named_column(raw: RawTable, name: str) -> Column:
    if column := raw.find(name):
        return column
    headings = [plain_name(column.key_name) for column in raw.columns[:50]]
    raise ElementsError(f"{raw.source} has no column {name}. {suggestion(name, headings)}")


def _is_numeric(column: Column) -> bool:
    return not column.holds & Holds.UNREAD


def _is_key(raw: RawTable, column: Column, has_ids: bool) -> bool:
    if column.text is None or not column.holds:
        return False
    is_usual_heading = is_id_heading(column.heading) or is_index_heading(column.heading)
    if not _is_numeric(column):
        has_fractions = column.holds & Holds.VALUE and column.holds & (Holds.POINT | Holds.COMMA)
        if has_fractions or not (is_usual_heading or column.is_words):
            return False
        if is_id_heading(column.heading) and not column.holds & Holds.VALUE:
            return True
        return 2 * len(column.text.unique()) > len(raw.numbers)
    if not is_usual_heading:
        return False
    # Beside the ids, floats under `x` or `path` are a concept's scores, even if they happen to be whole.
    if has_ids and column.heading and not all(cell.isdecimal() for cell in column.cells()):
        return False
    return _counts_rows(raw.numbers_of(column), is_saved_index_heading(column.heading))


def _counts_rows(numbers: np.ndarray, is_saved_index: bool) -> bool:
    """Whether these are row numbers rather than labels or scores. After a concatenation they start anew."""
    if not _are_whole(numbers) or numbers.min() < 0:
        return False
    distinct_count = len(np.unique(numbers))
    if numbers.max() <= 1:
        return is_saved_index and distinct_count == len(numbers)
    step_count = int(np.count_nonzero(np.diff(numbers) == 1))
    return is_saved_index or 2 * max(distinct_count, step_count) > len(numbers)


def _are_whole(numbers: np.ndarray) -> bool:
    """Past 2^53 a float no longer tells whole numbers apart."""
    return bool(((numbers == np.floor(numbers)) & (np.abs(numbers) < 2.0**53)).all())


def _is_in_order(numbers: np.ndarray) -> bool:
    return bool((np.diff(numbers) == 1).all())


def _choose(source: str, candidates: list[Column], headed_id: Column | None) -> Column | None:
    """Names are checked against the images, so any column of names will do. Numbers fit any images, so are not."""
    if not candidates:
        return None
    usual = [column for column in candidates if is_id_heading(column.heading)]
    usual += [column for column in candidates if is_index_heading(column.heading)]
    if not usual:
        name = candidates[0].name
        raise ElementsError(
            f"{source} has no `id` column, but {name} tells its rows apart. "
            f"If it names the images, pass --id-column {shlex.quote(name)} or call it id. If not, remove it."
        )
    chosen = headed_id or usual[0]
    if _is_numeric(chosen) and len(candidates) > 1:
        names = " or ".join(column.key_name for column in candidates)
        raise ElementsError(f"{source}: its ids could be {names}. Name one with --id-column, or remove the others.")
    return chosen


def _ids(raw: RawTable, column: Column) -> list[str]:
    """As written, except that 12.0 and 1.2e+01 are 12."""
    cells = column.cells()
    is_numerals = not column.holds & (Holds.TRUTH | Holds.UNREAD)
    if is_numerals and not all(cell.isdecimal() for cell in cells) and _are_whole(numbers := raw.numbers_of(column)):
        return [str(int(number)) for number in numbers]
    if "" in cells:
        row = cells.index("") + 1
        raise ElementsError(f"{raw.source}: {column.name} is empty in row {row}. Give each row its id.")
    return cells
