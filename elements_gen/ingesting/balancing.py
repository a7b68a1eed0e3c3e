"""Dealing units of rows to splits, so that each split gets its share of every class."""

from collections import Counter, defaultdict

from .annotations import TRAIN

Unit = Counter[int]
"""How many rows of each class must stay together. -1 counts those of unknown class."""


def deal(units: list[Unit], weights: dict[int, int], placed: dict[int, Unit]) -> list[int]:
    """Choose a split for each unit: the one that is furthest from its share of the unit's classes, and of all rows.

    `weights` are the splits' relative sizes, and `placed` the rows that they hold already. Units are dealt in
    order, and one that brings a class which train lacks goes to train. A split stays empty only if no other can
    spare a unit.
    """
    held: dict[int, Unit] = {split: Counter(placed.get(split, ())) for split in weights}
    sizes = {split: rows.total() for split, rows in held.items()}
    totals: dict[int, int] = defaultdict(int)
    for unit in (*units, *held.values()):
        for label, count in unit.items():
            totals[label] += count
    all_rows = sum(totals.values())

    def fullness(split: int, unit: Unit, size: int) -> float:
        rows = held[split]
        of_classes = sum(count * (rows.get(label, 0) + count / 2) / totals[label] for label, count in unit.items())
        return (of_classes / size + (sizes[split] + size / 2) / all_rows) / weights[split]

    chosen = []
    for unit in units:
        size = unit.total()
        is_new = any(label >= 0 and label not in held[TRAIN] for label in unit)
        split = TRAIN if is_new else min(weights, key=lambda split: fullness(split, unit, size))
        held[split].update(unit)
        sizes[split] += size
        chosen.append(split)
    for split in weights:
        if not sizes[split]:
            _fill(split, units, chosen, held)
    return chosen


def _fill(empty: int, units: list[Unit], chosen: list[int], held: dict[int, Unit]) -> None:
    """Move a small unit to a split that got none, if possible without taking a class from train."""
    sizes = {split: rows.total() for split, rows in held.items()}
    spare = [number for number, unit in enumerate(units) if unit.total() < sizes[chosen[number]]]

    def cost(number: int) -> tuple[int, int, int]:
        unit, split = units[number], chosen[number]
        lost = sum(split == TRAIN and label >= 0 and count == held[TRAIN][label] for label, count in unit.items())
        return lost, unit.total(), -sizes[split]

    if spare:
        number = min(spare, key=cost)
        held[chosen[number]] -= units[number]
        held[empty].update(units[number])
        chosen[number] = empty
