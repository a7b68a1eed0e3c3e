"""Random tasks with simulated activations, so that the verdict meets more kinds of data than can be drawn."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from elements_gen import ClassRule, FreshLabels, LabelSpace, Part

from .populations import Population

_ROWS = {"train": 2000, "validation": 1000, "reference": 2000, "test": 10_000}
_OTHER_DOMAINS = {
    "other": {"test": 10_000},
    "shifted": {"train": 2000, "test": 3000},
    "tied": {"train": 2000, "test": 3000},
}
_SPARE_DIMENSIONS = 8
_MOST_FRESH_LABELS = 500_000


@dataclass(frozen=True)
class Task:
    """A class is drawn first, and then a value of each *unit*: an exclusive group, or a free concept's two values."""

    tables: list[np.ndarray]
    """For each unit, the chance of each value in each class (C, values). A hidden unit comes last."""
    priors: dict[str, np.ndarray]
    """The chance of each class (C,), in the task and in the domain `other`."""
    is_grouped: bool
    hidden_units: int
    class_noise: float
    follows_the_class: bool
    """Whether classes have typical concepts. Otherwise a class is the combination of a few units."""

    @property
    def _given(self) -> list[np.ndarray]:
        return self.tables[: len(self.tables) - self.hidden_units]

    def _columns(self, by_value: list[np.ndarray]) -> np.ndarray:
        return np.hstack([values if self.is_grouped else values[:, 1:] for values in by_value])

    def label_space(self) -> LabelSpace:
        ends = np.cumsum([0, *(table.shape[1] for table in self._given)])
        groups = [list(range(start, end)) for start, end in pairwise(ends)] if self.is_grouped else []
        concepts = [f"concept_{number}" for number in range(self._columns(self._given).shape[1])]
        return LabelSpace(concepts, [f"class_{number}" for number in range(len(self.tables[0]))], groups)

    def draw(self, domain: str, count: int, dice: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The concepts (n, K and the hidden ones), and the classes before their noise."""
        prior = self.priors.get(domain, self.priors["task"])
        classes, by_value = dice.choice(len(prior), count, p=prior), []
        for table in self.tables:
            values = (table.cumsum(axis=1)[classes, :-1] < dice.random((count, 1))).sum(axis=1)
            by_value.append(np.eye(table.shape[1], dtype=np.int8)[values])
        if domain == "tied":  # the last given unit repeats the first, as far as it has values for that
            last = len(self._given) - 1
            by_value[last] = np.eye(self.tables[last].shape[1], dtype=np.int8)[by_value[0].argmax(axis=1)]
        return self._columns(by_value), classes

    def noisy(self, classes: np.ndarray, dice: np.random.Generator) -> np.ndarray:
        is_wrong = dice.random(len(classes)) < self.class_noise
        return np.where(is_wrong, dice.integers(len(self.tables[0]), size=len(classes)), classes)

    def fresh_labels(self, domain: str, count: int) -> FreshLabels:
        dice, count = np.random.default_rng(0), min(count, _MOST_FRESH_LABELS // len(self.tables))
        concepts, classes = self.draw(domain, count, dice)
        return FreshLabels(
            concepts[:, : len(self.label_space().concepts)], self.noisy(classes, dice), np.zeros((count, 0))
        )

    def best_rule(self, domain: str) -> ClassRule:
        """Bayes's."""
        logs = [np.log(table.clip(min=1e-9)) for table in self._given]
        weights = self._columns(logs if self.is_grouped else [values - values[:, :1] for values in logs])
        offsets = np.log(self.priors.get(domain, self.priors["task"])) + (
            0 if self.is_grouped else sum(values[:, 0] for values in logs)
        )
        return lambda concepts: np.eye(len(offsets))[(concepts @ weights.T + offsets).argmax(axis=1)]


def random_task(dice: np.random.Generator) -> Task:
    """3 to 312 concepts, of which the rarest is present in about 1% to 50% of the images."""
    concept_count, rarest = round(3 * 104 ** dice.random() ** 1.5), _log_uniform(0.01, 0.5, dice)
    is_grouped = concept_count >= 6 and dice.random() < 0.5
    size = int(dice.integers(2, min(6, concept_count // 2) + 1)) if is_grouped else 2
    hidden_units = int(dice.random() < 0.3)
    unit_count = (concept_count // size if is_grouped else concept_count) + hidden_units

    def frequencies() -> np.ndarray:
        rare = np.array([_log_uniform(min(rarest, 1 / size), 1 / size, dice) for _ in range(size - 1)])
        return np.array([1 - rare.sum(), *rare])

    usual = [frequencies() for _ in range(unit_count)]
    if follows_the_class := dice.random() < 0.4:
        class_count, loyalty = int(dice.integers(4, 21)), dice.uniform(0.5, 0.9)
        typical = [np.eye(size)[dice.choice(size, class_count, p=(unit + 1 / size) / 2)] for unit in usual]
        tables = [loyalty * one + (1 - loyalty) * unit for one, unit in zip(typical, usual, strict=True)]
        prior = np.full(class_count, 1 / class_count)
    else:
        deciding = [0, *([1] if size > 3 else [1, 2][: unit_count - 1 - hidden_units])]
        if hidden_units:
            deciding[-1], usual[-1] = unit_count - 1, np.full(size, 1 / size)
        values = dict(zip(deciding, np.indices([size] * len(deciding)).reshape(len(deciding), -1), strict=True))
        prior = np.prod([usual[unit][chosen] for unit, chosen in values.items()], axis=0)
        tables = [
            np.eye(size)[values[n]] if n in values else np.tile(unit, (len(prior), 1)) for n, unit in enumerate(usual)
        ]
    other = prior * dice.uniform(0.25, 1, len(prior))
    class_noise = dice.uniform(0.02, 0.2) if dice.random() < 0.3 else 0
    return Task(
        tables, {"task": prior, "other": other / other.sum()}, is_grouped, hidden_units, class_noise, follows_the_class
    )


def _log_uniform(low: float, high: float, dice: np.random.Generator) -> float:
    return math.exp(dice.uniform(math.log(low), math.log(high)))


def population_of(task: Task, dice: np.random.Generator) -> Population:
    """Each concept has a dimension of its own, with more noise on some images. Half pass for ingested data."""
    counts = {
        Part(domain, split): count
        for domain, splits in {"task": _ROWS, **_OTHER_DOMAINS}.items()
        for split, count in splits.items()
    }
    concepts, classes = map(
        np.concatenate, zip(*(task.draw(part.domain, n, dice) for part, n in counts.items()), strict=True)
    )
    rows = dict(zip(counts, np.split(np.arange(len(classes)), np.cumsum(list(counts.values()))[:-1]), strict=True))
    signal = np.pad(concepts.astype(np.float32), ((0, 0), (0, _SPARE_DIMENSIONS)))
    shifted = np.concatenate([rows[part] for part in rows if part.domain == "shifted"])
    signal[shifted] += dice.uniform(0.7, 2) * np.roll(signal[shifted], dice.integers(1, signal.shape[1]), axis=1)
    spread = np.where(dice.random((len(signal), 1)) < 0.02, 0.15, dice.uniform(0.04, 0.09)).astype(np.float32)
    activations = signal + spread * dice.standard_normal(signal.shape, dtype=np.float32)
    space, draw_labels = task.label_space(), task.fresh_labels if dice.random() < 0.5 else None
    truth = concepts[:, : len(space.concepts)]
    return Population(
        "simulated", space, rows, activations, truth, task.noisy(classes, dice), {}, draw_labels, task.best_rule
    )
