"""Each row's class, and whether the concepts decide it."""

import itertools
import math
from dataclasses import replace

import numpy as np

from ..common.errors import ElementsError
from .annotations import Classes, Concepts
from .categories import Categories

MAX_COMBINATIONS = 4096
MAX_CLASSES = 25_000


def named_classes(source: str, column: Categories) -> Classes:
    """The classes of a column. -1 is unknown, unless the column holds just -1 and 1, or a scale that goes lower."""
    place = f"{source}: {column.heading}"
    if column.numbers and not all(number.is_integer() for number in column.numbers):
        raise ElementsError(f"{place} holds fractions, so it is no class. Name a column of words or whole numbers.")
    if column.numbers == [-1, 0, 1]:
        raise ElementsError(f"{place} holds -1, 0 and 1. If -1 is unknown, pass --unknown -1. If not, write words.")
    if "-1" in column.names and "-2" not in column.names and column.numbers != [-1, 1]:
        column = column.without("-1")
    if len(column.names) < 2:
        raise ElementsError(f"{place} has fewer than two classes. Name another column with --class.")
    if len(column.names) == len(column.codes):
        raise ElementsError(f"{place} has {len(column.names):,} values, as an id does. Name another with --class.")
    if len(column.names) > MAX_CLASSES:
        raise ElementsError(f"{place} has {len(column.names):,} classes, past the limit of {MAX_CLASSES:,}.")
    return Classes(column.names, column.codes)


def with_class_rule(classes: Classes, concepts: Concepts) -> Classes:
    """Add each class's row of concepts, if the known labels give every class exactly one."""
    if not classes.names or classes.concepts is not None:
        return classes
    seen = np.zeros((2, len(classes.names) + 1, len(concepts.names)), bool)  # the last row takes the unknown classes
    for column, values in enumerate(concepts.values.T):
        is_known = values >= 0
        seen[values[is_known], classes.values[is_known], column] = True
    absent, present = seen[:, :-1]
    return replace(classes, concepts=present) if (absent != present).all() else classes


def combined_classes(source: str, concepts: Concepts) -> Classes:
    """Every combination of the groups is a class, even one without images, so that a wrong concept is a wrong class."""
    if not concepts.groups:
        return Classes([], np.full(len(concepts.values), -1))
    sizes = [len(group) for group in concepts.groups.values()]
    if math.prod(sizes) > MAX_COMBINATIONS:
        raise ElementsError(
            f"{source}: its groups combine in {math.prod(sizes):,} ways, past the limit of {MAX_COMBINATIONS:,} "
            "classes. Name a column of classes with --class, or fewer columns with --concepts."
        )
    columns = [[concepts.names.index(name) for name in group] for group in concepts.groups.values()]
    values = np.ravel_multi_index([concepts.values[:, group].argmax(axis=1) for group in columns], sizes)
    values[(concepts.values[:, [group[0] for group in columns]] < 0).any(axis=1)] = -1
    rows = np.zeros((math.prod(sizes), len(concepts.names)), bool)
    np.put_along_axis(rows, np.array(list(itertools.product(*columns))), True, axis=1)
    separator = ", " if any(" " in name for group in concepts.groups.values() for name in group) else " "
    names = [separator.join(combination) for combination in itertools.product(*concepts.groups.values())]
    return Classes(names, values, rows, are_combinations=True)
