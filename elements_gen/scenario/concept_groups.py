"""The keys of a scenario that make its vocabulary: `concepts`, `shapes`, `palette` and `hidden`."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from ..common.errors import SettingError, suggestion
from ..common.fields import OneOrMore, Word, lowered, plain_key, plain_keys
from ..concepts.own_groups import ConceptLook, OwnGroup
from ..concepts.polygons import OwnShape
from ..concepts.vocabulary import GROUPS, Vocabulary
from ..settings.domains import Name, distinct_names

MAX_GROUP_SIZE = 24
MAX_TYPES = 5000
"""Tables have a row for each type, and digests hold the class in 16 bits."""
RESERVED = {"id", "predicted_class", "task", "none"}
"""Columns of score tables, and rows of the benchmark."""

Group = Annotated[OneOrMore[Word], Field(min_length=1, max_length=MAX_GROUP_SIZE)]
Looks = Annotated[
    dict[Name, ConceptLook], Field(min_length=1, max_length=MAX_GROUP_SIZE), BeforeValidator(distinct_names)
]
Shapes = Annotated[dict[Name, OwnShape], Field(max_length=100), BeforeValidator(distinct_names)]


class Concepts(BaseModel):
    """The groups of concepts. Any other key is a group of your own, which gives each of its concepts a look."""

    model_config = ConfigDict(extra="allow", frozen=True)
    __pydantic_extra__: dict[str, Looks] = Field(init=False)

    shape: Group = ("square", "circle", "triangle", "plus")
    color: Group = ("red", "green", "blue")
    texture: Group = ("solid", "spots_polka", "stripes_diagonal")

    @model_validator(mode="before")
    @classmethod
    def _own_groups_hold_looks(cls, value: Any) -> Any:
        if not isinstance(value, Mapping):
            return value
        groups = plain_keys(value)
        for name, group in groups.items():
            if name not in GROUPS and not isinstance(group, Mapping):
                raise SettingError(
                    f"is not a setting. {suggestion(name, GROUPS)} A group of your own gives each concept a look, as "
                    "in {small: {size: 0.2}, large: {size: 0.3}}.",
                    name,
                )
        return groups

    @property
    def own_groups(self) -> tuple[OwnGroup, ...]:
        return tuple(OwnGroup.of(name, looks) for name, looks in self.__pydantic_extra__.items())


def make_vocabulary(
    concepts: Concepts,
    palette: dict[str, str],
    shapes: dict[str, OwnShape],
    hidden: Iterable[str],
    classes: Iterable[str],
) -> Vocabulary:
    """The vocabulary of a scenario with these keys. `classes` are the names of its own classes."""
    own_groups = concepts.own_groups
    groups = (*(getattr(concepts, name) for name in GROUPS), *(group.concepts for group in own_groups))
    if (type_count := math.prod(map(len, groups))) > MAX_TYPES:
        raise SettingError(f"combine into {type_count:,} object types; the limit is {MAX_TYPES:,}.", "concepts")
    vocabulary = replace(
        Vocabulary.of(groups, palette),
        own_shapes=tuple((name, shapes[name].shape(name)) for name in concepts.shape if name in shapes),
        own_groups=own_groups,
        own_classes=tuple(classes),
    )
    return replace(vocabulary, hidden=_hidden_concepts(hidden, vocabulary))


def _hidden_concepts(names: Iterable[str], vocabulary: Vocabulary) -> frozenset[str]:
    groups = dict(zip(vocabulary.group_names, vocabulary.groups, strict=True))
    hidden: set[str] = set()
    for name in names:
        if name not in vocabulary.all_concepts and plain_key(name) not in groups:
            advice = suggestion(name, [*groups, *vocabulary.all_concepts])
            raise SettingError(f"names {name}, which is no group or concept of this scenario. {advice}", "hidden")
        hidden.update([name] if name in vocabulary.all_concepts else groups[plain_key(name)])
    if hidden.issuperset(vocabulary.all_concepts):
        raise SettingError("leaves models no concept. Hide less.", "hidden")
    return frozenset(hidden)


def written_groups(concepts: Any) -> dict[str, Mapping[Any, Any]]:
    """The own groups in `concepts` as a user wrote it. What is malformed is left for `Concepts` to refuse."""
    groups = concepts.model_dump() if isinstance(concepts, Concepts) else concepts
    if not isinstance(groups, Mapping):
        return {}
    named = {plain_key(name): group for name, group in groups.items()}
    return {name: group for name, group in named.items() if name not in GROUPS and isinstance(group, Mapping)}


def written_concepts(scenario: Any) -> dict[str, str]:
    """Likewise for a whole scenario: each own shape and own concept, with the name of its group."""
    settings = {plain_key(key): value for key, value in scenario.items()} if isinstance(scenario, Mapping) else {}
    groups = written_groups(settings.get("concepts"))
    if isinstance(settings.get("shapes"), Mapping):
        groups["shape"] = settings["shapes"]
    return {lowered(str(name)): group for group, names in groups.items() for name in names}
