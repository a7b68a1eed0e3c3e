"""Making entries: from submissions, from trained models, and from a method."""

import dataclasses
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from elements_gen import ElementsError, Part
from elements_gen.common.files import WORK, checksum
from elements_gen.common.yaml_files import first_problem

from ..backbones.loading import BackboneName
from ..bench.bench import Bench
from ..methods.allowance import Allowance
from ..methods.catalogue import MethodSource, find_method
from ..running.fits import models_of
from ..running.plans import Candidates, Options, Plan, plan
from ..scoring.evaluate import with_pinned_backbone
from ..scoring.live_submissions import module_submission
from ..submissions.projection import Projection
from ..submissions.schema import FILE as SUBMISSION_FILE
from ..submissions.submission import Submission, read_submission
from .board import Board
from .entries import FILE, MAX_LOCAL_BYTES, MAX_SEEDS, RANKED_SEEDS, Entry, entry_name, read_entry, write_entry
from .hub_files import fetch, uploaded
from .runs import benches_of, check_runs, reference_row, score_runs
from .tracks import Track, find_track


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
    benchmark, track = find_track(track_name, board.benchmarks)
    if not 1 <= len(runs) <= MAX_SEEDS:
        raise ElementsError(f"An entry has 1 to {MAX_SEEDS} runs, and is ranked from {RANKED_SEEDS}.")
    control = control or runs[0].about.method == "class-readback"
    check_runs(runs, track, control)
    upload_to = hub if hub and "@" not in hub else None
    name = name or runs[0].about.method or runs[0].about.name
    folder = board.root / track_name / _slug(f"{name} rerun" if rerun else name, runs[0])
    if folder.exists() and not (replace and (folder / FILE).is_file()):
        raise ElementsError(f"{folder} exists. Choose another name, or ask to `replace` it if the entry is yours.")

    benches = benches_of(board, track, len(runs), secret=rerun)
    with tempfile.TemporaryDirectory() as scratch:
        staged = Path(scratch)
        stored_runs = runs if reference else _staged_runs(runs, benches, staged)
        tier = "scores verified, training declared" if reference else check_runs(stored_runs, track, control)
        files = [path for path in sorted(staged.rglob("*")) if path.is_file()]
        fields = {
            "benchmark": benchmark.version,
            "track": track_name,
            "name": name,
            "url": url,
            "control": control,
            "tier": "method rerun" if rerun else tier,
        }
        checksums = {path.relative_to(staged).as_posix(): checksum(path) for path in files}
        reports = score_runs(stored_runs, benches, track, control)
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


def _staged_runs(runs: Sequence[Submission], benches: list[Bench], staged: Path) -> list[Submission]:
    """Save the runs and read them back, so that what is scored is what is stored."""
    stored = []
    for number, (run, bench) in enumerate(zip(runs, benches, strict=True)):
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


def track_plans(
    board: Board, track: Track, method: MethodSource, seeds: int, allowance: Allowance, **settings: Any
) -> list[Plan]:
    """Seed i on the track's task i. With the board's secret seed, the tasks are secret. `settings` are `plan`'s."""
    benches, found = benches_of(board, track, seeds, secret=board.secret is not None), find_method(method)
    return [plan(found, bench, allowance, seed=seed, **settings) for seed, bench in enumerate(benches)]


def add_method(
    board: Board,
    track_name: str,
    method: MethodSource,
    backbone: BackboneName,
    seeds: int = RANKED_SEEDS,
    options: Options | None = None,
    search: Candidates | None = None,
    **fields: Any,
) -> Path:
    """Fit a method over seeds and enter it. With the board's secret seed, that is a rerun on secret data."""
    track = board.track(track_name)
    allowance = dataclasses.replace(track.allowance, unlabelled=True) if fields.get("control") else track.allowance
    plans = track_plans(board, track, method, seeds, allowance, backbone=backbone, options=options, search=search)
    return add(board, track_name, models_of(plans, None), rerun=board.secret is not None, **fields)


def add_baselines(
    board: Board, backbone: BackboneName, tracks: Sequence[str] = (), methods: Sequence[str] = ()
) -> Iterator[Path]:
    """Enter `methods`, or else the two reference rows and each track's baselines, on `tracks` or on the newest."""
    for track in map(board.track, tracks) if tracks else board.benchmarks[-1].tracks:
        for reference in ("oracle", "chance") if board.secret is None and not methods else ():
            run = reference_row(reference, board.bench(track.task(0)), track)
            yield add(board, track.name, [run], reference=reference, control=True, replace=True)
        for method in methods or track.baselines:
            yield add_method(board, track.name, method, backbone, control=track.is_control(method), replace=True)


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
    board = Board(root)
    rules = board.track(track)
    if not isinstance(models, Sequence):
        raise ElementsError("Give a list of models, with one for each seed.")
    allowed = rules.allowance
    declared = {"trained_on": allowed.trained_on, "labels": allowed.labels, "method": name, "name": name}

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
        bench = board.bench(rules.task(seed))
        run = module_submission(model, bench, **about)
        if seed == 0:  # tried live, so that a fault of the model is not taken for one of its export
            run.scorer.outputs(bench.views.through(run.about.backbone).sample_images(Part(rules.on, "test"), 8))
        return run

    runs = [submission(model, seed) for seed, model in enumerate(models)]
    return add(board, track, runs, name=name, url=url, hub=hub, replace=replace)
