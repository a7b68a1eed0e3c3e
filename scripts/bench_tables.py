"""Reading a CSV table: its peak memory against the file's size, and its time against pandas.read_csv."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import options, race, show

from evaluator.submissions.table_files import read_table

# A fresh process reads a few rows first, so that the libraries it loads are not counted. It is the child of a small
# process, since a child starts with its parent's peak.
BETWEEN = "import subprocess, sys; subprocess.run(sys.argv[1:], check=True)"
GROWTH = """
import resource, sys
from pathlib import Path
from evaluator.submissions.table_files import read_table

peaks = []
for name in sys.argv[1:]:
    table = read_table(Path(name), needs_ids=False)
    table = table.as_labels() if "labels" in name else table
    peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
print((peaks[1] - peaks[0]) * (1 if sys.platform == "darwin" else 1024))
"""


def scores(rows: int, concepts: int) -> pd.DataFrame:
    values = np.random.default_rng(0).normal(0, 4, (rows, concepts)).astype(np.float32)
    ids = pd.Index([f"task/test/{row}-0123abcd" for row in range(rows)], name="id")
    return pd.DataFrame(values, ids).add_prefix("concept_")


def labels(rows: int) -> pd.DataFrame:
    values = np.random.default_rng(0).integers(0, 2, (rows, 40), np.int8)
    return pd.DataFrame(values, pd.Index([f"{row:06d}.jpg" for row in range(rows)], name="file")).add_prefix("concept_")


def large_tables(scale: float) -> Iterator[tuple[str, pd.DataFrame]]:
    yield "scores, 10 concepts", scores(int(400_000 * scale), 10)
    yield "scores, 2,000 concepts", scores(int(2_500 * scale), 2000)
    yield "labels, 0 and 1", labels(int(400_000 * scale))
    yield "labels, -1 and 1", 2 * labels(int(400_000 * scale)) - 1


def memory(scale: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in large_tables(scale):
            few, whole = (Path(folder) / f"{name} {part}.csv" for part in ("few", "whole"))
            frame[:5].to_csv(few)
            frame.to_csv(whole)
            line = [sys.executable, "-c", BETWEEN, sys.executable, "-c", GROWTH, few.name, whole.name]
            growth = int(subprocess.check_output(line, cwd=folder))
            size = whole.stat().st_size
            show(f"{name}: times the file's size", growth / size, "3", f"{size / 1e6:.0f} MB")


def speed(scale: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, frame in (("scores, 1,800 rows", scores(1800, 10)), *large_tables(scale)):
            frame.to_csv(path)
            seconds = race({"ours": lambda: read_table(path), "pandas": lambda: pd.read_csv(path)})
            detail = f"{seconds['ours']:.3f} s for {path.stat().st_size / 1e6:.1f} MB"
            show(f"{name}: times pandas' time", seconds["ours"] / seconds["pandas"], detail=detail)


if __name__ == "__main__":
    options(__doc__, {"memory": memory, "speed": speed})
