"""Making entries: from submissions, from trained models, and from a method."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from elements_gen import ElementsError
from elements_gen.common.files import WORK, checksum
from elements_gen.common.yaml_files import first_problem

from ..backbones.loading import BackboneName, as_spec
from ..bench.bench import Bench
from ..methods.catalogue import Method, method_reads
from ..methods.runner import fit_seeds
from ..scoring.evaluate import with_pinned_backbone
from ..scoring.live_submissions import module_submission
from ..scoring.score import score_only
from ..submissions.projection import Projection
from ..submissions.schema import FILE as SUBMISSION_FILE
from ..submissions.submission import Submission, read_submission
from .board import Board
from .entries import FILE, MAX_LOCAL_BYTES, MAX_SEEDS, RANKED_SEEDS, Entry, entry_name, read_entry, write_entry
from .hub_files import fetch, uploaded
from .runs import check_runs, score_runs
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
        raise ElementsError(f"{folder} exists. Choose another name, or ask to `replace` it if the entry is yours.")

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
    track, rerun = find_track(track_name), board.secret is not None
    spec = None if method_reads(method) == "images" else as_spec(backbone)
    bench = board.bench(track.dataset, secret=rerun).with_backbone(spec)
    allowance = track.allowance | ({"unlabelled": True} if fields.get("control") else {})
    return add(board, track_name, fit_seeds(method, bench, seeds, **allowance), rerun=rerun, **fields)


def enter(
    models: Sequence[Any],
    track: str,
    *,
    name: str,
    root: str | Path = "leaderboard",
    url: str | None = None,
    hub: str | None = None,
    replace: bool = False,
    **options: Any,
) -> Path:
    """Make a leaderboard entry of trained models, ready for a pull request.

    The call declares that they were trained on what the track allows, and on nothing else.

    Args:
        models: One for each seed, and at least three for a rank: modules, which are exported, or submissions.
        track: The track's name.
        name: The method's name.
        root: The leaderboard's folder.
        url: An https link to the paper or the code.
        hub: `owner/name` of a public dataset repository to upload the files to. Entries of over 1 MB need one.
        replace: Whether your entry of the same name may be replaced.
        options: For modules: `scale`, and any other argument of `evaluate` that describes the model, such as `layer`.

    Returns:
        The entry's folder.
    """
    rules, board = find_track(track), Board(root)
    if not isinstance(models, Sequence):
        raise ElementsError("Give a list of models, with one for each seed.")
    declared: dict[str, Any] = {"trained_on": rules.trained_on, "labels": rules.labels, "method": name, "name": name}

    def submission(model: Any, seed: int) -> Submission:
        if isinstance(model, Submission):
            if options:
                raise ElementsError(f"`{min(options)}` goes with a module. A submission describes itself.")
            return model.changed(seed=seed) if model.about.seed is None else model
        if not callable(model) or isinstance(model, Projection):
            raise ElementsError(
                f"A {type(model).__name__} cannot enter. Give modules, or submissions as `fit` makes them."
            )
        about: dict[str, Any] = declared | options | {"seed": seed}
        bench = board.bench(rules.dataset)
        run = module_submission(model, bench, **about)
        if seed == 0:  # tried live, so that a fault of the model is not taken for one of its export
            score_only(["auroc"], run, bench)
        return run

    runs = [submission(model, seed) for seed, model in enumerate(models)]
    return add(board, track, runs, name=name, url=url, hub=hub, replace=replace)
