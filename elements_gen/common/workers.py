"""Where work runs: threads on this machine, or a Dask cluster."""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from tqdm.auto import tqdm

from .errors import ElementsError

MAX_WORKERS = 1024


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def executor(workers: int | None = None, scheduler: str | None = None) -> Iterator[Executor]:
    """Threads, which need no main guard and die with their parent; or the cluster at `scheduler`."""
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise ElementsError(f"workers must be between 1 and {MAX_WORKERS}, not {workers}.")
    if scheduler is None:
        pool = ThreadPoolExecutor(workers or cores())
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
        return
    try:
        from distributed import Client
    except ImportError:
        raise ElementsError('A scheduler needs Dask. In the checkout, run: pip install ".[cluster]"') from None
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ElementsError(f"No Dask scheduler answers at {scheduler} ({error}). Check the address.") from None
    with client:
        yield client.get_executor(pure=False)


def progress(description: str, total: int, unit: str = "image", **options: Any) -> tqdm:
    """A bar on standard error, for work that lasts more than a moment."""
    interval = 0.1 if sys.stderr.isatty() else 10
    return tqdm(desc=description, total=total, unit=unit, delay=1, mininterval=interval, leave=False, **options)
