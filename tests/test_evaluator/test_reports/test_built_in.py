import inspect
import pkgutil
from importlib import import_module

from evaluator.reports.built_in import BUILT_IN
from evaluator.scoring import families


def test_every_line_of_the_table_has_its_function():
    assert [definition.function.load().__name__ for definition in BUILT_IN.values()] == list(BUILT_IN)


def test_every_measuring_function_has_its_line_in_the_table():
    modules = [import_module(f"{families.__name__}.{found.name}") for found in pkgutil.iter_modules(families.__path__)]
    measuring = {
        name
        for module in modules
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if not name.startswith("_") and function.__annotations__.get("return") is module.Measurement
    }
    assert "h_star" in measuring and measuring <= BUILT_IN.keys()
