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
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def executor(workers: int | None = None, scheduler: str | None = None) -> Iterator[Executor]:
    """Somewhere to run work: threads, which need no main guard and die with their parent, or a cluster.

    Args:
        workers: The number of threads; by default one for each core.
        scheduler: The address of a Dask scheduler, to use in place of threads.

    Yields:
        The executor.
    """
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


def notify(message: str) -> None:
    """Tell the user, on standard error and clear of any bar, of something that they would not expect."""
    tqdm.write("".join(letter if letter.isprintable() else " " for letter in message), file=sys.stderr)


def progress(description: str, total: int, unit: str = "image", **options: Any) -> tqdm:
    """A bar on standard error, for work that lasts more than a moment.

    Args:
        description: The words before the bar.
        total: The number of units of work.
        unit: What is counted.
        **options: Passed to `tqdm`.

    Returns:
        The bar. Use it in a `with` block, and call its `update`.
    """
    interval = 0.1 if sys.stderr.isatty() else 10
    return tqdm(desc=description, total=total, unit=unit, delay=1, mininterval=interval, leave=False, **options)
