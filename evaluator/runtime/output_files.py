"""Single files that a user names for our output."""

from pathlib import Path

from elements_gen import ElementsError

HEAD_BYTES = 4096


def require_replaceable(path: Path, kind: str, mark: bytes) -> None:
    """Refuse `path` unless it is new, empty, or an earlier output of this `kind`, which has `mark` near its start."""
    if path.is_file():
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
        if head and mark not in head:
            raise ElementsError(f"{path} exists, and is not a {kind} of ours. Remove it, or choose another name.")
