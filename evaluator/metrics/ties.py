"""Concepts that training data ties to other concepts or to a look. Only the training labels are read."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from .cues import Cue, attribute_cues, cue_matrix
from .decoding import Groups, same_group

STRONG = 0.5
"""A correlation from which a pair counts as tied."""
MISSING = 0.1
"""A combination is missing if it has at most this share of the rows that independence would give it."""
_LEAST_EXPECTED = 12
"""Fewer rows than this can be missing by chance."""
_SIGNIFICANT = 4.5
"""Standard deviations."""


@dataclass(frozen=True)
class Tie:
    concept: str
    other: Cue
    correlation: float
    rare: tuple[tuple[bool, bool], ...]
    """The combinations of the two that training shows less than half as often as independence would."""

    def parts_in(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        """The images (n,) that show a rare combination."""
        concept, other = Cue(self.concept).holds(values), self.other.holds(values)
        is_known = ~np.isnan(values[self.concept] + values[self.other.name])
        return is_known & np.any([(concept == first) & (other == second) for first, second in self.rare], axis=0)

    def words(self) -> str:
        """Such as "red is seldom absent when square is present"."""
        present, other_holds = self.rare[0]
        return f"{self.concept} is seldom {'present' if present else 'absent'} when {self.other.words(other_holds)}"


def find_ties(
    labels: np.ndarray, concepts: list[str], groups: Groups, attributes: Mapping[str, np.ndarray] | None = None
) -> list[Tie]:
    """The pairs that are strongly correlated in `labels` (n, K), or lack a combination, with the strongest first.

    Labels are NaN where unknown. Concepts of one of the `groups` are tied by nature, and do not count. `attributes` say
    what the training images look like.
    """
    cues = [Cue(name) for name in concepts]
    others, is_known = np.nan_to_num(labels), ~np.isnan(labels)
    is_candidate = np.triu(~same_group(groups, len(concepts)).numpy())
    if looks := attribute_cues(attributes or {}):
        cues += looks
        others = np.hstack([others, cue_matrix(looks, attributes or {})])
        is_known = np.pad(is_known, ((0, 0), (0, len(looks))), constant_values=True)
        is_candidate = np.pad(is_candidate, ((0, 0), (0, len(looks))), constant_values=True)

    first = np.stack([labels == 0, labels == 1]).astype(np.float32)
    second = np.stack([is_known & (others == 0), is_known & (others == 1)]).astype(np.float32)
    counts = (first.transpose(0, 2, 1)[:, None] @ second[None]).astype(np.float64)  # (2, 2, K, cues)
    rows = counts.sum(axis=(0, 1)).clip(min=1)
    expected = counts.sum(axis=1, keepdims=True) * counts.sum(axis=0, keepdims=True) / rows
    margins = counts.sum(axis=1).prod(axis=0) * counts.sum(axis=0).prod(axis=0)
    correlations = (counts[0, 0] * counts[1, 1] - counts[0, 1] * counts[1, 0]) / np.sqrt(margins.clip(min=1))

    is_strong = (np.abs(correlations) >= STRONG) & (np.abs(correlations) * np.sqrt(rows) >= _SIGNIFICANT)
    has_missing = ((counts <= MISSING * expected) & (expected >= _LEAST_EXPECTED)).any(axis=(0, 1))
    has_missing[:, len(concepts) :] = False  # a shape may just not come in the largest size
    strongest: dict[tuple[str, str], Tie] = {}
    pairs = np.argwhere(is_candidate & (is_strong | has_missing))
    for concept, cue in sorted(pairs.tolist(), key=lambda pair: -abs(correlations[pair[0], pair[1]])):
        shortfalls = counts[:, :, concept, cue] / expected[:, :, concept, cue]
        rarest_first = sorted(np.ndindex(2, 2), key=lambda cell: shortfalls[cell])
        rare = [rarest_first[0], *(cell for cell in rarest_first[1:] if shortfalls[cell] < 0.5)]
        cells = tuple((bool(present), bool(holds)) for present, holds in rare)
        tie = Tie(concepts[concept], cues[cue], float(correlations[concept, cue]), cells)
        strongest.setdefault((tie.concept, tie.other.name), tie)
    return list(strongest.values())


def tied_concepts(ties: list[Tie]) -> set[str]:
    return {tie.concept for tie in ties} | {tie.other.name for tie in ties if tie.other.threshold is None}


def exclusive_groups(labels: np.ndarray) -> Groups:
    """The sets of columns of `labels` (n, K) of which every row that has them all holds exactly one."""
    is_present = (labels == 1).astype(np.float32)
    is_known = (~np.isnan(labels)).astype(np.float32)
    excludes = (is_present.T @ is_present == 0) & (is_present.T @ is_known > 0) & (is_known.T @ is_present > 0)
    groups: Groups = []
    ungrouped = list(range(labels.shape[1]))
    while ungrouped:
        group = [ungrouped.pop(0)]
        for concept in ungrouped:
            if excludes[concept, group].all():
                group.append(concept)
        totals = labels[:, group].sum(axis=1)
        totals = totals[~np.isnan(totals)]
        if len(group) > 1 and len(totals) and (totals == 1).all():
            groups.append(group)
            ungrouped = [concept for concept in ungrouped if concept not in group]
    return groups
