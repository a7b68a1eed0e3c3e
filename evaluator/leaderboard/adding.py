"""Making entries: from submissions, from a method, and the baselines."""

import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from elements_gen import WORK, ElementsError, checksum, first_problem

from ..backbones.loading import BackboneName, as_spec
from ..bench.bench import Bench
from ..methods.runner import Method, fit_seeds
from ..scoring.evaluate import with_pinned_backbone
from ..submissions.schema import FILE as SUBMISSION_FILE
from ..submissions.submission import Submission, read_submission
from . import tracks
from .board import Board
from .entries import FILE, MAX_LOCAL_BYTES, MAX_SEEDS, RANKED_SEEDS, Entry, entry_name, read_entry, write_entry
from .hub_files import fetch, uploaded
from .runs import check_runs, reference_row, score_runs
from .tracks import find_track


def _slug(name: str, run: Submission) -> str:
    backbone = run.about.backbone
    short = re.split(r"\.|_patch", Path(backbone.name).name)[0] if backbone else ""
    return re.sub(r"[^a-z0-9_]+", "-", f"{name[:60]} {short[:39]}".lower()).strip("-_") or "entry"


def add(
    board: Board,
    track_name: str,
    runs: Sequence[Submission],
    *,
    name: str | None = None,
    replace: bool = False,
    rerun: bool = False,
    control: bool = False,
    reference: str | None = None,
    url: str | None = None,
    hub: str | None = None,
) -> Path:
    """Score the seeds of one method on a track's data, and write their entry.

    Args:
        board: The leaderboard.
        track_name: The track.
        runs: A submission for each seed.
        name: By default, the method's.
        replace: Whether an entry of that name may be replaced.
        rerun: Whether a maintainer fitted the runs on the secret data.
        control: Whether it is shown for comparison, and never ranked.
        reference: "oracle" or "chance", for the two rows that need no files.
        url: A link to the paper or the code.
        hub: `owner/name` of a public dataset repository to upload the files to, or `owner/name@commit` of one that
            holds them already.

    Returns:
        The entry's folder.
    """
    track = find_track(track_name)
    if not 1 <= len(runs) <= MAX_SEEDS:
        raise ElementsError(f"An entry has 1 to {MAX_SEEDS} runs, and is ranked from {RANKED_SEEDS}.")
    control = control or runs[0].about.method == "class-readback"
    check_runs(runs, track, control)
    upload_to = hub if hub and "@" not in hub else None
    name = name or runs[0].about.method or runs[0].about.name
    folder = board.root / track_name / _slug(f"{name} rerun" if rerun else name, runs[0])
    if folder.exists() and not (replace and (folder / FILE).is_file()):
        raise ElementsError(f"{folder} exists. Choose another --name, or pass --replace if the entry is yours.")

    bench = board.bench(track.dataset, secret=rerun)
    with tempfile.TemporaryDirectory() as scratch:
        staged = Path(scratch)
        stored_runs = runs if reference else _staged_runs(runs, bench, staged)
        tier = "scores verified, training declared" if reference else check_runs(stored_runs, track, control)
        files = [path for path in sorted(staged.rglob("*")) if path.is_file()]
        fields = {
            "track": track_name,
            "name": name,
            "url": url,
            "control": control,
            "tier": "method rerun" if rerun else tier,
        }
        checksums = {path.relative_to(staged).as_posix(): checksum(path) for path in files}
        reports = score_runs(stored_runs, bench, track, control)
        try:
            entry = Entry.model_validate(
                dict(fields, reference=reference, hub=None if upload_to else hub, files=checksums, reports=reports)
            )
        except ValidationError as error:
            raise ElementsError(str(first_problem(error))) from None
        if upload_to:
            entry = uploaded(entry, staged, entry_name(folder), upload_to)
        seal = write_entry(entry, staged)
        _keep_small(entry, staged)
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(staged, folder)
        folder.chmod(folder.parent.stat().st_mode)
    if rerun:
        board.record_rerun(entry_name(folder), seal)
    read_entry(folder, board)
    return folder


def _staged_runs(runs: Sequence[Submission], bench: Bench, staged: Path) -> list[Submission]:
    """Save the runs and read them back, so that what is scored is what is stored."""
    stored = []
    for number, run in enumerate(runs):
        folder = with_pinned_backbone(run, bench).save(staged / f"run-{number}")
        shutil.rmtree(folder / WORK)
        stored.append(read_submission(folder))
    return stored


def _keep_small(entry: Entry, staged: Path) -> None:
    """Leave out the files that are on the Hub. Without a Hub repository, refuse an entry that needs one."""
    if entry.hub:
        for relative in entry.files:
            if Path(relative).name != SUBMISSION_FILE:
                fetch(entry, relative)
                (staged / relative).unlink()
    elif sum((staged / relative).stat().st_size for relative in (*entry.files, FILE)) > MAX_LOCAL_BYTES:
        raise ElementsError(
            f"The entry is larger than {MAX_LOCAL_BYTES >> 20} MB. Pass --hub OWNER/NAME, and its files are uploaded "
            "to that public dataset repository on the Hugging Face Hub."
        )


def add_method(
    board: Board,
    track_name: str,
    method: str | Method,
    backbone: BackboneName,
    seeds: int = RANKED_SEEDS,
    **fields: Any,
) -> Path:
    """Fit a method over seeds and enter it. With the board's secret seed, that is a rerun on secret data."""
    track, rerun, spec = find_track(track_name), board.secret is not None, as_spec(backbone)
    bench = board.bench(track.dataset, secret=rerun).with_backbone(spec)
    allowance = track.allowance | ({"unlabelled": True} if fields.get("control") else {})
    return add(board, track_name, fit_seeds(method, bench, seeds, **allowance), rerun=rerun, **fields)


def add_baselines(board: Board, backbone: BackboneName, names: Sequence[str] = ()) -> Iterator[Path]:
    for name in names or tracks.TRACKS:
        track = find_track(name)
        for reference in ("oracle", "chance") if board.secret is None else ():
            run = reference_row(reference, board.bench(track.dataset), track)
            yield add(board, name, [run], reference=reference, control=True, replace=True)
        # Each method, and whether it is a control: the two tricks are, unless the track invites one.
        methods = {"random": True, "pcbm": False, "pcbm-svm": False, "rescaled": not track.unlabelled}
        if name != "near-exists":  # these two need every label of a row
            methods |= {"lfcbm": False, "class-readback": True}
        for method, control in methods.items():
            yield add_method(board, name, method, backbone, control=control, replace=True)
