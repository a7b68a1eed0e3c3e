"""A method, found by its name or given as a function: what it takes, its options, and a digest of its code."""

import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from torch import nn

from elements_gen import ElementsError
from elements_gen.common.errors import suggestion
from elements_gen.common.lazy import Lazy

from ..runtime.fingerprints import Fingerprint, fingerprint
from ..runtime.user_code import find_plug_in, import_user_module, importing_from, plug_ins
from ..runtime.versions import files_digest
from ..submissions.model_inputs import READS, Reads
from . import handout
from .built_in import BUILT_IN, BuiltIn
from .handout import OFFERED

MethodSource = str | Callable[..., Any]
"""A built-in's or a plug-in's name, `module:function`, `file.py:function`, or the function."""

_OWN_CHANGES: dict[str, str] = {}
"""From the digest that a method has after it has run, to the one that it had before."""


@dataclass(frozen=True)
class Method:
    name: str
    function: Callable[..., Any]
    code: Fingerprint
    built_in: BuiltIn | None = None
    folder: Path | None = None
    """Where its imports are looked for, if it was named by its file or module."""

    @property
    def signature(self) -> inspect.Signature:
        return _signature(self.function)

    @property
    def reads(self) -> Reads:
        """What it takes, by the name of its first parameter. Any name but the other two means activations."""
        first = next(iter(self.signature.parameters), None)
        return next((form for form in READS if form == first), "activations")

    @property
    def is_trained(self) -> bool:
        return self.built_in is None or self.built_in.is_trained

    @property
    def option_names(self) -> list[str]:
        after_inputs = list(self.signature.parameters.values())[1 if self.reads == "images" else 2 :]
        named = [one.name for one in after_inputs if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)]
        return [name for name in named if name not in OFFERED]

    @property
    def defaults(self) -> dict[str, Any]:
        defaults = {name: self.signature.parameters[name].default for name in self.option_names}
        return {name: value for name, value in defaults.items() if value is not inspect.Parameter.empty}

    def check_options(self, options: Mapping[str, Any]) -> None:
        """Refuse options that it lacks or cannot take, and the lack of one that it needs."""
        asked = {name: None for name in OFFERED if name in self.signature.parameters}
        try:
            self.signature.bind(*[None] * (1 if self.reads == "images" else 2), **asked | dict(options))
        except TypeError as error:
            raise ElementsError(
                f"{self.name} cannot be called: {error}. Its options are: {', '.join(self.option_names) or 'none'}. "
                "A method takes activations and labels, `feature_maps` and labels, or `images` alone; then its own "
                f"options and any of {', '.join(OFFERED)}."
            ) from None
        for name, value in options.items() if self.built_in else ():
            kinds = int if isinstance(self.defaults.get(name), int) else int | float
            is_number = name in self.defaults and isinstance(value, kinds) and not isinstance(value, bool)
            if not (is_number and (value > 0 or name.endswith("cutoff"))):
                raise ElementsError(f"The option {name} cannot be {value!r}. Give a number like its default.")

    def has_run(self) -> None:
        """What a method changes as it runs, such as a list of its losses, does not make it another method."""
        if not self.built_in:
            _OWN_CHANGES[_fingerprint(self.function, self.folder).digest] = self.code.digest


def find_method(source: MethodSource | Method) -> Method:
    """This imports the user's code, if `source` names any."""
    if isinstance(source, Method):
        return source
    if not isinstance(source, str):
        return _of_function(source)
    if source.lower() in BUILT_IN:
        return _built_in(source.lower())
    module_name, _, name = source.rpartition(":")
    if not module_name:
        if function := find_plug_in("methods", name):
            return _users(name, function)
        known = [*BUILT_IN, *plug_ins("methods")]
        raise ElementsError(f"{name} is not a method. {suggestion(name, known)} Name your own as module:function.")
    module, folder = import_user_module(module_name)
    if not callable(function := getattr(module, name, None)):
        raise ElementsError(f"{module_name} has no function {name}.")
    return _users(name, function, folder)


def _of_function(function: Any) -> Method:
    if isinstance(function, nn.Module) or not callable(function):
        raise ElementsError(f"A {type(function).__name__} is no method. Pass trained models to `evaluate` instead.")
    if inspect.isfunction(function) and function.__globals__.get("__package__") == __package__:
        place = f"{function.__module__.rpartition('.')[2]}:{function.__name__}"
        if name := next((name for name, built_in in BUILT_IN.items() if built_in.place == place), None):
            return _built_in(name)
    named = function.func if isinstance(function, partial) and not hasattr(function, "__name__") else function
    return _users(getattr(named, "__name__", "method"), function)


def _users(name: str, function: Callable[..., Any], folder: Path | None = None) -> Method:
    code = _fingerprint(function, folder)
    return Method(name, function, replace(code, digest=_OWN_CHANGES.get(code.digest, code.digest)), folder=folder)


def _fingerprint(function: Callable[..., Any], folder: Path | None) -> Fingerprint:
    with importing_from(folder):
        return fingerprint(function)


@cache
def _built_in(name: str) -> Method:
    """Its code is its module, and those of the methods and solvers that it uses. So it is the same on any Python."""
    function = Lazy(f"{__package__}.{BUILT_IN[name].place}").load()
    used = [function.__module__, handout.__name__]
    for module in used:
        homes = {str(getattr(value, "__module__", "")) for value in vars(sys.modules[module]).values()}
        used += [home for home in homes - set(used) if home.startswith(("evaluator.methods.", "evaluator.fitting."))]
    digest = files_digest(Path(inspect.getfile(sys.modules[module])) for module in used)
    return Method(name, function, Fingerprint(digest), BUILT_IN[name])


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    """A partial that was made to look like its function would show that function's defaults, and not its own."""
    function = inspect.unwrap(function, stop=lambda wrapper: isinstance(wrapper, partial))
    if not isinstance(function, partial):
        return inspect.signature(function)

    def stand_in() -> None: ...

    stand_in.__signature__ = _signature(function.func)  # type: ignore[attr-defined]
    return inspect.signature(partial(stand_in, *function.args, **function.keywords))
