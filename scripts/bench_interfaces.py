"""Every command and public function, on a small and a large input, in units of the time to import torch."""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import interface_calls as calls
from interface_inputs import NETWORK, Inputs, isolate
from measuring import options, show

import evaluator

SMALL_ROWS, LARGE_ROWS = 400, 10_000
WORK = tempfile.TemporaryDirectory()
Calls = Iterable[tuple[str, Callable[[], object]]]


class Seconds(NamedTuple):
    cpu: float
    """Of this process and its children."""
    wall: float


def _clocks() -> Seconds:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Seconds(time.process_time() + children.ru_utime + children.ru_stime, time.perf_counter())


def timed(work: Callable[[], object]) -> Seconds:
    before = _clocks()
    work()
    after = _clocks()
    return Seconds(after.cpu - before.cpu, after.wall - before.wall)


def python(*arguments: object) -> None:
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)


elements = partial(python, "-m", "evaluator")
import_torch = partial(python, "-c", "import torch")


def against_torch(what: str, work: Callable[[], object], target: str) -> None:
    """The best of three turns each."""
    ours, unit = map(min, zip(*[(timed(work), timed(import_torch)) for _ in range(3)], strict=True))
    show(what, ours.cpu / unit.cpu, target, f"wall {ours.wall / unit.wall:.2f}")


def start(scale: float) -> None:
    against_torch("--help", partial(elements, "--help"), "0.25")
    against_torch("evaluate --help", partial(elements, "evaluate", "--help"), "0.25")
    given = _inputs(scale)[0]
    bench = evaluator.Bench(given.data, NETWORK)
    submission = evaluator.fit("pcbm", bench, trained_on="dark").save(given.folder / "on-a-network")
    evaluator.evaluate(submission, bench)
    against_torch("evaluate, activations cached", partial(elements, "evaluate", submission, "--data", given.data), "2")


@cache
def _inputs(scale: float) -> tuple[Inputs, Inputs]:
    small, large = (Path(tempfile.mkdtemp(dir=WORK.name)) for _ in range(2))
    large_rows = max(SMALL_ROWS, int(LARGE_ROWS * scale))
    return Inputs(small, SMALL_ROWS, repeats=1), Inputs(large, large_rows, repeats=max(2, int(5 * scale)))


def table(calls_on: Callable[[Inputs], Calls], scale: float) -> None:
    unit = min(timed(import_torch) for _ in range(3))
    print(f"  Importing torch takes {unit.cpu:.2f} s of CPU time, and {unit.wall:.2f} s of wall time.")
    for size, given in zip(("small", "large"), _inputs(scale), strict=True):
        for name, work in calls_on(given):
            seconds = timed(work)
            show(f"{name}, {size}", seconds.cpu / unit.cpu, detail=f"wall {seconds.wall / unit.wall:.2f}")


def commands(given: Inputs) -> Calls:
    return ((name, partial(elements, *name.split(), *arguments)) for name, arguments in calls.commands(given))


def many_concepts(scale: float) -> None:
    """A dataset of CUB's size, from stored activations."""
    from array_dataset import bird_like

    rows = max(1200, int(12_000 * scale))
    bench = evaluator.Bench(bird_like(rows, 312, 200), device="cpu")
    submission = evaluator.fit("pcbm", bench)
    seconds = timed(partial(evaluator.evaluate, submission, bench))
    show(f"seconds for 312 concepts, 200 classes, {rows:,} rows", seconds.cpu, "60", f"wall {seconds.wall:.1f}")


if __name__ == "__main__":
    parts = {
        "start": start,
        "commands": partial(table, commands),
        "generator": partial(table, calls.generator_functions),
        "evaluator": partial(table, calls.evaluator_functions),
        "many-concepts": many_concepts,
    }
    with WORK:
        isolate(Path(WORK.name))
        options(__doc__, parts)
