"""Running jobs on a bench: here, or on the workers of a Dask scheduler."""

import pickle
import sys
import threading
import uuid
from collections.abc import Callable, Collection, Generator, Sequence
from concurrent.futures import as_completed
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from elements_gen import ElementsError
from elements_gen.common.workers import executor

from ..bench.bench import Bench
from ..runtime.devices import exact_fp32
from ..runtime.user_code import importing_from
from ..runtime.versions import source_digest, version

T = TypeVar("T")

_kept: dict[tuple[str, bytes], Bench] = {}
"""The bench that a worker keeps between the jobs of one call."""
_one_at_a_time = threading.Lock()
"""A worker's threads share torch's random state and its exporter."""


def spread(
    jobs: Sequence[tuple[Callable[[Bench], T], Bench]], scheduler: str | None
) -> Generator[tuple[int, T], None, None]:
    """Each job's number and result, as they finish. Here they run in turn, since torch spreads each over the cores."""
    if scheduler is None:
        for number, (job, bench) in enumerate(jobs):
            with exact_fp32():
                result = job(bench)
            yield number, result
    elif jobs:
        work = partial(_on_a_worker, uuid.uuid4().hex, source_digest())
        with executor(1, scheduler) as pool:
            futures = {pool.submit(work, job, pickle.dumps(bench)): number for number, (job, bench) in enumerate(jobs)}
            for future in as_completed(futures):
                yield futures.pop(future), future.result()


def _on_a_worker(call: str, source: str, job: Callable[[Bench], T], sent_bench: bytes) -> T:
    """An earlier call's benches are let go, since the files behind the same names may have changed."""
    if source != source_digest():
        raise ElementsError(f"A worker runs Elements Bench {version()}, which is other code. Install the same there.")
    with _one_at_a_time, exact_fp32():
        if (call, sent_bench) not in _kept:
            _kept.clear()
            _kept[call, sent_bench] = pickle.loads(sent_bench)
        return job(_kept[call, sent_bench])


def pickled_with_code(value: Any, module_names: Collection[str], folder: Path | None) -> bytes:
    """A pickle that holds the code of the user's modules. A worker may lack them, or have them from before an edit."""
    import cloudpickle

    with importing_from(folder):
        names = (set(module_names) & sys.modules.keys()) - {"__main__", *cloudpickle.list_registry_pickle_by_value()}
        for name in names:
            cloudpickle.register_pickle_by_value(sys.modules[name])
        try:
            return cloudpickle.dumps(value)
        finally:
            for name in names:
                cloudpickle.unregister_pickle_by_value(sys.modules[name])
