"""Writing files so that a kill never leaves half of one, and only into folders that are ours."""

import hashlib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from .errors import ElementsError

WORK = ".elements"
"""The hidden folder that marks an output folder as ours, and holds its lock and unfinished work."""


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomically(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def claimed(folder: Path, kind: str, *, ours: bool = False) -> Iterator[Path]:
    """Hold `folder` for writing a `kind` of output, and give its work folder.

    It must be new, empty, claimed for that kind before, or known to be `ours`. Only one run holds it at a time.
    """
    work = folder / WORK
    try:
        used = folder.exists() and any(path.name not in (WORK, ".DS_Store") for path in folder.iterdir())
        if used and not ours and not (work / kind).exists():
            raise ElementsError(f"{folder} holds files that are not a {kind} of ours. Choose a new or empty folder.")
        work.mkdir(parents=True, exist_ok=True)
        lock = FileLock(work / "lock")
        lock.acquire(timeout=0)
    except Timeout:
        raise ElementsError(f"Another run is writing to {folder}. Wait for it, or choose another folder.") from None
    except OSError as error:
        raise ElementsError(f"{folder} cannot be written: {error.strerror}.") from None
    try:
        (work / kind).touch()
        yield work
    finally:
        lock.release()
