"""`leaderboard check` and `update`: an entry's figures, worked out again from its files. No entry's code is run."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import elements_gen
from elements_gen import ElementsError

from ..reports.registry import PROTOCOL, definitions
from ..reports.report import Report
from .board import Board, is_only_litter
from .entries import KEPT_DETAIL, Entry, entry_name, read_entry, write_entry

DETAIL_TOLERANCE = 0.1
"""Of the matrices and the figures for each concept, which turn on few rows."""
_UNCHECKED_REMARKS = {"reason", "group", "rows", "standard_error", "ceiling"}
"""Wording may change, and which group is worst turns on single rows."""
_UNCHECKED_COLUMNS = {"rho_model", "status"}
"""A single wrong image makes or unmakes them."""
_UNCHECKED_DETAIL = {"worst_images", "match_matrix"}
"""Which images and which unpaired columns are shown turns on rounding."""
_CHECKED_PROVENANCE = (
    *("dataset", "dataset_digest", "test_digest", "test_rows", "on", "backbone", "precision"),
    *("method", "seed", "trained_on", "labels", "scale", "run", "split"),
)


class Outcome(NamedTuple):
    entry: str
    passed: bool
    words: str
    """What was done, or what is wrong."""


def check(
    board: Board, folders: Sequence[Path] = (), *, recompute: bool = True, new: bool = False
) -> Iterator[Outcome]:
    """Validate the entries in `folders`, or all, and with `recompute` compare their figures with today's.

    An earlier protocol's verdict cannot be worked out again, so a `new` entry must be of today's.
    """

    def check_entry(entry: Entry, folder: Path) -> str:
        if new and entry.protocol != PROTOCOL:
            raise ElementsError(f"It was scored under protocol {entry.protocol}. Run `elements leaderboard update`.")
        if entry.tier == "method rerun" and board.secret is None:
            return "matches the maintainers' record; its figures need the secret seed"
        if not recompute:
            return "files and seal match; figures not recomputed"
        from .runs import score_again
        from .site import prepare

        reports = score_again(entry, folder, board)
        if len(reports) != len(entry.reports):
            raise ElementsError("It has more reports than runs.")
        class_names = elements_gen.load_scenario(entry.rules.task(0).scenario).class_names
        for stored, recomputed in zip(entry.reports, reports, strict=True):
            _compare(stored, recomputed, entry.outdated_metrics, class_names)
        prepare(entry, folder, board)
        outdated = [key for key in entry.outdated_metrics if key in entry.reports[0].metrics]
        unchecked = f", except those of protocol {entry.protocol}: {', '.join(outdated)}" if outdated else ""
        return f"figures recomputed ({entry.tier}){unchecked}"

    return _for_each_entry(board, folders, check_entry)


def update(board: Board, folders: Sequence[Path] = ()) -> Iterator[Outcome]:
    """Score the entries in `folders`, or all, again from their submissions. An entry that fails stays as it is."""
    from .runs import score_again

    def update_entry(entry: Entry, folder: Path) -> str:
        is_rerun = entry.tier == "method rerun"
        if is_rerun and board.secret is None:
            return "left as it is: a rerun needs the secret seed"
        seal = write_entry(entry.model_copy(update={"reports": score_again(entry, folder, board)}), folder)
        if is_rerun:
            board.record_rerun(entry_name(folder), seal)
        return f"scored under protocol {PROTOCOL}"

    return _for_each_entry(board, folders, update_entry)


def _for_each_entry(board: Board, folders: Sequence[Path], work: Callable[[Entry, Path], str]) -> Iterator[Outcome]:
    for folder in folders or board.folders():
        if is_only_litter(folder):
            continue
        try:
            words = work(read_entry(folder, board), folder)
        except Exception as error:  # whatever a stranger's files set off, it is that entry's failure alone
            yield Outcome(entry_name(folder), False, str(error) if isinstance(error, ElementsError) else repr(error))
        else:
            yield Outcome(entry_name(folder), True, words)


def _compare(stored: Report, recomputed: Report, outdated: list[str], class_names: list[str]) -> None:
    """Whatever is stored, and still means the same, must come out again. What is newer than the entry is no fault."""
    is_current = stored.protocol == PROTOCOL  # intervals and remarks are worked out anew by each protocol
    for key, metric in stored.metrics.items():
        if key not in outdated:
            tolerance = stored.definition(key).tolerance
            figures = metric.model_dump(exclude=_UNCHECKED_REMARKS) if is_current else {"value": metric.value}
            _require_same(figures, recomputed.metric(key).model_dump(), tolerance, key)
    for name, row in stored.concepts.items() if "acc_task" not in outdated else ():
        figures = {key: figure for key, figure in row.items() if key not in {*outdated, *_UNCHECKED_COLUMNS}}
        _require_same(figures, recomputed.concepts.get(name), DETAIL_TOLERANCE, f"concepts.{name}")
    for key, value in stored.detail.items():
        if key not in _UNCHECKED_DETAIL and KEPT_DETAIL.get(key) not in outdated:
            _require_same(value, recomputed.detail.get(key), DETAIL_TOLERANCE, f"detail.{key}")
    for key in _CHECKED_PROVENANCE:
        given, found = stored.provenance.get(key), recomputed.provenance.get(key)
        _require_same(given, found, 0, f"provenance.{key}")
        _require_same(found, given, 0, f"provenance.{key}")  # a backbone's record may lack no key either
    _require_same(stored.notes, recomputed.notes, 0, "notes")
    if is_current:
        verdict = {key: value for key, value in stored.verdict.items() if key in ("status", "cause")}
        _require_same(verdict, recomputed.verdict, 0, "verdict")
    for key in stored.per_image.keys() - set(outdated):
        if np.abs(stored.images(key) - recomputed.images(key)).mean() > definitions()[key].tolerance:
            raise ElementsError(f"Its {definitions()[key].title} for each image is not what its scores give.")
    if "acc_exact" not in outdated:
        _compare_worst_images(stored, recomputed, class_names)


def _compare_worst_images(stored: Report, recomputed: Report, class_names: list[str]) -> None:
    shown = stored.detail.get("worst_images", [])
    words = {word for image in shown for word in re.findall(r"[^\s|()]+", f"{image['true']} {image['predicted']}")}
    known_words = {*recomputed.concepts, *" ".join(class_names).split(), "no", "concept"}
    if len(shown) != len(recomputed.detail.get("worst_images", [])) or not words <= known_words:
        raise ElementsError("Its most wrong images are not what its scores give.")


def _require_same(stored: Any, recomputed: Any, tolerance: float, where: str) -> None:
    """`recomputed` may have keys that `stored` lacks."""
    if isinstance(stored, dict) and isinstance(recomputed, dict):
        for key, value in stored.items():
            _require_same(value, recomputed.get(key), tolerance, f"{where}.{key}")
    elif isinstance(stored, list) and isinstance(recomputed, list) and len(stored) == len(recomputed):
        for stored_item, recomputed_item in zip(stored, recomputed, strict=True):
            _require_same(stored_item, recomputed_item, tolerance, where)
    else:
        are_floats = isinstance(stored, float) and isinstance(recomputed, float)
        if stored != recomputed and not (are_floats and abs(stored - recomputed) <= tolerance):
            raise ElementsError(f"{where} is given as {stored!s:.60} but comes out as {recomputed!s:.60}.")
