"""From the names in a table to files within the folder of images."""

import os
import posixpath
from functools import cache, cached_property
from pathlib import Path, PurePosixPath

from ..common.errors import ElementsError, SettingError
from ..common.images import list_images
from ..tables.names import plain_name
from .annotations import listed

MAX_IMAGES = 10_000_000


def find_files(folder: Path, names: list[str], source: str) -> list[str]:
    """The path of each file that the table `source` names, relative to `folder` and with forward slashes.

    Letter case may differ and the suffix may lack, if only one file fits. No file is taken twice, and none from
    outside the folder, whether a path or a link leads there.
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
        if Path(path).is_absolute():
            root = next((root for root in (self._given, self._root) if Path(path).is_relative_to(root)), None)
            if root is None:
                raise outside
            path = Path(path).relative_to(root).as_posix()
        if path.partition("/")[0] == ".." or not self._is_inside(posixpath.dirname(path)):
            raise outside
        if not os.path.isfile(f"{self._root}/{path}"):  # noqa: PTH113 - a name that is too long is merely missing
            matches = self._loose_names.get(plain_name(path), [])
            if len(matches) > 1:
                raise ElementsError(f"{place} could be {listed(matches)}. Write its whole name.")
            if not matches:
                return None
            path = matches[0]
        if os.path.islink(f"{self._root}/{path}") and not self._is_inside(path):  # noqa: PTH114
            raise outside
        return path

    @cached_property
    def _loose_names(self) -> dict[str, list[str]]:
        try:
            files = list_images(self._root, MAX_IMAGES)
        except SettingError:
            return {}
        names: dict[str, list[str]] = {}
        for file in files:
            path = PurePosixPath(file.relative_to(self._root).as_posix())
            for spelling in (path, path.with_suffix("")):
                names.setdefault(plain_name(spelling), []).append(str(path))
        return names
