"""Commands that fit one method, and that fit it again from its record."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, echo

import evaluator
from elements_gen import ElementsError

from . import options
from .options import DEFAULT_BACKBONE, Backbone, Device, Labels, MethodOptions, Name, Out, Precision, Scheduler, Search
from .scoring import runs_in

if TYPE_CHECKING:
    from ..running.reproducing import Reproduction


def fit(
    method: Annotated[str, Argument(help="A method's name, such as pcbm, lfcbm or joint, or FILE.py:FUNCTION.")],
    out: Out,
    data: Annotated[str | None, Option(help="A dataset folder or Hub dataset.")] = None,
    track: Annotated[str | None, Option(help="A leaderboard track, which sets the data and what may be seen.")] = None,
    backbone: Backbone = DEFAULT_BACKBONE,
    trained_on: Annotated[str | None, Option(help="The domain to fit on; task by default.")] = None,
    labels: Labels = None,
    unlabelled: Annotated[bool, Option("--unlabelled", help="Allow the task's train images, unlabelled.")] = False,
    classes: Annotated[bool, Option(help="Allow the classes of the training rows.")] = True,
    seeds: Annotated[int | None, Option(min=1, max=100, help="Resample the rows: OUT/seed-0 and so on.")] = None,
    head: Annotated[bool, Option("--head", help="Add a sparse elastic-net head, for h_own.")] = False,
    option: MethodOptions = None,
    search: Search = None,
    name: Name = None,
    scheduler: Scheduler = None,
    device: Device = "auto",
    precision: Precision = "fp32",
) -> None:
    """Fit a method, and write its submission with a record of the run. A rerun fits only what is missing."""
    from ..leaderboard.adding import track_plans
    from ..leaderboard.board import Board
    from ..methods.allowance import Allowance
    from ..running.execution import execute
    from ..running.fits import execute_seeds, seed_folder
    from ..running.plans import plan

    if bool(track) == bool(data) or (track and (trained_on or labels or unlabelled)):
        raise ElementsError("Pass --data, or else --track with no --trained-on, --labels or --unlabelled.")
    settings: dict[str, Any] = {"backbone": options.backbone_from(backbone), "head": head, "name": name}
    settings |= {"options": options.method_options(option), "search": options.candidates(search)}
    if track:
        board = Board(device=device, precision=precision)
        rules = board.track(track)
        allowance = replace(rules.allowance, classes=classes and rules.allowance.classes)
        plans = track_plans(board, rules, method, seeds or 3, allowance, **settings)
    else:
        bench = evaluator.Bench(str(data), None, device=device, precision=precision)
        planned = plan(method, bench, Allowance(trained_on or "task", labels, unlabelled, classes), **settings)
        if seeds is None:
            list(execute([planned.saved_in(out)], scheduler=scheduler))
            echo(out)
            return
        plans = planned.with_seeds(range(seeds))
    for planned, _ in zip(plans, execute_seeds(plans, out, scheduler=scheduler), strict=True):
        echo(seed_folder(out, planned))


def reproduce(
    folder: Annotated[Path, Argument(help="A submission, a folder of seeds, or a leaderboard entry.")],
    data: Annotated[str | None, Option(help="The dataset that it was fitted on. An entry needs none.")] = None,
    method: Annotated[str | None, Option(help="Its method, if that is not built in. This code is run.")] = None,
    option: Annotated[list[str] | None, Option(help="NAME=VALUE, where the record has only a digest.")] = None,
    on: Annotated[str, Option(help="The domain whose test figures are compared. An entry has its track's.")] = "task",
    secret_seed: options.Secret = None,
    device: Device = "auto",
) -> None:
    """Fit a model again from its record. The exit status is 0 if the figures agree, and 1 if they do not."""
    from ..leaderboard.reproducing import reproduce_entry
    from ..views.terminal import figure, say

    given, all_agree = options.method_options(option), True
    if (folder / "entry.json").exists():
        results = reproduce_entry(folder, data, method, given, secret_seed, device)
    else:
        results = _submissions_again(folder, data, method, given, on, device)
    for title, result in results:
        changes = f" Note: {'; '.join(result.changes)}." if result.changes else ""
        if not result.differing:
            say(f"ok   {title}: all {result.compared} figures agree.{changes}", wrap=False)
            continue
        all_agree = False
        say(f"FAIL {title}: {len(result.differing)} of {result.compared} figures differ.{changes}", wrap=False)
        say(*(f"     {key} was {figure(was)}, and is {figure(now)}" for key, (was, now) in result.differing.items()))
    if not all_agree:
        raise Exit(1)


def _submissions_again(
    folder: Path, data: str | None, method: str | None, given: dict[str, Any], on: str, device: str
) -> "Iterator[tuple[Path, Reproduction]]":
    from ..running.reproducing import planned_again, record_of, reproduced
    from ..scoring.score import score, scored_part

    submissions, test = {path: evaluator.read_submission(path) for path in runs_in(folder)}, scored_part(on, "test")
    precisions = {record_of(submission)["precision"] for submission in submissions.values()}
    if data is None:
        raise ElementsError(f"Pass the dataset that {folder} was fitted on as --data.")
    benches = {precision: evaluator.Bench(data, None, device=device, precision=precision) for precision in precisions}
    for path, submission in submissions.items():
        bench = benches[record_of(submission)["precision"]]
        planned = planned_again(submission, bench, method, given)
        yield path, reproduced(planned, score(submission, bench, test), bench, test)
