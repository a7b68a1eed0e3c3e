"""A child process for an ONNX graph, so that no graph can stall or end the caller."""

import os
import subprocess
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

import psutil

from elements_gen import ElementsError

from . import graph_contract as contract
from .graph_contract import Arrays, Message, receive, send

_WATCH_SECONDS = 0.02


class GraphProcess:
    """It ends when it is closed or collected, when a request fails, and when the caller ends."""

    def __init__(self, source: str) -> None:
        """`source` is what errors call the graph."""
        self._source, self._owner = source, os.getpid()
        search_path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)  # noqa: PTH100
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.graph_worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": search_path, "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for the caller
        )
        self.close = weakref.finalize(self, _end, self._child)

    @property
    def is_usable(self) -> bool:
        return self.close.alive and self._owner == os.getpid() and self._child.poll() is None

    def ask(self, fields: dict[str, Any], arrays: Arrays, seconds: float, time_limit: str) -> Message:
        """The answer to a request, within `seconds`. `time_limit` puts that limit into words."""
        deadline = time.monotonic() + seconds
        with ThreadPoolExecutor(1) as thread:
            try:
                pending = thread.submit(self._exchange, fields | {"seconds": seconds}, arrays)
                while not wait([pending], _WATCH_SECONDS).done:
                    if time.monotonic() > deadline:
                        raise ElementsError(f"{self._source} is past the time limit of {time_limit}, and was stopped.")
                    if self._memory() > contract.MAX_MEMORY_BYTES:
                        raise self._out_of_memory()
                answer, arrays = pending.result()
                if answer.get("out_of_memory"):
                    raise self._out_of_memory()
                if "problem" in answer:
                    raise ElementsError(f"{self._source} {answer['problem']}")
            except BaseException:
                self.close()
                raise
        return answer, arrays

    def _exchange(self, fields: dict[str, Any], arrays: Arrays) -> Message:
        assert self._child.stdin and self._child.stdout
        try:
            send(self._child.stdin, fields, arrays)
            return receive(self._child.stdout)
        except (EOFError, OSError):
            raise ElementsError(
                f"{self._source} ended the process that ran it. It is damaged, or past the memory limit of "
                f"{contract.MAX_MEMORY_BYTES / 2**30:g} GB."
            ) from None

    def _memory(self) -> int:
        """On Windows, a virtual environment's interpreter is a launcher, whose child does the work."""
        with suppress(psutil.NoSuchProcess):
            child = psutil.Process(self._child.pid)
            return sum(part.memory_info().rss for part in [child, *(child.children() if os.name == "nt" else ())])
        return 0

    def _out_of_memory(self) -> ElementsError:
        return ElementsError(
            f"{self._source} is past the memory limit of {contract.MAX_MEMORY_BYTES / 2**30:g} GB, and was stopped."
        )


def _end(child: "subprocess.Popen[bytes]") -> None:
    child.kill()
    child.wait()
    for pipe in filter(None, (child.stdin, child.stdout)):
        with suppress(OSError):
            pipe.close()
