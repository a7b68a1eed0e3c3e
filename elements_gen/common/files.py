"""Writing files so that a kill never leaves half of one, and only into folders that are ours."""

import hashlib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath

from filelock import FileLock, Timeout

from .errors import ElementsError

WORK = ".elements"
"""The hidden folder that marks an output folder as ours, and holds its lock and unfinished work."""

HEAD_BYTES = 4096
DESKTOP_FILES = {".ds_store", ".localized", ".directory", "icon\r", "thumbs.db", "ehthumbs.db", "desktop.ini"}
DESKTOP_FOLDERS = {
    "__macosx",
    ".appledouble",
    ".fseventsd",
    ".spotlight-v100",
    ".temporaryitems",
    ".trashes",
    "$recycle.bin",
    "system volume information",
}


def is_desktop_litter(path: str | PurePath) -> bool:
    """Whether a file manager left this behind, as it does `.DS_Store` and `Thumbs.db`.

    Every part of `path` counts, as in `__MACOSX/a.png`, so give it relative to the folder that is being listed.
    """
    names = [part.lower() for part in PurePath(path).parts]
    return any(name in DESKTOP_FILES or name in DESKTOP_FOLDERS or name.startswith("._") for name in names)


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Give a path to write to, which takes the place of `path` if the block succeeds. A missing folder is made."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write a file `atomically`, in UTF-8. Line endings stay as they are."""
    with atomically(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def checksum(path: Path) -> str:
    """A file's SHA-256, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def require_replaceable(path: Path, kind: str, mark: bytes) -> None:
    """Refuse `path` unless it is new, empty, or an earlier output of this `kind`, which has `mark` near its start."""
    if path.is_file():
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
        if head and mark not in head:
            raise ElementsError(f"{path} exists, and is not a {kind} of ours. Remove it, or choose another name.")


def _holds_files(folder: Path) -> bool:
    if not folder.exists():
        return False
    return any(path.name != WORK and not is_desktop_litter(path.name) for path in folder.iterdir())


@contextmanager
def output_folder(folder: Path, kind: str, *, ours: bool = False) -> Iterator[Path]:
    """Lock a folder for writing, and give the hidden folder within it for unfinished work.

    It must be new, empty, or used before for the same `kind` of output, such as "dataset". With `ours`, the caller
    vouches for files that nothing marks.
    """
    work = folder / WORK
    try:
        if _holds_files(folder) and not ours and not (work / kind).exists():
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
