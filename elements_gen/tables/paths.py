"""Which file a table means by a path, even by one that was written on another machine."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from .names import plain_name

_FOREIGN = re.compile(r"[/\\]|[a-z]:[/\\]|[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_URL = re.compile(r"[a-z][a-z0-9+.-]+://[^/]*([^?#]*)", re.IGNORECASE)
_LOCAL_FILES = re.compile(r"/data/local-files/?\?d=([^&]*)")
_UPLOAD = re.compile(r"(?:^|/)upload/\d+/[0-9a-f]{8}-([^/]+)$")
"""Label Studio puts eight random digits before the name of a file that is uploaded."""


def is_foreign(name: str) -> bool:
    """Whether `name` is a URL or an absolute path, whose first folders mean nothing elsewhere."""
    return bool(_FOREIGN.match(name))


def path_of(name: str) -> str:
    """The path within a URL, or else `name`, with forward slashes and as `plain_name` spells it."""
    if url := _LOCAL_FILES.search(name) or _URL.match(name):
        name = unquote(url[1])
    return plain_name(name).replace("\\", "/")


class PathIndex:
    """Looks names up among relative paths. It never opens a file."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_path: dict[str, list[str]] = {}
        self._by_name: dict[str, list[str]] = {}
        self._folders: set[str] = set()
        for path in paths:
            spelt = path_of(path)
            *folders, name = spelt.split("/")
            self._folders.update(folders)
            for index, key in ((self._by_path, spelt), (self._by_name, name)):
                for spelling in {key, re.sub(r"\.[a-z]\w*$", "", key)}:
                    index.setdefault(spelling, []).append(path)

    def matches(self, name: str, *, may_be_longer: bool = False) -> list[str]:
        """The paths that fit best. Case and suffix may differ, and a bare name fits in any folder.

        A foreign path fits one that it ends in, and so does any other if it `may_be_longer`. Failing that, a foreign
        path fits by its name alone. But cat/1.png is never dog/1.png, or 1.png, if there is a folder cat.
        """
        path = path_of(name)
        parts = path.split("/")
        starts = range(len(parts) if may_be_longer or is_foreign(name) else 1)
        for start in starts:
            is_elsewhere = start > 0 and parts[start - 1] in self._folders
            if (found := self._by_path.get("/".join(parts[start:]))) and not is_elsewhere:
                return found
        if len(parts) > 1 and not is_foreign(name):
            return []
        found = self._by_name.get(parts[-1], [])
        if upload := _UPLOAD.search(path):
            return found or self._by_name.get(upload[1], [])
        if len(parts) > 1 and parts[-2] in self._folders:
            return [match for match in found if path_of(match).split("/")[-2:-1] == [parts[-2]]]
        return found
