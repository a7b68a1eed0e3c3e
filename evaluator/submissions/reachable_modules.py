"""Finding the torch modules behind a user's lambda, partial, bound method or wrapper object."""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from types import CodeType, FunctionType, MethodType
from typing import Any

from torch import nn

MAX_STEPS = 6
"""References are followed this far from the callable."""
MAX_OBJECTS = 20_000
MAX_ITEMS = 200
"""Of one list or dict. A longer one holds data."""


def modules_behind(*callables: Any) -> list[nn.Module]:
    """The modules that `callables` refer to, nearest first. No code of the user's is run to find them."""
    modules: list[nn.Module] = []
    seen: dict[int, Any] = {}
    frontier = list(callables)
    for _ in range(MAX_STEPS):
        further: list[Any] = []
        for candidate in frontier:
            if id(candidate) in seen or len(seen) >= MAX_OBJECTS:
                continue
            seen[id(candidate)] = candidate
            if issubclass(type(candidate), nn.Module):
                modules.append(candidate)
            else:
                further.extend(_references(candidate))
        frontier = further
    return modules


def _references(holder: Any) -> Iterator[Any]:
    kind = type(holder)
    if kind is FunctionType:
        yield from _used_by(holder)
    elif kind is MethodType:
        yield from (holder.__self__, holder.__func__)
    elif issubclass(kind, partial):
        yield from (holder.func, *holder.args, *holder.keywords.values())
    elif issubclass(kind, dict):
        yield from islice(dict.values(holder), MAX_ITEMS)
    elif issubclass(kind, list | tuple):
        yield from islice(holder, MAX_ITEMS)
    elif not (inspect.ismodule(holder) or inspect.isclass(holder)):
        with suppress(AttributeError):
            yield from islice(object.__getattribute__(holder, "__dict__").values(), MAX_ITEMS)
        yield inspect.getattr_static(kind, "__call__", None)


def _used_by(function: FunctionType) -> Iterator[Any]:
    """The variables that a function closes over, its defaults, and the globals that it names."""
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable that is not yet set
            yield cell.cell_contents
    yield from function.__defaults__ or ()
    yield from (function.__kwdefaults__ or {}).values()
    names = list(_names_in(function.__code__))
    for value in (function.__globals__[name] for name in names if name in function.__globals__):
        yield value
        if inspect.ismodule(value) or inspect.isclass(value):  # as in `training.model.predict(images)`
            yield from (vars(value)[name] for name in names if name in vars(value))


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
