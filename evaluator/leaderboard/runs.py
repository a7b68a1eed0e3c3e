"""The runs of an entry: the track's rules for them, reading them back, and scoring them."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from elements_gen import ElementsError, Part

from ..bench.bench import Bench
from ..reports.report import Report
from ..running.fits import oracle
from ..scoring.score import score
from ..submissions.submission import Submission, describe, read_submission
from ..submissions.tables import Table
from .board import Board
from .entries import Entry, Tier, require_seeds, slim
from .hub_files import fetch
from .tracks import Track


def reference_row(name: str, bench: Bench, track: Track) -> Submission:
    if name == "oracle":
        return oracle(bench)
    ids = [row_id for part in (("task", "train"), (track.on, "test")) for row_id in bench.rows(*part).ids]
    table = Table("Chance", ids, bench.vocabulary.concepts, np.zeros((len(ids), len(bench.vocabulary.concepts))))
    return Submission(describe(name="chance", scale="logit", trained_on="none"), table)


def check_runs(runs: Sequence[Submission], track: Track, control: bool) -> Tier:
    """That the runs keep the track's rules. Gives the tier that their form earns."""
    for run in runs:
        _check_rules(run, track, control)
    if len({type(run.scorer) for run in runs}) > 1:
        raise ElementsError("The runs of an entry must share one form: a table, a projection or a network.")
    fingerprints = [
        (fingerprint, run.about.backbone and run.about.backbone.sha256)
        for run in runs
        if (fingerprint := run.scorer.fingerprint()) is not None
    ]
    if len(set(fingerprints)) < len(fingerprints) and runs[0].about.trained_on != "none":
        raise ElementsError("Two runs are copies of each other. Fit each seed on training rows resampled anew.")
    return "scores verified, training declared" if runs[0].scorer.can_be_rerun else "self-reported"


def _check_rules(run: Submission, track: Track, control: bool) -> None:
    about, record, allowed = run.about, run.about.run or {}, track.allowance
    declared = {(about.trained_on, about.labels)}
    if "code" in record and not (record.get("built_in") and about.trained_on == "none"):
        declared.add((record.get("trained_on"), record.get("labels")))
    for domain, labels in declared - {(allowed.trained_on, allowed.labels), ("none", None)}:
        needed_labels = f" and labels: {allowed.labels}" if allowed.labels else ""
        raise ElementsError(
            f"{about.name} declares trained_on: {domain} and labels: {labels}. {track.rules} "
            f"So it needs trained_on: {allowed.trained_on}{needed_labels}."
        )
    if run.own_labels:
        raise ElementsError(f"{about.name} declares labels of its own. {track.rules}")
    if not control and about.unlabelled and not allowed.unlabelled:
        raise ElementsError(f"{about.name} saw unlabelled task images. {track.rules}")
    if not control and about.used_classes and not allowed.classes:
        raise ElementsError(f"{about.name} was trained with classes. {track.rules}")
    if record.get("search", {}).get("chosen_on") == "validation" and not allowed.validation:
        raise ElementsError(f"{about.name} chose its options on validation rows. {track.rules} Fit it with --track.")
    spec = about.backbone
    if spec and (spec.source, spec.name) == ("builtin", "synthetic"):
        raise ElementsError("The synthetic backbone reads the true concepts, so it cannot enter.")
    if spec and spec.name == "cnn" and (allowed.trained_on != "task" or allowed.labels):
        raise ElementsError("The cnn backbone is trained on the task's true labels, which this track does not allow.")


def benches_of(board: Board, track: Track, count: int, secret: bool) -> list[Bench]:
    """One for each run."""
    return [board.bench(track.task(number), secret) for number in range(count)]


def score_runs(runs: Sequence[Submission], benches: list[Bench], track: Track, control: bool) -> list[Report]:
    reports, test = [], Part(track.on, "test")
    for number, (run, bench) in enumerate(zip(runs, benches, strict=True)):
        if (run.about.run or {}).get("dataset_digest", bench.data.digest) != bench.data.digest:
            raise ElementsError(f"{run.about.name} was fitted on other data than the track's. Fit it with --track.")
        report = score(run, bench, test)
        _check_figures(report, track, control)
        reports.append(slim(report, track.ranked_by, first=number == 0))
        require_seeds(reports, reports[0].name, track)
    return reports


def _check_figures(report: Report, track: Track, control: bool) -> None:
    for key in ("h_star", track.ranked_by):
        if report.metric(key).value is None:
            raise ElementsError(f"{report.name} has no {key}, which this track needs. {report.metric(key).reason}")
    if track.ranked_by == "intervention" and report.intervention.remarks.get("covers") == "scores" and not control:
        raise ElementsError(
            f"{report.name} hands over no head, and this track corrects concepts through the entry's own. "
            "Give a projection a `head`, or a network `intervene`."
        )
    matched_on = report.dead_columns.remarks.get("matched_on")
    allowed = {f"{track.allowance.trained_on}/{split}" for split in ("train", "validation")}
    if matched_on and not set(matched_on.split(", ")) <= allowed:
        raise ElementsError(f"{report.name} had its columns matched on {matched_on}. {track.rules}")


@contextmanager
def stored_runs(entry: Entry, folder: Path) -> Iterator[list[Submission]]:
    """The entry's submissions, with any files that are on the Hub."""
    with tempfile.TemporaryDirectory() as scratch:
        for relative in entry.files:
            copy = Path(scratch, relative)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / relative if (folder / relative).exists() else fetch(entry, relative), copy)
        yield [read_submission(Path(scratch, f"run-{number}")) for number in range(len(entry.reports))]


def score_again(entry: Entry, folder: Path, board: Board) -> list[Report]:
    """The reports that the entry's files give today."""
    track = entry.rules
    benches = benches_of(board, track, len(entry.reports), secret=entry.tier == "method rerun")
    if entry.reference:
        return score_runs([reference_row(entry.reference, bench, track) for bench in benches], benches, track, True)
    with stored_runs(entry, folder) as runs:
        earned = check_runs(runs, track, entry.control)
        if entry.tier not in ("method rerun", earned):
            raise ElementsError(f"It claims the tier '{entry.tier}', but its files earn '{earned}'.")
        return score_runs(runs, benches, track, entry.control)
