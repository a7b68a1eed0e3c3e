"""Jobs that are spread over workers and remembered, so that a rerun does only what is missing."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import as_completed
from pathlib import Path
from typing import Any

from elements_gen.common.files import write_text
from elements_gen.common.workers import executor, progress

from ...bench.bench import Bench
from ...bench.diagnostics import FIT_VERSION
from ...reports.registry import PROTOCOL


def bench_inputs(bench: Bench) -> list[Any]:
    """What every result on this bench depends on, as plain data."""
    backbone = bench.backbone_spec.record() if bench.backbone_spec else None
    return [PROTOCOL, FIT_VERSION, bench.data.digest, backbone, bench.activations_key, bench.device.type]


def remembered(jobs: Sequence[tuple[Path, Callable[[], Any]]], title: str, scheduler: str | None) -> list[Any]:
    """Each job's result, which is plain data. A job runs only if the file that keeps its result is missing."""
    missing = {path: job for path, job in jobs if not path.exists()}
    # One local worker, since torch spreads each job over the cores by itself.
    with executor(1, scheduler) as pool, progress(title, len(missing), "job") as bar:
        futures = {pool.submit(job): path for path, job in missing.items()}
        for future in as_completed(futures):
            write_text(futures[future], json.dumps(future.result(), allow_nan=False))
            bar.update()
    return [json.loads(path.read_bytes()) for path, _ in jobs]
