"""A digest of a user's function that changes when it does, or when anything that it uses does.

The user's functions, classes and modules are spelt out as they are in memory, without file names or line numbers,
which change each time a notebook's cell runs. An installed package counts by all of its files.
"""

import copyreg
import dis
import importlib
import importlib.util
import itertools
import json
import math
import re
import sys
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np
import psutil
import torch
import xxhash

from elements_gen import ElementsError

from .user_code import is_users
from .versions import LIBRARIES, PACKAGES, files_digest

_BOOKKEEPING = (
    *("__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__", "__warningregistry__"),
    *("__dict__", "__weakref__", "__firstlineno__", "__slotnames__", "__dataclass_fields__", "_abc_impl"),
)
_KNOWN_BY_NAME = {*sys.stdlib_module_names, *PACKAGES, *LIBRARIES}
"""Their versions stand beside a fingerprint, and are no part of it."""
_IMPORT = re.compile(rb"^(?:from|import) +(\w+)", re.MULTILINE)
_SECRET = re.compile(r"(token|secret|password|(?<![a-z])key|apikey)$", re.IGNORECASE)
_RUNS_TEXT = ("eval", "exec", "globals", "__import__")
_LOOKS_UP = ("environ", "getenv", "import_module", "__subclasses__")
_SCRIPTED = (torch.jit.ScriptFunction, torch.jit.ScriptModule)
_MOST_RECORDED = 200
_STARTED = psutil.Process().create_time()


@dataclass(frozen=True)
class Fingerprint:
    digest: str
    modules: tuple[str, ...] = ()
    """The names of the user's own modules that were reached."""
    doubt: str | None = None
    """Why a change might not show in the digest. No earlier result may then pass for this code's."""


def fingerprint(value: Any) -> Fingerprint:
    walk = _Walk()
    try:
        digest = xxhash.xxh3_128_hexdigest(walk.digest(value))
    except Exception as error:  # the user's objects may raise anything
        return Fingerprint(uuid.uuid4().hex, tuple(walk.modules), str(error))
    return Fingerprint(digest, tuple(walk.modules), walk.doubt)


def recorded_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """A method's options as plain data that can be shared."""
    if not isinstance(options, Mapping):
        raise ElementsError("`options` must map each option's name to its value.")
    return {str(name): _recorded(value, bool(_SECRET.search(str(name)))) for name, value in options.items()}


def _recorded(value: Any, is_secret: bool) -> Any:
    """What is large, private or no plain data stands as its type and digest, such as `<Tensor 1a2b3c4d5e6f>`."""
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or type(value) in (bool, int) or (type(value) is float and math.isfinite(value)):
        return value
    if type(value) is str and len(value) <= _MOST_RECORDED and not (is_secret or Path(value).is_absolute()):
        return value
    if type(value) in (list, tuple, range) and len(value) <= _MOST_RECORDED:
        return [_recorded(item, is_secret) for item in value]
    if type(value) is dict and len(value) <= _MOST_RECORDED and not is_secret and all(type(k) is str for k in value):
        return recorded_options(value)
    return f"<{type(value).__name__} {fingerprint(value).digest[:12]}>"


def is_recorded_whole(value: Any) -> bool:
    """Whether an option can be had again from what `recorded_options` made of it."""
    return not re.search(r'"<\w+ [0-9a-f]{12}>"', json.dumps(value))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _reached(function: FunctionType) -> list[Any]:
    """The globals that the function names, and the modules that it imports."""
    steps, names = list(_instructions(function.__code__)), function.__globals__
    reached = [names.get(step.argval) for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    for number, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            level, wanted = [earlier.argval for earlier in steps[:number] if earlier.opname != "EXTENDED_ARG"][-2:]
            with suppress(ImportError):
                reached.append(importlib.__import__(step.argval, names, None, wanted or (), level))
    return reached


def _lookup_by_name(code: CodeType) -> str | None:
    """Its first means of reaching code or settings that it does not name."""
    for before, step in itertools.pairwise(_instructions(code)):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in _RUNS_TEXT:
            return str(step.argval)
        if step.opcode in dis.hasname and step.argval in _LOOKS_UP:
            return str(step.argval)
        if (before.argval, step.argval) == ("sys", "modules"):
            return "sys.modules"
    return None


def _held(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable that has no value yet
            yield cell.cell_contents


def _files_of(package: str) -> list[Path]:
    """Its code, without its tests."""
    found = None
    with suppress(ImportError, ValueError):
        found = importlib.util.find_spec(package)
    if found is None or not found.submodule_search_locations:
        return [Path(found.origin)] if found and found.has_location and found.origin else []
    return [
        path
        for folder in found.submodule_search_locations
        for path in Path(folder).rglob("*")
        if path.suffix in (".py", ".so", ".pyd") and "tests" not in path.relative_to(folder).parts
    ]


class _Walk:
    def __init__(self) -> None:
        self.modules: dict[str, None] = {}
        self.doubt: str | None = None
        self._seen: dict[int, tuple[Any, bytes]] = {}
        self._packages: set[str] = set(_KNOWN_BY_NAME)

    def digest(self, value: Any) -> bytes:
        if value is None or type(value) in (bool, int, float, complex, str):
            return repr(value).encode(errors="backslashreplace")
        if isinstance(value, bytes | memoryview):
            return xxhash.xxh3_128_digest(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, b"a cycle"  # holding the value keeps its id from being given out again
            parts = b"\0".join(map(self.digest, self._parts(value)))
            self._seen[id(value)] = value, xxhash.xxh3_128_digest(parts)
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> Iterable[Any]:
        if isinstance(value, FunctionType | type | ModuleType):
            return self._definition(value)
        if isinstance(value, CodeType):
            names = value.co_names, value.co_varnames, value.co_argcount, value.co_kwonlyargcount
            return value.co_code, value.co_consts, value.co_exceptiontable, names
        if isinstance(value, torch.Tensor):
            content = value.detach().cpu().reshape(-1).contiguous().view(torch.uint8).numpy()
            return str(value.dtype), tuple(value.shape), content.data
        if type(value) in (list, tuple):
            return type(value).__name__, *value
        if type(value) in (dict, MappingProxyType):
            return "dict", *value.items()
        if type(value) in (set, frozenset):
            return "set", *sorted(map(self.digest, value))
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, cached_property | staticmethod | classmethod):
            return type(value), value.func if isinstance(value, cached_property) else value.__func__
        return self._as_pickled(value)

    def _as_pickled(self, value: Any) -> Iterable[Any]:
        try:
            reducer = copyreg.dispatch_table.get(type(value))
            reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception:  # the user's objects may raise anything when they are pickled
            self.doubt = f"it uses a {type(value).__name__}, whose state cannot be read"
            return [type(value), value.code if isinstance(value, _SCRIPTED) else None]
        if isinstance(reduced, str):  # a global, such as a function that is compiled or cached
            module = sys.modules.get(getattr(value, "__module__", None) or "")
            home = None if module is None or is_users(vars(module)) else module
            return type(value), reduced, home, getattr(value, "__wrapped__", None)
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]

    def _definition(self, value: FunctionType | type | ModuleType) -> Iterable[Any]:
        """A function goes by its globals, since a wrapper borrows the `__module__` of what it wraps."""
        held: list[Any] = []
        if isinstance(value, FunctionType):
            names, held = value.__globals__, [*_held(value), value.__defaults__, value.__kwdefaults__]
        else:
            module = value if isinstance(value, ModuleType) else sys.modules.get(value.__module__)
            names = vars(module) if module else {}
        home = str(names.get("__name__", "__main__"))
        if not is_users(names):
            return home, getattr(value, "__qualname__", None), self._package(home.partition(".")[0]), held
        self.modules[home] = None
        contents = {name: item for name, item in vars(value).items() if name not in _BOOKKEEPING}
        if isinstance(value, FunctionType):
            if lookup := _lookup_by_name(value.__code__):
                self.doubt = f"{value.__name__} looks something up with {lookup}"
            return value.__code__, held, _reached(value), contents
        return value.__name__, getattr(value, "__bases__", ()), contents

    def _package(self, name: str) -> list[Any]:
        """The files of an installed package, and of those that it imports. Each counts where it is first met."""
        if name in self._packages:
            return []
        self._packages.add(name)
        files = _files_of(name)
        if name in sys.modules and any(path.stat().st_mtime > _STARTED for path in files):
            self.doubt = f"{name} has changed since Python started, which may still hold the earlier code"
        sources = [path.read_bytes() for path in files if path.suffix == ".py"]
        imported = sorted({match.decode() for source in sources for match in _IMPORT.findall(source)})
        return [files_digest(files), *filter(None, map(self._package, imported))]
