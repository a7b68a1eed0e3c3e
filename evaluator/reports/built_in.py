"""The built-in metrics' declarations, read from their source.

Their modules need torch. Reading each `@metric(...)` without running it lets a program open, show and compare reports
without importing torch. So the arguments of a built-in metric's decorator must be literals.
"""

import ast
import pkgutil
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from importlib.resources import files
from typing import Any, NamedTuple

PACKAGE = "evaluator.scoring.families"


@dataclass(frozen=True)
class BuiltInFunction:
    """Stands for a built-in metric's function, which is imported when it is first called."""

    module: str
    name: str
    docstring: str | None

    def __call__(self, evaluation: Any) -> Any:
        return getattr(import_module(self.module), self.name)(evaluation)


class Declaration(NamedTuple):
    """A function, and what its `@metric` is given."""

    function: BuiltInFunction
    arguments: list[Any]
    options: dict[str, Any]


def declarations() -> Iterator[Declaration]:
    """In the order in which reports show them. A family that has no place in that order comes last."""
    package = import_module(PACKAGE)
    found = [module.name for module in pkgutil.iter_modules(package.__path__)]
    for family in dict.fromkeys([*package.IN_DISPLAY_ORDER, *found]):
        source = files(package).joinpath(f"{family}.py").read_text(encoding="utf-8")
        for statement in ast.parse(source).body:
            if isinstance(statement, ast.FunctionDef):
                yield from _declared_by(statement, f"{PACKAGE}.{family}")


def _declared_by(function: ast.FunctionDef, module: str) -> Iterator[Declaration]:
    for decorator in function.decorator_list:
        if isinstance(decorator, ast.Call) and ast.unparse(decorator.func) == "metric":
            yield Declaration(
                BuiltInFunction(module, function.name, ast.get_docstring(function)),
                [ast.literal_eval(argument) for argument in decorator.args],
                {str(option.arg): ast.literal_eval(option.value) for option in decorator.keywords},
            )
