"""The methods, domains, label sets and seeds of a grid, from the short forms in which users give them."""

import operator
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from torch import nn

from elements_gen import Dataset, ElementsError
from elements_gen.common.errors import suggestion

from ..methods.catalogue import Method, find_method, method_title

MAX_SEEDS = 1000

Names = str | Iterable[str]
Methods = str | Method | Iterable[str | Method] | Mapping[str, str | Method]


def named_methods(methods: Methods, options: Mapping[str, Any]) -> dict[str, Method]:
    """Each method's function by its name. `options` may name no other."""
    if isinstance(methods, Mapping):
        pairs = list(methods.items())
    else:
        listed = [methods] if isinstance(methods, str) or callable(methods) else list(methods)
        pairs = [(method_title(method.func if isinstance(method, partial) else method), method) for method in listed]
    functions: dict[str, Method] = {}
    for name, method in pairs:
        function = find_method(method) if isinstance(method, str) else method
        if isinstance(function, nn.Module) or not callable(function):
            raise ElementsError(f"A {type(method).__name__} is no method. Pass trained models to `evaluate` instead.")
        if functions.setdefault(name, function) is not function:
            raise ElementsError(f"Two methods are called {name}. Pass a mapping that gives each a name of its own.")
    if not functions:
        raise ElementsError("There is no method to fit. Name one, such as pcbm.")
    if strays := [name for name in options if name not in functions]:
        raise ElementsError(f"`options` goes by the methods' names, and {strays[0]} is none of {', '.join(functions)}.")
    return functions


def checked_seeds(seeds: int | Iterable[int]) -> list[int]:
    advice = f"`seeds` must be a count from 1 to {MAX_SEEDS:,}, or as many distinct whole numbers from 0."
    try:
        numbers = list(map(operator.index, seeds)) if isinstance(seeds, Iterable) else range(seeds)
    except TypeError:
        raise ElementsError(advice) from None
    if not 1 <= len(numbers) <= MAX_SEEDS or len(set(numbers)) < len(numbers) or min(numbers) < 0:
        raise ElementsError(advice)
    return list(numbers)


def trainings(data: Dataset, trained_on: Names | None, labels: Names) -> list[tuple[str, str | None]]:
    """The domain and the label set of each fit."""
    trainable = [domain for domain in data.domains if data.has(domain, "train")]
    label_sets = _spelt_out(labels or (), data.label_sets, data, "label set")
    if trained_on is None:
        trained_on = () if label_sets else trainable
    domains = _spelt_out(trained_on, trainable, data, "domain with a train split")
    if not domains and not label_sets:
        raise ElementsError("There is nothing to fit on. Name a domain in `trained_on`, or a label set in `labels`.")
    return [*((domain, None) for domain in domains), *(("task", name) for name in label_sets)]


def tested_domains(data: Dataset, on: Names) -> list[str]:
    testable = [domain for domain in data.domains if data.has(domain, "test")]
    return _spelt_out(on or "task", testable, data, "domain with a test split")


def _spelt_out(given: Names, known: list[str], data: Dataset, kind: str) -> list[str]:
    """Each of the `known` names that is given, or whose sweep is."""
    sweeps = {name: step["sweep"] for name, step in data.swept.items() if name in known}
    names = []
    for text in [given] if isinstance(given, str) else given:
        name = str(text).strip().lower()
        steps = [name] if name in known else [step for step, sweep in sweeps.items() if sweep == name]
        if not steps:
            raise ElementsError(f"{data.name} has no {kind} called {name}. {suggestion(name, known)}")
        names += steps
    return list(dict.fromkeys(names))
