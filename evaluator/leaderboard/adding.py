"""Making entries: from submissions, from a method, and the baselines."""

import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from elements_gen import ElementsError, checksum, first_problem, hub_call, write_text

from ..backbones.loading import BackboneName, as_spec
from ..bench.bench import Bench
from ..methods.runner import Method, fit_seeds, oracle
from ..reports.report import Report
from ..scoring import score
from ..scoring.evaluation import bench_for
from ..submissions.projection import Projection
from ..submissions.schema import FILE as SUBMISSION_FILE
from ..submissions.submission import Submission, describe, read_submission
from ..submissions.tables import Table
from . import tracks
from .board import Board
from .entries import (
    FILE,
    MAX_HUB_BYTES,
    MAX_LOCAL_BYTES,
    MAX_SEEDS,
    RANKED_SEEDS,
    Entry,
    Tier,
    entry_name,
    read_entry,
    slim,
)
from .tracks import Track, find_track


def reference_row(name: str, bench: Bench, track: Track) -> Submission:
    if name == "oracle":
        return oracle(bench)
    ids = [one for part in (("task", "train"), (track.on, "test")) for one in bench.rows(*part).ids]
    table = Table("Chance", ids, bench.vocabulary.concepts, np.zeros((len(ids), len(bench.vocabulary.concepts))))
    return Submission(describe(name="chance", scale="logit", trained_on="none"), table)


def check_runs(runs: Sequence[Submission], track: Track, control: bool) -> Tier:
    """That the runs are seeds of one method which keep the track's rules. Gives the tier that their form earns."""
    for run in runs:
        declared = run.about.trained_on, run.about.labels
        if run.own_labels or declared not in ((track.trained_on, track.labels), ("none", None)):
            raise ElementsError(
                f"{run.about.name} declares trained_on: {declared[0]} and labels: {declared[1]}. {track.rules} "
                f"So it needs trained_on: {track.trained_on}"
                + (f" and labels: {track.labels}." if track.labels else ".")
            )
        if not control and run.about.unlabelled and not track.unlabelled:
            raise ElementsError(f"{run.about.name} saw unlabelled task images. {track.rules}")
        spec = run.about.backbone
        if spec and (spec.source, spec.name) == ("builtin", "synthetic"):
            raise ElementsError("The synthetic backbone reads the true concepts, so it cannot enter.")
        if spec and spec.name == "cnn" and (track.trained_on != "task" or track.labels):
            raise ElementsError(
                "The cnn backbone is trained on the task's true labels, which this track does not allow."
            )
    shared = {"method", "backbone", "trained_on", "labels", "unlabelled"}
    kinds = {(type(run.scorer), run.about.model_dump_json(include=shared)) for run in runs}
    if len(kinds) > 1:
        raise ElementsError(
            "The runs of an entry must share one method, backbone, training and form. Enter the others apart."
        )
    if len(runs) > 1 and len({run.about.seed for run in runs} - {None}) < len(runs):
        raise ElementsError("Each run needs a `seed` of its own in its submission.yaml.")
    contents = {_content(run.scorer) for run in runs}
    if len(contents) < len(runs) and runs[0].about.trained_on != "none":
        raise ElementsError("Two runs are copies of each other. Fit each seed on training rows resampled anew.")
    return "self-reported" if isinstance(runs[0].scorer, Table) else "scores verified, training declared"


def _content(scorer: Projection | Table) -> bytes:
    """Equal for copies, in whichever order a table's rows and columns stand."""
    if isinstance(scorer, Table):
        return scorer.values[np.argsort(scorer.ids or [])][:, np.argsort(scorer.columns)].tobytes()
    return b"".join(layer.weight.cpu().numpy().tobytes() for layer in (*scorer.hidden, scorer.output))


def score_runs(runs: Sequence[Submission], bench: Bench, track: Track) -> list[Report]:
    reports = [score(run, bench_for(run, bench), track.on) for run in runs]
    return [slim(report, first=number == 0) for number, report in enumerate(reports)]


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
    **fields: Any,
) -> Path:
    """Score `runs` on the track's data and write their entry. `fields` are `url`, `control`, `hub` and `reference`."""
    track = find_track(track_name)
    if not 1 <= len(runs) <= MAX_SEEDS:
        raise ElementsError(f"An entry has 1 to {MAX_SEEDS} runs, and is ranked from {RANKED_SEEDS}.")
    fields["control"] = fields.get("control", False) or runs[0].about.method == "class-readback"
    tier, bench = check_runs(runs, track, fields["control"]), board.bench(track.dataset, secret=rerun)
    name = name or runs[0].about.method or runs[0].about.name
    folder = board.root / track_name / _slug(name + " rerun" * rerun, runs[0])
    if folder.exists() and not (replace and (folder / FILE).is_file()):
        raise ElementsError(f"{folder} exists. Choose another --name, or pass --replace if the entry is yours.")
    with tempfile.TemporaryDirectory() as scratch:
        staged, stored = Path(scratch), list(runs)
        for number, run in enumerate([] if fields.get("reference") else runs):
            backbone = bench_for(run, bench).backbone
            saved = run.changed(backbone=backbone and backbone.spec).save(staged / f"run-{number}")
            shutil.rmtree(saved / ".elements")
            stored[number] = read_submission(saved)
        files = {path.relative_to(staged).as_posix(): path for path in sorted(staged.rglob("*")) if path.is_file()}
        try:
            entry = Entry(
                track=track_name,
                name=name,
                tier="method rerun"
                if rerun
                else "scores verified, training declared"
                if fields.get("reference")
                else tier,
                files={relative: checksum(path) for relative, path in files.items()},
                reports=score_runs(stored, bench, track),
                **fields,
            )
        except ValidationError as error:
            raise ElementsError(str(first_problem(error))) from None
        entry.seal = entry.derived_seal()
        write_text(staged / FILE, entry.model_dump_json() + "\n")
        large = [path for path in files.values() if path.name != SUBMISSION_FILE]
        if entry.hub:
            for path in large:
                fetch(entry, path.relative_to(staged).as_posix())
                path.unlink()
        elif sum(path.stat().st_size for path in (*files.values(), staged / FILE)) > MAX_LOCAL_BYTES:
            kept = Path(shutil.copytree(staged, Path(tempfile.mkdtemp(prefix="elements-upload-"), folder.name)))
            raise ElementsError(
                f"The entry is larger than {MAX_LOCAL_BYTES >> 20} MB. Upload the contents of {kept} to a dataset "
                "repository on the Hub, and run this again with --hub OWNER/NAME@COMMIT."
            )
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(staged, folder)
        folder.chmod(folder.parent.stat().st_mode)
    if rerun:
        board.record.reruns[entry_name(folder)] = entry.seal
        board.save_record()
    read_entry(folder, board)
    return folder


def fetch(entry: Entry, relative: str) -> Path:
    """One of the entry's files from its pinned commit on the Hub."""
    from huggingface_hub import hf_hub_download

    repo_id, _, commit = (entry.hub or "").partition("@")
    where: dict[str, Any] = {"repo_id": repo_id, "filename": relative, "repo_type": "dataset", "revision": commit}
    name = f"{entry.hub}/{relative}"
    if hub_call(name, lambda: hf_hub_download(**where, dry_run=True)).file_size > MAX_HUB_BYTES:
        raise ElementsError(f"{name} is larger than the limit of {MAX_HUB_BYTES >> 30} GB.")
    path = Path(hub_call(name, lambda: hf_hub_download(**where)))
    if checksum(path) != entry.files[relative]:
        raise ElementsError(f"{name} is not the file that was scored: its checksum differs.")
    return path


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
