"""A population of rows in memory, on which a model's true figures are known, and the small tests drawn from it."""

import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from elements_gen import ClassRule, ElementsError, FreshLabels, LabelSpace, Part, RowDataset

from ...bench.bench import Bench


class _Summary(NamedTuple):
    rows: int
    pixel_digest: str


@dataclass(eq=False)
class Population(RowDataset):
    """Its arrays have a row for each of N images, and `rows` says which of those each split holds."""

    name: str
    label_space: LabelSpace
    rows: dict[Part, np.ndarray]
    activations: np.ndarray
    truth: np.ndarray
    class_numbers: np.ndarray
    looks: dict[str, np.ndarray] = field(default_factory=dict)
    draw_labels: Callable[[str, int], FreshLabels | None] | None = None
    """None if it is to pass for ingested data."""
    best_rule: Callable[[str], ClassRule] | None = None
    """Each domain's, if the label space does not give it away."""

    image_size = 0

    def __post_init__(self) -> None:
        self.digest = uuid.uuid4().hex

    @classmethod
    def of(cls, bench: Bench) -> "Population":
        data = bench.data
        parts = [part for domain in data.domains for part in bench.reader.parts_of(domain)]
        ends = np.cumsum([0, *(data.split(*part).rows for part in parts)])
        looks = [data.attributes(*part) for part in parts]
        return cls(
            data.name,
            data.label_space,
            {part: np.arange(start, end) for part, start, end in zip(parts, ends, ends[1:], strict=False)},
            np.concatenate([bench.activations(*part).cpu().numpy() for part in parts]),
            np.concatenate([data.concepts(*part) for part in parts]).astype(np.int8),
            np.concatenate([data.classes(*part) for part in parts]),
            {
                name: np.concatenate([one[name] for one in looks])
                for name in looks[0]
                if all(name in one for one in looks)
            },
            data.fresh_labels,
        )

    def whole(self, domain: str) -> "Population":
        """All of the domain's test rows, with the best rule, and with thresholds chosen on those very rows."""
        everyone = self.rows[Part(domain, "test")]
        space = replace(self.label_space, class_rule=self.best_rule(domain)) if self.best_rule else self.label_space
        return replace(
            self, label_space=space, rows={Part("task", "test"): everyone, Part("task", "validation"): everyone}
        )

    def sample(self, size: int, known_share: float, dice: np.random.Generator) -> "Population":
        """Each test has `size` rows, drawn with replacement. Only a share of all the concept labels is known."""
        rows = dict(self.rows)
        for part in rows:
            if part.split == "test":
                rows[part] = dice.choice(rows[part], size)
            if part.split == "validation":
                rows[part] = rows[part][: size // 2]
        is_known = dice.random(self.truth.shape) < known_share
        for group in self.label_space.groups:
            is_known[:, group] = is_known[:, group[:1]]
        if dice.random() < 0.5:  # whole images are labelled, and not single concepts
            is_known[:] = is_known[:, :1]
        return replace(self, rows=rows, truth=np.where(is_known, self.truth, np.int8(-1)))

    @property
    def domains(self) -> list[str]:
        return list(dict.fromkeys(part.domain for part in self.rows))

    @property
    def has_images(self) -> bool:
        return False

    def has(self, domain: str, split: str) -> bool:
        return (domain, split) in self.rows

    def split(self, domain: str, split: str) -> _Summary:
        return _Summary(len(self.rows[Part(domain, split)]), self.digest)

    def images(self, domain: str, split: str, rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
        raise ElementsError(f"{self} holds activations alone.")

    def stored_activations(self, domain: str, split: str) -> np.ndarray:
        return self.activations[self.rows[Part(domain, split)]]

    def concepts(self, domain: str, split: str, labels: str | None = None) -> np.ndarray:
        return self.truth[self.rows[Part(domain, split)]]

    def classes(self, domain: str, split: str) -> np.ndarray:
        return self.class_numbers[self.rows[Part(domain, split)]]

    def attributes(self, domain: str, split: str) -> dict[str, np.ndarray]:
        return {name: values[self.rows[Part(domain, split)]] for name, values in self.looks.items()}

    def fresh_labels(self, domain: str, count: int) -> FreshLabels | None:
        return self.draw_labels(domain, count) if self.draw_labels else None
