"""A scenario's own classes, and class noise."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer

from ..common.errors import ElementsError, SettingError
from ..common.fields import Word, lowered
from ..common.rng import Stream
from ..scenes.scenes import Scenes
from ..settings.domains import distinct_names
from .conditions import Condition

MAX_CLASSES = 1000
OTHERWISE = "otherwise"
_NOISE = Stream(0, "class noise", "")


def _class_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w .+-]{0,63}", name):
        raise SettingError("cannot name a class. Use up to 64 letters, digits, spaces and _ . + -.")
    return name


def _read_otherwise(value: Any) -> Any:
    return {} if lowered(value) == OTHERWISE else value


def _as_written(condition: Condition) -> Any:
    return condition.model_dump(mode="json", exclude_defaults=True) or OTHERWISE


ClassName = Annotated[Word, AfterValidator(_class_name)]
ClassCondition = Annotated[Condition, BeforeValidator(_read_otherwise), PlainSerializer(_as_written)]
"""`otherwise` is the condition without keys, which holds of every scene."""
ClassConditions = Annotated[
    dict[ClassName, ClassCondition], Field(max_length=MAX_CLASSES), BeforeValidator(distinct_names)
]


@dataclass(frozen=True)
class Classes:
    """A `Classifier`.

    Args:
        conditions: Each class's condition, of which the first that holds counts. Without any, a class is a type.
        noise: The share of scenes whose class is drawn anew, evenly from all classes.
    """

    conditions: Mapping[str, Condition]
    noise: float = 0.0

    def by_rule(self, scenes: Scenes) -> np.ndarray:
        if not self.conditions:
            return scenes.common_type
        return first_that_holds([condition.holds(scenes) for condition in self.conditions.values()])

    def __call__(self, scenes: Scenes) -> np.ndarray:
        classes = self.by_rule(scenes)
        if self.conditions and (classes < 0).any():
            raise ElementsError(f"classes {uncovered(scenes, classes)}")
        if not self.noise:
            return classes
        seeds = scenes.ground["seed"]  # stored with each row, so a scene that is read back has the same class
        redrawn = _NOISE.integers("class", seeds, 0, len(scenes.vocabulary.classes) - 1)[:, 0]
        return np.where(_NOISE.chance("redrawn", seeds, self.noise)[:, 0] & (classes >= 0), redrawn, classes)


def first_that_holds(truths: list[np.ndarray]) -> np.ndarray:
    """The number (n,) of the first of the classes' truths that is 1. It is -1 if none is, or an earlier one is open."""
    stacked = np.stack(truths, axis=1)
    first = (stacked > 0).argmax(axis=1)
    return np.where(stacked[np.arange(len(stacked)), first] == 1, first, -1)


def uncovered(scenes: Scenes, classes: np.ndarray) -> str:
    """The complaint about the first scene without a class, as the rest of a sentence that starts with `classes`."""
    row = int((classes < 0).argmax())
    types = scenes.objects["type"][row][scenes.present[row]]
    counts = zip(*np.unique(types, return_counts=True), strict=True)
    objects = ", ".join(f"{count} × {scenes.vocabulary.types[number]}" for number, count in counts)
    return f"do not cover every scene, such as one with {objects}. End them with a class such as `other: {OTHERWISE}`."
