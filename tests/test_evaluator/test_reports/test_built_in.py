"""The built-in metrics' declarations are read from their source. Running that source must give the same."""

import runpy

import pytest

from evaluator.reports import built_in, registry
from evaluator.scoring.families import IN_DISPLAY_ORDER


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
def test_reading_the_declarations_gives_what_running_them_gives(monkeypatch):
    run = []

    def record(*arguments, **options):
        def declare(function):
            if function.__module__ == "run again":  # and not a family that this one imports
                run.append((function.__name__, function.__doc__, list(arguments), options))
            return function

        return declare

    monkeypatch.setattr(registry, "metric", record)
    for family in IN_DISPLAY_ORDER:
        runpy.run_module(f"{built_in.PACKAGE}.{family}", run_name="run again")
    read = [(function.name, function.docstring, *given) for function, *given in built_in.declarations()]
    assert read == run
    assert len(read) > 40
