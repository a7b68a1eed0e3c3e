"""An entry, fitted again from the records of its runs."""

from collections.abc import Iterator
from pathlib import Path

from elements_gen import ElementsError, Part

from ..bench.bench import Bench
from ..running.plans import Options
from ..running.reproducing import Reproduction, planned_again, record_of, reproduced
from .board import Board
from .entries import read_entry
from .runs import stored_runs


def reproduce_entry(
    folder: Path, data: str | None, method: str | None, options: Options, secret_seed: Path | None, device: str
) -> Iterator[tuple[Path, Reproduction]]:
    """Each run's folder, and how its figures compare with the entry's. Without `data`, the track's is drawn."""
    board = Board(folder.absolute().parent.parent, secret_seed, device)
    entry = read_entry(folder.absolute(), board)
    track, is_secret = entry.rules, entry.tier == "method rerun"
    if not entry.files:
        raise ElementsError(f"{entry.name} is no fitted model. `elements leaderboard check` works its figures out.")
    if is_secret and board.secret is None:
        raise ElementsError(f"{entry.name} was fitted on secret data. Pass --secret-seed.")
    with stored_runs(entry, folder) as runs:
        for number, (run, stored) in enumerate(zip(runs, entry.reports, strict=True)):
            precision = record_of(run)["precision"]
            if stored.provenance.get("run") != record_of(run):
                raise ElementsError(f"The entry shows another record than run-{number} holds.")
            scoring = Bench(data, None, device=device) if data else board.bench(track.task(number), is_secret)
            bench = scoring if precision == "fp32" else Bench(scoring.data, None, device=device, precision=precision)
            planned, test = planned_again(run, bench, method, options), Part(track.on, "test")
            yield folder / f"run-{number}", reproduced(planned, stored, scoring, test, entry.outdated_metrics)
