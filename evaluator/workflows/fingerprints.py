"""A hash of a user's function that changes when it does, or when anything of theirs that it uses does.

Python's own pickles name a function and leave its code out. Here the user's functions, classes and modules are spelt
out, without file names or line numbers, which change each time a notebook's cell runs.
"""

import dis
import hashlib
import importlib
import io
import pickle
import site
import sys
import sysconfig
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import torch

from elements_gen.common.files import checksum

_OURS = ("evaluator", "elements_gen")
_BOOKKEEPING = (
    *("__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__", "__warningregistry__"),
    *("__dict__", "__weakref__", "__firstlineno__", "__slotnames__", "__dataclass_fields__", "_abc_impl"),
)


@dataclass(frozen=True)
class Fingerprint:
    digest: str
    modules: list[ModuleType]
    """The user's own modules that were reached."""
    problem: str | None = None
    """Why the code cannot be hashed. The digest is then random, so that no earlier result passes for its own."""


def fingerprint(value: Any) -> Fingerprint:
    file = io.BytesIO()
    pickler = _CodePickler(file)
    try:
        pickler.dump(value)
    except Exception as error:  # the user's objects may raise anything when they are pickled
        return Fingerprint(uuid.uuid4().hex, list(pickler.modules), str(error))
    return Fingerprint(hashlib.sha256(file.getvalue()).hexdigest(), list(pickler.modules))


def pickled_with_code(value: Any, modules: list[ModuleType]) -> bytes:
    """A pickle that holds the code of `modules`. A worker may lack them, or have imported them before an edit."""
    import cloudpickle

    added = [module for module in modules if module.__name__ not in cloudpickle.list_registry_pickle_by_value()]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(value)
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


@cache
def _is_installed(file: str) -> bool:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return any(Path(file).resolve().is_relative_to(Path(folder).resolve()) for folder in folders)


def _is_users(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return True
    file = vars(module).get("__file__") or next(iter(vars(module).get("__path__", ())), None)
    return bool(file) and module.__name__.partition(".")[0] not in _OURS and not _is_installed(str(file))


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
            reached.append(importlib.__import__(step.argval, names, None, wanted or (), level))
    return reached


class _CodePickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=4)
        self.fast = True  # so that equal objects give equal bytes, whether or not they are one object
        self.modules: dict[ModuleType, None] = {}
        self._seen: dict[Any, int] = {}

    def persistent_id(self, value: Any) -> Any:
        """What is pickled in place of `value`, or None for the value itself."""
        if isinstance(value, FunctionType | type | ModuleType):
            if value in self._seen:
                return self._seen[value]
            self._seen[value] = len(self._seen)
            return self._definition(value)
        if isinstance(value, CodeType):
            names = value.co_names, value.co_varnames, value.co_argcount, value.co_kwonlyargcount
            return value.co_code, value.co_consts, value.co_exceptiontable, names
        if isinstance(value, torch.Tensor):
            return str(value.dtype), tuple(value.shape), value.detach().cpu().reshape(-1).view(torch.uint8).numpy()
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        if isinstance(value, MappingProxyType):
            return dict(value)
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, cached_property):
            return (value.func,)
        is_wrapper = callable(value) and "__wrapped__" in dir(value)  # staticmethod, classmethod and functools.cache
        return (type(value), value.__wrapped__) if is_wrapper else None

    def _definition(self, value: FunctionType | type | ModuleType) -> Any:
        module = value if isinstance(value, ModuleType) else sys.modules.get(value.__module__)
        held = [cell.cell_contents for cell in value.__closure__ or ()] if isinstance(value, FunctionType) else []
        if module and not _is_users(module):
            package = sys.modules.get(module.__name__.partition(".")[0], module)
            file = Path(vars(module).get("__file__") or "")
            source = checksum(file) if file.suffix == ".py" and file.is_file() else None
            return module.__name__, value.__name__, str(vars(package).get("__version__")), source, held
        if module and module.__name__ != "__main__":
            self.modules[module] = None
        contents = {name: item for name, item in vars(value).items() if name not in _BOOKKEEPING}
        if isinstance(value, FunctionType):
            return value.__code__, value.__defaults__, value.__kwdefaults__, held, _reached(value), contents
        return value.__name__, getattr(value, "__bases__", ()), contents
