"""The rule from given concepts to classes, for scenarios in which it can be proved that there is one."""

from dataclasses import dataclass

import numpy as np

from ..concepts.vocabulary import Vocabulary
from ..scenes.frequencies import type_weights
from ..scenes.type_looks import type_looks
from ..settings.domains import Domain
from .class_rules import ClassRule, Expectation, NearestRow, class_shares_of
from .classes import Classes, first_that_holds
from .conditions import Condition
from .type_classes import classes_of_types

MAX_FREE_CONCEPTS = 16
"""That a stated rule may read. If all are open, its expectation weighs 2^16 rows."""


def stated_rule(classes: Classes, vocabulary: Vocabulary, domains: list[Domain], image_size: int) -> ClassRule | None:
    """The rule, if the given concepts settle the class in each of the `domains`. The first of them is the task."""
    if classes.noise:
        return None
    if not classes.conditions:
        types_differ = len(np.unique(vocabulary.carries, axis=0)) == len(vocabulary.carries)
        return NearestRow(vocabulary.carries) if types_differ else None

    counts = type_looks(vocabulary, image_size).ranges.get("objects")
    most_objects = [domain.most_objects if counts is None else int(counts.max()) for domain in domains]
    mixes = [not domain.one_type and most > 1 for domain, most in zip(domains, most_objects, strict=True)]
    parts = [part for condition in classes.conditions.values() for _, part in condition.walk()]
    rule: ClassRule | None
    if all(_reads_only_concepts(part, vocabulary, any(mixes), max(most_objects)) for part in parts):
        rule = _Formula(classes, vocabulary)
        named = [name for part in parts for names in part.concepts_by_group(vocabulary).values() for name in names]
        matters = np.isin(vocabulary.concepts, named)
    else:
        rule = None if any(mixes) else _table(classes, vocabulary, domains, image_size)
        matters = np.ones(len(vocabulary.concepts), dtype=bool)

    groups = vocabulary.group_columns if any(domain.one_type for domain in domains) else []
    may_be_free = matters.copy()
    if all(domain.one_type for domain in domains):
        may_be_free[[column for group in groups for column in group]] = False
    return Expectation(rule, matters, groups) if rule and may_be_free.sum() <= MAX_FREE_CONCEPTS else None


def _reads_only_concepts(condition: Condition, vocabulary: Vocabulary, mixes: bool, most_objects: int) -> bool:
    """Whether the condition's own keys ask no more than which given concepts an image has."""
    if condition.size or condition.position or condition.background or condition.left_of or condition.above:
        return False
    least, most = condition.counts
    if (least, most) != (0, 0) and (least != 1 or most < most_objects):
        return False
    named = condition.concepts_by_group(vocabulary)
    if any(name in vocabulary.hidden for names in named.values() for name in names):
        return False
    # "Red" and "square" do not make a red square, unless all objects agree in one of the two groups.
    agreed = {group.name for group in vocabulary.own_groups if group.is_of_image}
    sizes = dict(zip(vocabulary.group_names, map(len, vocabulary.groups), strict=True))
    varying = [group for group in named if group not in agreed and sizes[group] > 1]
    return not mixes or len(varying) <= 1


@dataclass(frozen=True)
class _Formula:
    """The classes' conditions, read as statements about an image's concepts."""

    classes: Classes
    vocabulary: Vocabulary

    def __call__(self, concepts: np.ndarray) -> np.ndarray:
        def of_own_keys(condition: Condition) -> np.ndarray:
            found = np.ones(len(concepts), dtype=bool)
            for names in condition.concepts_by_group(self.vocabulary).values():
                found &= concepts[:, [self.vocabulary.column(name) for name in names]].any(axis=1)
            return ~found if condition.counts == (0, 0) else found

        truths = [condition.truth(of_own_keys) for condition in self.classes.conditions.values()]
        return class_shares_of(first_that_holds(truths), len(truths))


@dataclass(frozen=True, eq=False)
class _Table:
    """The classes' shares (R, C) for each of R rows of concepts, of which the nearest counts."""

    nearest: NearestRow
    shares: np.ndarray

    def __call__(self, concepts: np.ndarray) -> np.ndarray:
        batches = np.array_split(concepts, len(concepts) // 1000 + 1)
        return np.concatenate([self.nearest(batch) @ self.shares for batch in batches])


def _table(classes: Classes, vocabulary: Vocabulary, domains: list[Domain], image_size: int) -> _Table | None:
    """For images of one type. None unless all that can be drawn with the same given concepts have the same class."""
    rows, row_of_type = np.unique(vocabulary.carries, axis=0, return_inverse=True)
    row_of_type = row_of_type.ravel()
    class_of_row: dict[int, int] = {}
    for domain in domains:
        appears = type_weights(domain, vocabulary) > 0
        for look in domain.looks:
            found = classes_of_types(classes, vocabulary, look, image_size)[appears]
            for row, number in zip(row_of_type[appears].tolist(), found.tolist(), strict=True):
                if number < 0 or class_of_row.setdefault(row, number) != number:
                    return None
    # A row that no domain draws can still be a model's answer. It gets the class that it would have in the task.
    in_task = classes_of_types(classes, vocabulary, domains[0].look(0), image_size)
    by_type = np.array(
        [class_of_row.get(row, number) for row, number in zip(row_of_type.tolist(), in_task, strict=True)]
    )
    shares = np.zeros((len(rows), len(classes.conditions)))
    np.add.at(shares, row_of_type, class_shares_of(by_type, len(classes.conditions)))
    return _Table(NearestRow(rows), shares / shares.sum(axis=1, keepdims=True))
