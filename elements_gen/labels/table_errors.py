"""Label errors for rows that have no scenes, such as photographs. Conditions read the true concepts."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from pydantic import ConfigDict, Field

from ..common.errors import SettingError, suggestion, within_setting
from ..common.fields import OneOrMore, plain_key
from ..common.rng import Stream
from .conditions import OPEN, combined
from .label_errors import UNKNOWN, LabelSet, Step

_SCENE_KEYS = ("size", "position", "background", "count", "left_of", "above")


class TableStep(Step):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    concepts: Annotated[OneOrMore[str], Field(min_length=1)] | None = None
    when: Any = None
    """As it was written, since only the table's own names say what its keys mean."""


class TableLabelSet(LabelSet):
    """A `LabelSet` whose steps name the concepts and groups of a table.

    Args:
        steps: The errors to make.
        error_rate: The share of known labels that should come out wrong. Without it, each step keeps its rate.
    """

    steps: tuple[TableStep, ...] = Field(max_length=64)


@dataclass(frozen=True)
class TrueLabels:
    """A table's true concepts (n, K), with the K names and the names in each exclusive group."""

    values: np.ndarray
    concepts: Sequence[str]
    groups: Mapping[str, Sequence[str]]

    def targets(self, label_set: TableLabelSet) -> list[tuple[list[int], np.ndarray]]:
        """For each step, the columns that it may change, and the rows (n,) of which its condition is known to hold."""
        targets = []
        for number, step in enumerate(label_set.steps):
            with within_setting("steps", number, "concepts"):
                columns = [self._column(name) for name in step.concepts or self.concepts]
                if len(set(columns)) < len(columns):
                    raise SettingError("names a concept twice. Name each once.")
            with within_setting("steps", number, "when"):
                targets.append((columns, self._truth({} if step.when is None else step.when) == 1))
        return targets

    def _column(self, name: str, group: str | None = None) -> int:
        return self.concepts.index(_find(name, self.groups[group] if group else self.concepts, group or "concept"))

    def _truth(self, condition: Any) -> np.ndarray:
        if not isinstance(condition, Mapping):
            return self._of_columns([self._column(name) for name in _names(condition)])
        all_of, any_of, none_of = [np.ones(len(self.values))], [], []
        for key, value in condition.items():
            with within_setting(str(key)):
                if plain_key(key) == "all":
                    all_of += self._truths(value)
                elif plain_key(key) == "any":
                    any_of += self._truths(value)
                elif plain_key(key) == "not":
                    none_of.append(self._truth(value))
                else:
                    group = self._group(str(key))
                    all_of.append(self._of_columns([self._column(name, group) for name in _names(value)]))
        return combined(all_of, any_of, none_of)

    def _truths(self, conditions: Any) -> list[np.ndarray]:
        if not isinstance(conditions, list | tuple):
            raise SettingError("must be a list of conditions.")
        truths = []
        for number, condition in enumerate(conditions):
            with within_setting(number):
                truths.append(self._truth(condition))
        return truths

    def _group(self, key: str) -> str | None:
        """The group that a key names. For `has`, whose concepts are of any group, None."""
        if plain_key(key) not in map(plain_key, self.groups):
            if plain_key(key) == "has":
                return None
            if plain_key(key) in _SCENE_KEYS:
                raise SettingError("tests a drawn scene, and these images have none. Use concepts, all, any and not.")
        return _find(key, list(self.groups), "group")

    def _of_columns(self, columns: list[int]) -> np.ndarray:
        """As in a pattern, concepts of one group mean either, and those of different groups mean both."""
        group_of = {name: group for group, names in self.groups.items() for name in names}
        alternatives: dict[str | int, list[np.ndarray]] = {}
        for column in columns:
            truth = np.where(self.values[:, column] == UNKNOWN, OPEN, self.values[:, column])
            alternatives.setdefault(group_of.get(self.concepts[column], column), []).append(truth)
        return combined([combined([], truths, []) for truths in alternatives.values()], [], [])


def _names(value: Any) -> list[str]:
    names = value if isinstance(value, list | tuple) else [value]
    if not names or not all(isinstance(name, str | int | float) for name in names):
        raise SettingError("must name a concept, or a list of concepts.")
    return [str(name) for name in names]


def _find(name: str, choices: Sequence[str], kind: str) -> str:
    """The choice that is `name`, or else is in any letter case, or else ends in it, as `color=red` ends in `red`."""
    for spelling in (str, plain_key, lambda choice: plain_key(re.split("=|::", choice, maxsplit=1)[-1])):
        wanted = name if spelling is str else plain_key(name)
        found = [choice for choice in choices if spelling(choice) == wanted]
        if len(found) == 1:
            return found[0]
        if found:
            raise SettingError(f"names {name}, which could be {' or '.join(found[:3])}. Write it in full.")
    raise SettingError(f"names {name}, which is not a {kind} of this dataset. {suggestion(name, choices)}")


def table_labels(
    label_sets: Mapping[str, TableLabelSet],
    truth: np.ndarray,
    concepts: Sequence[str],
    groups: Mapping[str, Sequence[str]],
    rows: np.ndarray,
    stream: Stream,
) -> dict[str, np.ndarray]:
    """Make surrogate labels from true ones. Raises `SettingError` for an unknown name or an error rate out of reach.

    A label whose truth is unknown stays unknown. A step does not strike where unknown labels leave its condition open.

    Args:
        label_sets: The errors to make, by name, as `read_label_sets` gives them.
        truth: 0, 1 or -1 (unknown) for each row and concept (n, K). Each `error_rate` is met on these rows.
        concepts: The K names.
        groups: The names of the concepts in each exclusive group, by the group's name.
        rows: A number (n,) for each row, which with `stream` decides where it is struck.
        stream: The random numbers. Each label set gets its own from it.

    Returns:
        For each label set, 0, 1 or -1 for each row and concept (n, K) of int8.
    """
    table, labels = TrueLabels(truth, concepts, groups), {}
    for name, label_set in label_sets.items():
        with within_setting("labels", name):
            own_stream = replace(stream, name=f"{stream.name} {name}")
            corrupt = label_set.prepared(truth, table.targets(label_set), np.asarray(rows), own_stream)
            labels[name] = corrupt(1.0 if label_set.error_rate is None else label_set.factor_for(corrupt, truth))
    return labels
