"""From the names in a table to files within the folder of images."""

import os
import posixpath
from functools import cache, cached_property
from pathlib import Path

from ..common.errors import ElementsError, SettingError
from ..common.images import list_images
from ..tables.paths import PathIndex, is_foreign
from .annotations import listed

MAX_IMAGES = 10_000_000


def find_files(folder: Path, names: list[str], source: str) -> list[str]:
    """The path of each file that the table `source` names, relative to `folder` and with forward slashes.

    A name that is no such path is looked up as `PathIndex` does, and must fit only one file. No file is taken twice,
    and none from outside the folder, whether a path or a link leads there.
    """
    if not folder.is_dir():
        raise ElementsError(f"{folder} is not a folder. Name the folder that holds the images.")
    finder = _Finder(folder)
    row_of: dict[str, int] = {}
    missing = []
    for row, name in enumerate(names, start=1):
        if not name:
            raise ElementsError(f"{source}: row {row} names no file. Give each row its file, or remove it.")
        path = finder.find(name, f"{source}: {name} in row {row}")
        if path is None:
            missing.append(f"{name} (row {row})")
        elif row_of.setdefault(path, row) != row:
            raise ElementsError(f"{source}: {path} is repeated, in rows {row_of[path]} and {row}. Keep one row for it.")
    if missing:
        raise ElementsError(
            f"{source}: {len(missing):,} of its {len(names):,} files are missing from {folder}: {listed(missing)}. "
            "Add them, remove their rows, or name the folder that the paths start from."
        )
    return list(row_of)


class _Finder:
    def __init__(self, folder: Path) -> None:
        self._given, self._root = folder.absolute(), folder.resolve()
        self._is_inside = cache(lambda path: Path(os.path.realpath(self._root / path)).is_relative_to(self._root))

    def find(self, name: str, place: str) -> str | None:
        outside = ElementsError(f"{place} leads outside {self._given}. Name a folder that holds the files themselves.")
        path = posixpath.normpath(name.replace("\\", "/"))
        if "\0" in path:
            return None
        root = next((root for root in (self._given, self._root) if Path(path).is_relative_to(root)), None)
        if root is not None:
            name = path = Path(path).relative_to(root).as_posix()
        if is_foreign(name):
            # A file that is on this machine is that file, and not its namesake. A network share is never asked.
            if Path(path).is_absolute() and not path.startswith("//") and os.path.isfile(path):  # noqa: PTH113
                raise outside
            found = self._look_up(name, place)
        elif path.partition("/")[0] == ".." or not self._is_inside(posixpath.dirname(path)):
            raise outside
        else:
            is_there = os.path.isfile(f"{self._root}/{path}")  # noqa: PTH113 - a name that is too long is merely missing
            found = path if is_there else self._look_up(path, place)
        if found and os.path.islink(f"{self._root}/{found}") and not self._is_inside(found):  # noqa: PTH114
            raise outside
        return found

    def _look_up(self, name: str, place: str) -> str | None:
        matches = self._index.matches(name)
        if len(matches) > 1:
            raise ElementsError(f"{place} could be {listed(matches)}. Write its whole path within the folder.")
        return matches[0] if matches else None

    @cached_property
    def _index(self) -> PathIndex:
        try:
            files = list_images(self._root, MAX_IMAGES)
        except SettingError:
            files = []
        return PathIndex(file.relative_to(self._root).as_posix() for file in files)
