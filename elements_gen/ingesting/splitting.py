"""Which rows go to which split, and in what order. A unit is a set of rows that must not be parted."""

from collections import Counter

import numpy as np

from ..common.errors import ElementsError
from ..common.rng import Stream
from ..dataset.row_ids import Part
from .annotations import REFERENCE, SPLITS, TEST, TRAIN, VALIDATION, Annotations, listed
from .balancing import Unit, deal
from .originals import Originals

TASK_WEIGHTS = {TRAIN: 5, TEST: 2, REFERENCE: 2, VALIDATION: 1}
DOMAIN_WEIGHTS = {TRAIN: 3, TEST: 1}
_OPEN, _LEFT_OUT = -1, -2
_PRECEDENCE = np.array([3, 1, 0, 2])
"""For each of `SPLITS`, how early it keeps an image that was given in several."""


def split_rows(
    rows: Annotations, originals: Originals, identities: np.ndarray, families: np.ndarray, seed: int
) -> tuple[dict[Part, np.ndarray], list[str]]:
    """Keep the given splits, and draw the missing ones from train, whatever the order of the table's files.

    `identities` has a number for each row, which is the same for identical images. In `families`, copies that were
    resized or saved again share it too. Returns the rows of each split, shuffled but with those of a unit adjacent, and
    notes for the user.
    """
    domains = rows.domain_of_row
    given = np.full(len(rows), TRAIN) if rows.splits is None else rows.splits
    is_copy, notes = _copies(identities, families, given, rows, originals)
    units = _units(families, rows.together)
    ranks = np.arange(len(rows))
    if originals.files:
        ranks[sorted(range(len(rows)), key=originals.files.__getitem__)] = np.arange(len(rows))
    dealing_keys, unit_keys, row_keys = Stream(seed, "ingest", "all").bits("order", ranks, 3).T
    leaders = np.lexsort((ranks, units))[np.unique(np.sort(units), return_index=True)[1]][units]

    splits = np.where(is_copy, _LEFT_OUT, np.where(given == TRAIN, _OPEN, given))
    for domain, name in enumerate(rows.domain_names):
        weights = DOMAIN_WEIGHTS if domain else TASK_WEIGHTS
        is_here = domains == domain
        weights = {split: weights[split] for split in weights if split == TRAIN or split not in given[is_here]}
        _deal_domain(splits, is_here, units, rows.classes.values, dealing_keys[leaders], weights)
        was_given_train = TRAIN in given[is_here & ~is_copy]
        if (was_given_train or not domain) and (empty := [SPLITS[at] for at in weights if at not in splits[is_here]]):
            raise ElementsError(
                f"The domain {rows.domain_values.get(name, name)} has too few rows for its {listed(empty)} split: "
                f"{len(np.unique(units[is_here & (given == TRAIN)]))} to draw from, counting as one those that are "
                "copies or --together. Give it more rows, or choose a finer column for --together."
            )

    order = np.lexsort((ranks, row_keys, ranks[leaders], unit_keys[leaders]))
    parts = {
        Part(name, SPLITS[split]): chosen
        for domain, name in enumerate(rows.domain_names)
        for split in range(len(SPLITS))
        if len(chosen := order[(domains[order] == domain) & (splits[order] == split)])
    }
    return parts, notes


def _copies(
    identities: np.ndarray, families: np.ndarray, given: np.ndarray, table: Annotations, originals: Originals
) -> tuple[np.ndarray, list[str]]:
    """The rows to leave out because their image is in another given split, or unchanged in another domain; and notes.

    A changed copy may be the very point of another domain, so it stays there. So does one with other labels.
    """
    domains, concepts, classes = table.domain_of_row, table.concepts.values, table.classes.values

    def keepers_among(numbers: np.ndarray) -> np.ndarray:
        order = np.lexsort((domains, _PRECEDENCE[given], numbers))
        return order[np.unique(numbers[order], return_index=True)[1]][numbers]

    def named(is_named: np.ndarray, keepers: np.ndarray) -> str:
        rows = np.flatnonzero(is_named).tolist()
        return listed([f"{originals.name(row)} (as {originals.name(keepers[row])})" for row in rows])

    same, related = keepers_among(identities), keepers_among(families)
    is_identical = (given != given[same]) | (domains != domains[same])
    is_parted = (given != given[related]) & ~is_identical & (classes == classes[related])
    is_parted[is_parted] = (concepts[is_parted] == concepts[related[is_parted]]).all(axis=1)
    is_kept_with = (identities != identities[related]) & ~is_identical & (given == given[related])
    notes = [
        f"{words}: {named(rows, keepers)}."
        for words, rows, keepers in (
            ("Left out for being identical to an image in another split or domain", is_identical, same),
            (
                "Left out for being a resized or saved copy of an image in another split (see --no-find-copies)",
                is_parted,
                related,
            ),
            ("Kept in one split, as resized or saved copies", is_kept_with, related),
        )
        if rows.any()
    ]
    return is_identical | is_parted, notes


def linked(numbers: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """New `numbers`, from 0, in which those that `pairs` (m, 2) link, directly or through others, are one."""
    if not len(pairs):
        return numbers
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    nodes = max(numbers.max(), pairs.max()) + 1
    links = coo_array((np.ones(len(pairs)), tuple(pairs.T)), (nodes, nodes))
    return np.unique(connected_components(links, directed=False)[1][numbers], return_inverse=True)[1]


def _units(families: np.ndarray, together: np.ndarray | None) -> np.ndarray:
    """Number the sets of rows that copies and `together` link."""
    if together is None:
        return families
    return linked(families, np.c_[families, families.max() + 1 + together][together >= 0])


def _deal_domain(
    splits: np.ndarray,
    is_here: np.ndarray,
    units: np.ndarray,
    classes: np.ndarray,
    keys: np.ndarray,
    weights: dict[int, int],
) -> None:
    """Settle the open rows of a domain in `splits`. Rows of their units in other domains go with them."""
    open_rows = np.flatnonzero(is_here & (splits == _OPEN))
    # Large units go first, so that small ones can even the splits out.
    magnitudes = np.frexp(np.bincount(units[open_rows])[units[open_rows]])[1]
    open_rows = open_rows[np.lexsort((keys[open_rows], -magnitudes))]
    contents: dict[int, Unit] = {}
    for unit, label in zip(units[open_rows].tolist(), classes[open_rows].tolist(), strict=True):
        contents.setdefault(unit, Counter())[label] += 1
    placed = {split: Counter(classes[is_here & (splits == split)].tolist()) for split in weights}
    split_of_unit = np.full(len(units), _OPEN)
    split_of_unit[list(contents)] = deal(list(contents.values()), weights, placed)
    is_open = splits == _OPEN
    splits[is_open] = split_of_unit[units[is_open]]


def check_given_classes(rows: Annotations) -> None:
    """Refuse given splits that test a class which no model could learn. A combination of groups can be decoded."""
    if rows.splits is None:
        return
    is_task = rows.domain_of_row == 0
    trained, tested = (is_task & (rows.splits == split) for split in (TRAIN, TEST))
    if not trained.any():
        raise ElementsError("The task has no row in train. Mend the splits, or leave out --split.")
    if not rows.classes.are_combinations and (unseen := _unseen(rows, trained, tested)):
        raise ElementsError(
            f"These classes are in test but not in train, so no model can learn them: {unseen}. "
            "Move some of their rows to train, remove the rows, or leave out --split."
        )


def unseen_class_notes(rows: Annotations, parts: dict[Part, np.ndarray]) -> list[str]:
    """A note if any test split has a class that the task's train split lacks."""
    tested = np.concatenate([chosen for part, chosen in parts.items() if part.split == "test"])
    unseen = _unseen(rows, parts[Part("task", "train")], tested)
    return [f"No head can learn these classes, which are in test but not in train: {unseen}."] if unseen else []


def _unseen(rows: Annotations, trained: np.ndarray, tested: np.ndarray) -> str:
    labels = np.setdiff1d(rows.classes.values[tested], rows.classes.values[trained])
    return listed([rows.classes.names[label] for label in labels if label >= 0])
