"""`leaderboard check`: every stored figure is worked out again from the entry's files. No entry's code is run."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from elements_gen import ElementsError

from ..reports.report import Report
from ..submissions.submission import read_submission
from .adding import check_runs, fetch, reference_row, score_runs
from .board import Board, is_only_litter
from .entries import Entry, entry_name, read_entry
from .site import prepare
from .tracks import TRACKS

TOLERANCE = 0.005
TOLERANCES = {
    "h_star": 0.002,
    # These turn on single rows, or on where a fit that is not convex happens to stop.
    **dict.fromkeys(("h_mlp", "intervention", "rho_p", "d_committee", "bound"), 0.02),
    **dict.fromkeys(("h_star_worst", "rho_model", "concepts", "detail"), 0.1),
}
_PROVENANCE = ("protocol", "dataset", "dataset_digest", "test_digest", "test_rows", "on", "backbone", "precision")
_PROVENANCE += ("device", "method", "seed", "trained_on", "labels", "scale")  # type: ignore[assignment]


def _first_difference(stored: Any, found: Any, tolerance: float, where: str) -> str | None:
    if isinstance(stored, dict) and isinstance(found, dict) and stored.keys() == found.keys():
        pairs = [(stored[key], found[key], f"{where}.{key}") for key in found]
    elif isinstance(stored, list) and isinstance(found, list) and len(stored) == len(found):
        pairs = [(one, other, where) for one, other in zip(stored, found, strict=True)]
    else:
        close = isinstance(stored, float) and isinstance(found, float) and abs(stored - found) <= tolerance
        return (
            None if close or stored == found else f"{where} is given as {stored!s:.60} but comes out as {found!s:.60}"
        )
    return next(filter(None, (_first_difference(one, other, tolerance, at) for one, other, at in pairs)), None)


def _compare(stored: Report, found: Report) -> None:
    def parts(report: Report) -> dict[str, Any]:
        figures = {key: one.model_dump(exclude={"group", "rows"}) for key, one in report.metrics.items()}
        detail = {key: value for key, value in report.detail.items() if key != "worst_images"}
        # A single wrong image makes or unmakes a concept's rho_model.
        concepts = {name: row | {"rho_model": None} for name, row in report.concepts.items()}
        provenance = {key: report.provenance.get(key) for key in _PROVENANCE}
        return figures | {"concepts": concepts, "detail": detail, "provenance": provenance, "notes": report.notes}

    given, recomputed = parts(stored), parts(found)
    for key in recomputed:
        if problem := _first_difference(given[key], recomputed[key], TOLERANCES.get(key, TOLERANCE), key):
            raise ElementsError(problem + ".")
    shown, words = stored.detail.get("worst_images", []), set(found.concepts)
    captions = [f"{one['true']} {one['predicted']}".replace("|", " ").split() for one in shown]
    if len(shown) != len(found.detail.get("worst_images", [])) or any(not words.issuperset(one) for one in captions):
        raise ElementsError("Its most wrong images are not what its scores give.")
    if np.abs(stored.images("h_star") - found.images("h_star")).mean() > TOLERANCES["h_star"]:
        raise ElementsError("Its h* for each image is not what its scores give.")


def _recompute(entry: Entry, folder: Path, board: Board) -> None:
    track = TRACKS[entry.track]
    bench = board.bench(track.dataset, secret=entry.tier == "method rerun")
    with tempfile.TemporaryDirectory() as scratch:
        for relative in entry.files:
            (Path(scratch) / relative).parent.mkdir(parents=True, exist_ok=True)
            source = folder / relative if (folder / relative).exists() else fetch(entry, relative)
            shutil.copyfile(source, Path(scratch) / relative)
        if entry.reference:
            runs = [reference_row(entry.reference, bench, track)]
        else:
            runs = [read_submission(Path(scratch) / f"run-{number}") for number in range(len(entry.reports))]
            if entry.tier not in ("method rerun", earned := check_runs(runs, track, entry.control)):
                raise ElementsError(f"It claims the tier '{entry.tier}', but its files earn '{earned}'.")
        if len(runs) != len(entry.reports):
            raise ElementsError("It has more reports than runs.")
        for stored, found in zip(entry.reports, score_runs(runs, bench, track), strict=True):
            _compare(stored, found)


def check(board: Board, folders: Sequence[Path] = (), *, recompute: bool = True) -> Iterator[tuple[str, bool, str]]:
    """For each entry: its name, whether it passed, and what was verified or what is wrong."""
    for folder in folders or board.folders():
        if is_only_litter(folder):
            continue
        try:
            entry = read_entry(folder, board)
            if entry.tier == "method rerun" and board.secret is None:
                outcome = "matches the maintainers' record; its figures need the secret seed"
            elif not recompute:
                outcome = "files and seal match; figures not recomputed"
            else:
                _recompute(entry, folder, board)
                prepare(entry, folder)
                outcome = f"figures recomputed ({entry.tier})"
        except Exception as error:  # whatever a stranger's files set off, it is that entry's failure alone
            yield entry_name(folder), False, str(error) if isinstance(error, ElementsError) else repr(error)
        else:
            yield entry_name(folder), True, outcome
