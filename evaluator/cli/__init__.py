"""The `elements` command. Commands import what they need when they run, so that those without torch start fast."""

import atexit
import gc
import io
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

import typer

from elements_gen import ElementsError

from ..runtime.memory import is_out_of_memory, out_of_memory_message
from . import cache, data, diagnose, fitting, ingest, leaderboard, research, scoring
from .options import group

app = group("A test bench for concept bottleneck models. Start with: elements benchmark quick --out runs/quick")
PANELS: dict[str, list[Callable[..., None]]] = {
    "Score": [
        scoring.benchmark,
        scoring.evaluate,
        scoring.compare,
        fitting.fit,
        fitting.reproduce,
        scoring.template,
        cache.cache,
    ],
    "Data": [data.generate, data.preview, data.scenarios, ingest.ingest, data.verify, data.publish],
    "Research": [research.study, research.label],
}
for panel, commands in PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.command("import", rich_help_panel="Score")(scoring.import_)
app.add_typer(diagnose.app, name="diagnose", rich_help_panel="Research")
app.add_typer(leaderboard.app, name="leaderboard", rich_help_panel="Score")


def _collect_garbage_seldom() -> None:
    """Importing torch makes a million objects that never die. Python would search them all, many times and at exit."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:  # the process is ours
        _collect_garbage_seldom()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # redirected on Windows, it has a code page that lacks ρ and ∢
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(arguments, prog_name="elements")
    except (ElementsError, OSError) as error:
        about_a_file = isinstance(error, OSError) and error.filename
        message = f"{error.filename2 or error.filename}: {error.strerror}." if about_a_file else str(error)  # type: ignore[union-attr]
        _refuse(message, error)
    except Exception as error:  # torch, ONNX Runtime and Python share no type for it
        if not is_out_of_memory(error):
            raise
        _refuse(out_of_memory_message(error), error)


def _refuse(message: str, error: Exception) -> NoReturn:
    message = " ".join([message, *getattr(error, "__notes__", ())])
    typer.echo("".join(letter if letter.isprintable() else " " for letter in message), err=True)
    sys.exit(2)
