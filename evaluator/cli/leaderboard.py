"""`elements leaderboard`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, echo

import evaluator
from elements_gen import ElementsError

from .options import (
    DEFAULT_BACKBONE,
    Backbone,
    Device,
    MethodOptions,
    Name,
    Out,
    Search,
    Secret,
    backbone_from,
    candidates,
    group,
    method_options,
)
from .scoring import runs_in

if TYPE_CHECKING:
    from ..leaderboard.board import Board

app = group("Enter a result, recompute entries, and build the static site.")

Root = Annotated[Path, Option(help="The leaderboard's folder.")]
Entries = Annotated[list[Path] | None, Argument(help="Entry folders; all by default.")]
ROOT = Path("leaderboard")


def _board(root: Path, secret_seed: Path | None = None, device: str = "cpu") -> "Board":
    from ..leaderboard.board import Board

    return Board(root, secret_seed, device)


@app.command()
def tracks() -> None:
    """List the tracks and their rules."""
    from ..leaderboard.benchmarks import BENCHMARKS
    from ..views.terminal import say

    for benchmark in reversed(BENCHMARKS):
        say(f"Benchmark version {benchmark.version}", "")
        for track in benchmark.tracks:
            say(f"{track.name}: {track.question}", track.rules, "")


@app.command()
def add(
    runs: Annotated[list[Path], Argument(help="A submission for each seed, or the folder that `fit` wrote.")],
    track: Annotated[str, Option(help="See `elements leaderboard tracks`.")],
    name: Name = None,
    url: Annotated[str | None, Option(help="An https link to the paper or the code.")] = None,
    hub: Annotated[str | None, Option(help="OWNER/NAME of a public Hub dataset to upload to.")] = None,
    replace: Annotated[bool, Option("--replace", help="Replace your entry of the same name.")] = False,
    root: Root = ROOT,
) -> None:
    """Score the seeds of one method on a track, and write their entry."""
    from ..leaderboard import adding
    from ..leaderboard.entries import RANKED_SEEDS, read_entry

    submissions = [evaluator.read_submission(run) for path in runs for run in runs_in(path)]
    board = _board(root)
    folder = adding.add(board, track, submissions, name=name, url=url, hub=hub, replace=replace)
    entry = read_entry(folder, board)
    ranked = "" if entry.ranked else f" It is not ranked: that takes {RANKED_SEEDS} seeds."
    figure = f"{entry.ranked_by} {entry.mean(entry.ranked_by):.3f}"
    echo(f"{folder}: {figure}, {entry.tier}.{ranked} Commit it and open a pull request.")


@app.command()
def check(
    entries: Entries = None,
    recompute: Annotated[bool, Option(help="Work every figure out again, on the CPU in fp32.")] = True,
    new: Annotated[
        bool, Option("--new", help="Refuse an entry of an earlier protocol, as for a pull request.")
    ] = False,
    secret_seed: Secret = None,
    root: Root = ROOT,
) -> None:
    """Validate entries and recompute their figures. No entry's code is run."""
    from ..leaderboard import checking

    folders = [path.absolute() for path in entries or ()]
    _report(checking.check(_board(root, secret_seed), folders, recompute=recompute, new=new), "fail the check")


@app.command()
def update(entries: Entries = None, secret_seed: Secret = None, device: Device = "cpu", root: Root = ROOT) -> None:
    """Score entries again from their submissions, under today's protocol."""
    from ..leaderboard import checking

    folders = [path.absolute() for path in entries or ()]
    _report(checking.update(_board(root, secret_seed, device), folders), "could not be updated")


def _report(outcomes: Iterable[tuple[str, bool, str]], failure: str) -> None:
    from ..views.terminal import say

    failed = []
    for name, passed, words in outcomes:
        say(f"{'ok  ' if passed else 'FAIL'} {name}: {words}", wrap=False)
        if not passed:
            failed.append(name)
    if failed:
        raise ElementsError(f"These entries {failure}: {', '.join(failed)}")


@app.command()
def build(
    out: Out = Path("site"),
    link_docs: Annotated[
        bool, Option("--link-docs", help="Link to the manual, which you build into the site's manual folder.")
    ] = False,
    root: Root = ROOT,
) -> None:
    """Write the static site. A bad entry is named and left out."""
    from ..leaderboard import site

    for name, problem in site.build(_board(root), out, link_docs=link_docs).items():
        echo(f"Left out {name!r}: {problem!r}", err=True)
    echo(out / "index.html")


@app.command(rich_help_panel="For maintainers")
def baselines(
    backbone: Backbone = DEFAULT_BACKBONE,
    track: Annotated[list[str] | None, Option(help="All tracks by default.")] = None,
    method: Annotated[list[str] | None, Option(help="In place of each track's usual methods.")] = None,
    root: Root = ROOT,
) -> None:
    """Fit and enter the baselines and controls on one backbone."""
    from ..leaderboard.adding import add_baselines

    for folder in add_baselines(_board(root), backbone_from(backbone), track or (), method or ()):
        echo(folder)


@app.command(rich_help_panel="For maintainers")
def rerun(
    method: Annotated[str, Argument(help="A built-in method, or MODULE:FUNCTION that you have read and trust.")],
    track: Annotated[str, Option(help="See `elements leaderboard tracks`.")],
    secret_seed: Annotated[Path, Option(help="The file that holds the secret seed.")],
    backbone: Backbone = DEFAULT_BACKBONE,
    option: MethodOptions = None,
    search: Search = None,
    name: Name = None,
    root: Root = ROOT,
) -> None:
    """Run a method on data from the secret seed, and enter it as a rerun. This runs the method's code."""
    from ..leaderboard.adding import add_method

    board, spec, given = _board(root, secret_seed), backbone_from(backbone), method_options(option)
    echo(add_method(board, track, method, spec, options=given, search=candidates(search), name=name, replace=True))


@app.command(rich_help_panel="For maintainers")
def secret(file: Annotated[Path, Argument(help="A new file, outside any checkout.")], root: Root = ROOT) -> None:
    """Draw the secret 128-bit seed into a file, and record only its hash."""
    _board(root).create_secret(file)
    echo(f"Keep {file} private, and commit {root / 'maintainers.json'}.")


@app.command(rich_help_panel="For maintainers")
def publish(
    owner: Annotated[str, Argument(help="A user or organisation on the Hugging Face Hub.")],
    public: Annotated[bool, Option("--public", help="Let anyone read them.")] = False,
    root: Root = ROOT,
) -> None:
    """Publish the frozen datasets to the Hub, and record where they are."""
    for name, place in _board(root).publish(owner, public).items():
        echo(f"{name}: {place}")
