"""Columns that say whether one concept is present: their ticks, their blanks and their typos."""

import difflib
import shlex
from dataclasses import replace

import numpy as np

from ..common.errors import ElementsError
from .cells import Holds, parse_cells
from .distinct import Distinct
from .names import plain_name

_TICKS = ("x", "×", "✓", "✔", "✔️", "✅", "☑", "*")
_PAIRS = (("y", "n"), ("t", "f"))
_WORDS = ("yes", "no", "true", "false")
_RARE_SHARE = 0.01
_LEAST_LIKENESS = 0.65


def check_blank(blank: str | None) -> None:
    if blank not in (None, "absent", "unknown"):
        raise ElementsError(f"--blank must be absent or unknown, not {blank}.")


def blank_question(place: str, content: str) -> ElementsError:
    return ElementsError(
        f"{place} holds {content}. Does a blank mean absent, or unknown? Say which with --blank absent or "
        "--blank unknown."
    )


def as_yes_no(column: Distinct, blank: str | None) -> Distinct | None:
    """The column with ticks as 1, and blanks as 0 if `blank` is "absent". None if it holds other words or numbers.

    It is refused if it has a typo, or if its negatives may hide among its blanks.
    """
    if not column.known:
        return None
    gaps = [cell for cell, holds in zip(column.spellings, column.parsed.holds, strict=True) if not holds]
    if gaps:
        column = _with_ticks_as_ones(column)
    numbers = column.parsed.numbers[column.is_known]
    if not np.isin(numbers, (-1, 0, 1)).all():
        refuse_typo(column)
        return None
    if blank == "absent" and "" in gaps:
        return _with_blanks_absent(column)
    if gaps and (numbers == 1).all() and blank != "unknown":
        if "" in gaps:
            raise blank_question(column.place, "only positives and blanks")
        raise ElementsError(
            f"{column.place} has no negatives, since {column.quote(gaps[0])} marks an unknown label. "
            "Write 0 where the concept is absent, or pass --blank unknown."
        )
    return column


def _with_ticks_as_ones(column: Distinct) -> Distinct:
    """Ticks may also be the heading itself. Beside other words, such as o, they are words too."""
    ticked = column.respelt({cell: "1" for cell in column.known if plain_name(cell) in _TICKS})
    if (ticked.parsed.numbers[ticked.is_known] == 1).all():
        return ticked
    refuse_typo(ticked)
    if len(set(map(plain_name, column.known))) == 1 and plain_name(column.known[0]) == plain_name(column.heading):
        return column.respelt(dict.fromkeys(column.known, "1"))
    return column


def _with_blanks_absent(column: Distinct) -> Distinct:
    """The marks of unknown labels are spent first, since 0 may be one."""
    marks = {cell: "NA" for cell, is_known in zip(column.spellings, column.is_known, strict=True) if not is_known}
    return replace(column.respelt(marks | {"": "0"}), unknown_marks=())


def refuse_typo(column: Distinct) -> None:
    """Refuse a column that is yes and no but for a word that is rare, or that is spelt nearly as they are."""
    parsed = parse_cells(column.spellings)
    cells = np.array([plain_name(cell) for cell in column.spellings], object)
    pair = max(_PAIRS, key=lambda letters: column.counts[np.isin(cells, letters)].sum())
    is_other_letter = ((parsed.holds & Holds.INITIAL) > 0) & ~np.isin(cells, pair)
    is_truth = column.is_known & np.isin(parsed.numbers, (-1, 0, 1)) & ~is_other_letter
    is_stray = column.is_known & ~is_truth
    truth_count, stray_count = column.counts[is_truth].sum(), column.counts[is_stray].sum()
    if truth_count <= 2 * stray_count:
        return
    has_no = (parsed.numbers[is_truth] < 1).any() or "" in column.spellings
    has_both = has_no and (parsed.numbers[is_truth] == 1).any()
    is_rare = stray_count <= max(1, _RARE_SHARE * truth_count)
    for place in np.flatnonzero(is_stray):
        is_alike = bool(difflib.get_close_matches(cells[place], _WORDS, cutoff=_LEAST_LIKENESS))
        if (has_both and (is_rare or is_alike)) or (is_rare and is_alike):
            cell = column.spellings[place]
            raise ElementsError(
                f"{column.place} holds yes and no or the like, but {column.quote(cell)}. Mend the cell, or empty it. "
                f"If {shlex.quote(cell[:60])} is a value of its own, write other words for the rest."
            )
