"""The built-in metrics' declarations are read from their source. Running that source must give the same."""

from importlib import import_module
from pathlib import Path

from evaluator.reports import built_in, registry
from evaluator.scoring.families import IN_DISPLAY_ORDER


def test_reading_the_declarations_gives_what_running_them_gives(monkeypatch):
    run = []

    def record(*arguments, **options):
        def declare(function):
            if function.__module__ == "run again":  # and not a family that this one imports
                run.append((function.__name__, function.__doc__, list(arguments), options))
            return function

        return declare

    files = [Path(import_module(f"{built_in.PACKAGE}.{family}").__file__) for family in IN_DISPLAY_ORDER]
    monkeypatch.setattr(registry, "metric", record)
    for file in files:
        exec(file.read_text(encoding="utf-8"), {"__name__": "run again", "__package__": built_in.PACKAGE})
    read = [(function.name, function.docstring, *given) for function, *given in built_in.declarations()]
    assert read == run
    assert len(read) > 40
