"""A real Dask scheduler and workers, as processes on loopback."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager

from distributed import Client

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


@contextmanager
def cluster(folder, workers, threads=1):
    """The scheduler's address, and the workers' processes."""

    def start(module, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.{module}", *LOOPBACK, "--scheduler-file", file, *arguments]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, cwd=folder)

    file = folder / "scheduler.json"
    processes = [start("dask_scheduler", "--port", "0")]
    try:
        processes += [start("dask_worker", "--nthreads", str(threads), "--no-nanny") for _ in range(workers)]
        while processes[0].poll() is None and not (file.exists() and file.read_text().endswith("}")):
            time.sleep(0.05)
        address = json.loads(file.read_text())["address"]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=120)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()
