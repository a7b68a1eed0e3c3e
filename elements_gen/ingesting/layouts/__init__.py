"""Public datasets, read as they are downloaded."""

from dataclasses import replace
from pathlib import Path

from ...common.errors import ElementsError, suggestion
from ...tables.names import match_names
from ..annotations import Annotations, Concepts
from ..class_columns import with_class_rule
from ..concept_columns import check_names
from ..from_table import Roles
from ..originals import Originals
from .awa2 import read_awa2
from .celeba import read_celeba
from .cub import read_cub

LAYOUTS = ("cub", "celeba", "awa2")


def read_layout(layout: str, folder: Path, roles: Roles, majority: bool) -> tuple[Originals, Annotations]:
    """Of `roles`, a layout takes the concepts to keep, and CelebA the class."""
    layout = layout.lower()
    if layout not in LAYOUTS:
        raise ElementsError(f"{layout} is not a layout. {suggestion(layout, LAYOUTS)}")
    unused = {"--class": None if layout == "celeba" else roles.classes, "--split": roles.split, "--file": roles.file}
    unused |= {"--together": roles.together, "--domain": roles.domain, "--unknown": roles.unknown}
    unused |= {"--blank": roles.blank, "--separator": next(iter(roles.separators), None)}
    if given := [option for option, value in unused.items() if value is not None]:
        raise ElementsError(f"--layout {layout} does not take {given[0]}. Leave it out, or write a table of your own.")
    if layout == "cub":
        originals, rows = read_cub(folder, majority)
    elif layout == "celeba":
        originals, rows = read_celeba(folder, roles.classes)
    else:
        originals, rows = read_awa2(folder)
    if roles.concepts is not None:
        rows = _with_concepts(rows, roles.concepts, str(folder))
    check_names(str(folder), rows.concepts.names)
    return originals, replace(rows, classes=with_class_rule(rows.classes, rows.concepts))


def _with_concepts(rows: Annotations, wanted: list[str], source: str) -> Annotations:
    offered, columns = rows.concepts.names, []
    if not wanted:
        raise ElementsError("--concepts names no concept. Leave it out to keep all.")
    for name, column in zip(wanted, match_names(wanted, offered, source), strict=True):
        if column is None:
            raise ElementsError(f"{source} has no concept {name}. {suggestion(name, offered)}")
        columns.append(column)
    phrases = {offered[column]: rows.concepts.phrases[offered[column]] for column in columns}
    rule = None if rows.classes.concepts is None else rows.classes.concepts[:, columns]
    concepts = Concepts(list(phrases), rows.concepts.values[:, columns], phrases)
    return replace(rows, concepts=concepts, classes=replace(rows.classes, concepts=rule))
