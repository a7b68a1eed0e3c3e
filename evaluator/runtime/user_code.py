"""Importing code that the user names: their own files, and the plug-ins of other packages. A submission names none."""

import importlib
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any

from elements_gen import ElementsError

from .versions import PACKAGES, files_digest

_imported: dict[Path, dict[str, ModuleType]] = {}
"""The modules that were imported from each folder."""
_digests: dict[Path, str] = {}
"""Of their files, as they were then."""


def plug_ins(kind: str) -> list[str]:
    """The names that installed packages register under the entry points `elements_bench.<kind>`."""
    return sorted(metadata.entry_points(group=f"elements_bench.{kind}").names)


def find_plug_in(kind: str, name: str) -> Callable[..., Any] | None:
    found = [point for point in metadata.entry_points(group=f"elements_bench.{kind}") if point.name == name]
    if len(found) > 1:
        raise ElementsError(f"{name} stands for both {found[0].value} and {found[1].value}. Uninstall one of them.")
    try:
        return found[0].load() if found else None
    except (ImportError, AttributeError) as error:
        raise ElementsError(f"{name} is registered as {found[0].value}, which cannot be loaded: {error}") from None


def _location(names: Mapping[str, Any]) -> str | None:
    return names.get("__file__") or next(iter(names.get("__path__", ())), None)


@cache
def _is_installed(file: str) -> bool:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return any(Path(file).resolve().is_relative_to(Path(folder).resolve()) for folder in folders)


def is_users(names: Mapping[str, Any]) -> bool:
    """Whether the module with these global `names` is the user's own, and neither ours nor an installed one."""
    package = str(names.get("__name__", "__main__")).partition(".")[0]
    file = _location(names) or _location(getattr(sys.modules.get(package), "__dict__", {}))
    if package == "__main__" or file is None:
        return package not in sys.stdlib_module_names
    return package not in PACKAGES and not _is_installed(file)


def _comes_from(folder: Path, name: str, module: ModuleType) -> bool:
    top, file = folder / name.partition(".")[0], Path(_location(vars(module)) or "").absolute()
    return file == top.with_suffix(".py") or file.is_relative_to(top)


@contextmanager
def importing_from(folder: Path | None) -> Iterator[None]:
    """Within it, `import` finds the modules of `folder`, even where the user's program has imported namesakes."""
    if folder is None:
        yield
        return
    offered = {path.stem for path in folder.glob("*.py")} | {path.parent.name for path in folder.glob("*/*.py")}
    namesakes = {
        name: sys.modules.pop(name)
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] in offered - {"__main__"}
        and is_users(vars(module))
        and not _comes_from(folder, name, module)
    }
    own = _imported.setdefault(folder, {})
    sys.modules.update(own)
    before = set(sys.modules)
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    # Python would take its bytecode for that of an edit which keeps the file's size and comes within the second.
    wrote_no_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        new = {name: sys.modules[name] for name in sys.modules.keys() - before if name.partition(".")[0] in offered}
        own.update({name: module for name, module in new.items() if _comes_from(folder, name, module)})
        if new:
            _digests[folder] = _digest_of(own)
        sys.dont_write_bytecode = wrote_no_bytecode
        sys.path.remove(str(folder))
        sys.modules.update(namesakes)


def _digest_of(modules: dict[str, ModuleType]) -> str:
    files = [Path(vars(module).get("__file__") or "") for module in modules.values()]
    return files_digest(file for file in files if file.is_file())


def import_user_module(source: str) -> tuple[ModuleType, Path]:
    """Import a `.py` file, or a module that may lie in the working folder. It is read again if it has been edited.

    Returns:
        The module, and the folder for `importing_from` while its code runs.
    """
    is_file = source.endswith(".py")
    folder, name = (Path(source).parent.resolve(), Path(source).stem) if is_file else (Path.cwd(), source)
    if is_file and not Path(source).is_file():
        raise ElementsError(f"{source} cannot be imported: there is no such file.")
    if folder in _digests and _digests[folder] != _digest_of(_imported[folder]):
        for earlier_name, earlier in _imported[folder].items():
            if sys.modules.get(earlier_name) is earlier:
                del sys.modules[earlier_name]
        del _imported[folder], _digests[folder]
    try:
        with importing_from(folder):
            module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise ElementsError(f"{source} cannot be imported: there is no module {error.name}.") from None
    if is_file and Path(vars(module).get("__file__") or "").resolve() != Path(source).resolve():
        raise ElementsError(f"{source} cannot be imported, since Python has another module called {name}. Rename it.")
    return module, folder
