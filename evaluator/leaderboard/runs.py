"""The runs of an entry: the track's rules for them, reading them back, and scoring them."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from elements_gen import ElementsError, Part

from ..bench.bench import Bench
from ..bench.images import SampleImages
from ..methods.runner import oracle
from ..reports.report import Report
from ..scoring.score import score
from ..submissions.submission import Submission, describe, read_submission
from ..submissions.tables import Table
from .board import Board
from .entries import Entry, Tier, slim
from .hub_files import fetch
from .tracks import TRACKS, Track

_BATCH_TOLERANCE = 1e-2


def reference_row(name: str, bench: Bench, track: Track) -> Submission:
    if name == "oracle":
        return oracle(bench)
    ids = [row_id for part in (("task", "train"), (track.on, "test")) for row_id in bench.rows(*part).ids]
    table = Table("Chance", ids, bench.vocabulary.concepts, np.zeros((len(ids), len(bench.vocabulary.concepts))))
    return Submission(describe(name="chance", scale="logit", trained_on="none"), table)


def check_runs(runs: Sequence[Submission], track: Track, control: bool) -> Tier:
    """That the runs are seeds of one method which keep the track's rules. Gives the tier that their form earns."""
    for run in runs:
        _check_rules(run, track, control)
    if len(set(map(_what_seeds_share, runs))) > 1:
        raise ElementsError(
            "The runs of an entry must share one method, backbone, training and form. Enter the others apart."
        )
    if len(runs) > 1 and len({run.about.seed for run in runs} - {None}) < len(runs):
        raise ElementsError("Each run needs a `seed` of its own in its submission.yaml.")
    fingerprints = [
        (fingerprint, run.about.backbone and run.about.backbone.sha256)
        for run in runs
        if (fingerprint := run.scorer.fingerprint()) is not None
    ]
    if len(set(fingerprints)) < len(fingerprints) and runs[0].about.trained_on != "none":
        raise ElementsError("Two runs are copies of each other. Fit each seed on training rows resampled anew.")
    return "scores verified, training declared" if runs[0].scorer.can_be_rerun else "self-reported"


def _what_seeds_share(run: Submission) -> tuple[type, str]:
    """Each seed may have fine-tuned the backbone's weights in its own way."""
    about = run.about
    if about.backbone and about.backbone.is_local:
        about = about.model_copy(
            update={"backbone": about.backbone.model_copy(update={"sha256": None, "revision": None})}
        )
    shared = {"method", "backbone", "trained_on", "labels", "unlabelled", "match"}
    return type(run.scorer), about.model_dump_json(include=shared)


def _check_rules(run: Submission, track: Track, control: bool) -> None:
    about = run.about
    if run.own_labels or (about.trained_on, about.labels) not in ((track.trained_on, track.labels), ("none", None)):
        needed_labels = f" and labels: {track.labels}" if track.labels else ""
        raise ElementsError(
            f"{about.name} declares trained_on: {about.trained_on} and labels: {about.labels}. {track.rules} "
            f"So it needs trained_on: {track.trained_on}{needed_labels}."
        )
    if not control and about.unlabelled and not track.unlabelled:
        raise ElementsError(f"{about.name} saw unlabelled task images. {track.rules}")
    if not control and about.used_classes and not track.allows_classes:
        raise ElementsError(f"{about.name} was trained with classes. {track.rules}")
    spec = about.backbone
    if spec and (spec.source, spec.name) == ("builtin", "synthetic"):
        raise ElementsError("The synthetic backbone reads the true concepts, so it cannot enter.")
    if spec and spec.name == "cnn" and (track.trained_on != "task" or track.labels):
        raise ElementsError("The cnn backbone is trained on the task's true labels, which this track does not allow.")


def score_runs(runs: Sequence[Submission], bench: Bench, track: Track, control: bool) -> list[Report]:
    reports = []
    for number, run in enumerate(runs):
        report = score(run, bench, track.on)
        _check_figures(report, track, control)
        if run.scorer.can_be_rerun:
            _check_one_image_at_a_time(run, bench.with_backbone(run.about.backbone), Part(track.on, "test"))
        reports.append(slim(report, track.ranked_by, first=number == 0))
    return reports


def _check_one_image_at_a_time(run: Submission, bench: Bench, test: Part) -> None:
    """A model that reads the rest of its batch would learn from the test images."""
    alone, among_others = (
        run.scorer.outputs(SampleImages(bench.data, test, count, bench.backbone, bench.device)).scores
        for count in (1, 8)
    )
    if (alone[0] - among_others[0]).abs().max() > _BATCH_TOLERANCE * among_others.abs().max():
        raise ElementsError(f"{run.about.name} scores an image differently beside other images. Each must stand alone.")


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
    if matched_on and not matched_on.startswith(f"{track.trained_on}/"):
        raise ElementsError(f"{report.name} had its columns matched on {matched_on}. {track.rules}")


def score_again(entry: Entry, folder: Path, board: Board) -> list[Report]:
    """The reports that the entry's files give today."""
    track = TRACKS[entry.track]
    bench = board.bench(track.dataset, secret=entry.tier == "method rerun")
    if entry.reference:
        return score_runs([reference_row(entry.reference, bench, track)], bench, track, entry.control)
    with tempfile.TemporaryDirectory() as scratch:
        for relative in entry.files:
            copy = Path(scratch, relative)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / relative if (folder / relative).exists() else fetch(entry, relative), copy)
        runs = [read_submission(Path(scratch, f"run-{number}")) for number in range(len(entry.reports))]
        earned = check_runs(runs, track, entry.control)
        if entry.tier not in ("method rerun", earned):
            raise ElementsError(f"It claims the tier '{entry.tier}', but its files earn '{earned}'.")
        return score_runs(runs, bench, track, entry.control)
