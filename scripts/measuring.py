"""What the benchmarks share. Each compares two things in one run, so that its ratios carry over to other machines."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable


def options(description: str | None, parts: dict[str, Callable[[float], None]]) -> None:
    """Run the parts named on the command line, or all of them."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--scale", type=float, default=1, help="Multiplies the number of rows.")
    given = parser.parse_args()
    for name in given.parts or parts:
        print(f"\n{name}")
        parts[name](given.scale)


def race(contenders: dict[str, Callable[[], object]], rounds: int = 3) -> dict[str, float]:
    """Each one's best time in seconds. They take turns, so that a busy spell hurts all alike."""
    best = dict.fromkeys(contenders, float("inf"))
    deadline = time.perf_counter() + 12 * rounds
    for _ in range(rounds):
        if time.perf_counter() > deadline:  # long work needs no repeat
            break
        for name, work in contenders.items():
            time.sleep(0.3)  # the last one's threads spin for a while
            start = time.perf_counter()
            work()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def command(*arguments: object, cache: str | None = None) -> tuple[float, float]:
    """The seconds and the peak megabytes of one `elements` command."""
    environment = os.environ | ({"ELEMENTS_CACHE": cache} if cache else {})
    # A child starts with its parent's peak, so a small process stands in between.
    between = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL); "
    between += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    line, start = [sys.executable, "-m", "evaluator", *map(str, arguments)], time.perf_counter()
    done = subprocess.run([sys.executable, "-c", between, *line], env=environment, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return time.perf_counter() - start, int(done.stdout) / (1e6 if sys.platform == "darwin" else 1e3)


def show(what: str, value: float, target: str = "", detail: str = "") -> None:
    figure = f"{value:.1e}" if 0 < abs(value) < 0.01 else f"{value:.2f}"
    print(f"  {what:<52}{figure:>9}  {f'target {target}' if target else '':<22}{detail}", flush=True)
