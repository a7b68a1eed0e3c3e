"""A dataset's ids and labels, as tensors that are read once."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from elements_gen import FreshLabels, NearestRow, Part, RowDataset

from ..metrics.decoding import Groups, free_concepts, likeliest
from ..metrics.undefined import Undefined
from ..runtime.devices import exact_fp32
from ..runtime.memo import Memo

_FRESH_SCENES = 100_000
_MOST_DEPARTURES = 0.005
"""Of labels from their class's, as a share of all the rarer labels. So few are slips, or single corrections."""
_FEWEST_REPEATS = 20
"""Of labels in a class that already has one. Fewer may agree by chance."""


@dataclass(frozen=True)
class Rows:
    """The ids and labels of a split."""

    ids: list[str]
    truth: Tensor
    """(n, K) of 0 and 1, with NaN where unknown."""
    classes: Tensor
    """(n,); -1 where an image's class is unknown, or it has no single one."""
    classes_on_host: np.ndarray
    """The same, for checks that should not wait for a GPU."""
    scored: Tensor
    """(n, K): the cells that are fitted and scored. In a probe domain, each row has one."""
    likeliest: Tensor
    """`truth` with the likeliest value where it is unknown."""
    is_guessed: Tensor
    """(n,): whether the row has an unknown concept that its class does not settle."""

    def only_scored(self, cells: Tensor) -> Tensor:
        """`cells` (n, K) with NaN in those that are not scored."""
        return cells.masked_fill(~self.scored, torch.nan)


class RowReader:
    def __init__(self, data: RowDataset, device: torch.device) -> None:
        self.data, self.space, self.device = data, data.label_space, device
        self.memo = Memo()
        """For whatever follows from the labels, whichever the backbone."""

    def require(self, domain: str, split: str) -> Part:
        """The part, if the dataset has it. Otherwise a metric that needs it is undefined."""
        if not self.data.has(domain, split):
            raise Undefined(f"The dataset has no {split} split in {domain}.")
        return Part(domain, split)

    def rows(self, part: Part) -> Rows:
        return self.memo.once(part, lambda: self._read(part))

    def attributes(self, part: Part) -> dict[str, np.ndarray]:
        """What the images look like apart from their concepts: a value (n,) for each attribute."""
        return self.memo.once(("attributes", part), lambda: self.data.attributes(*part))

    def fresh_labels(self, domain: str) -> FreshLabels | None:
        """Those of many new scenes, which say what the domain can hold. None if it cannot be drawn."""
        return self.memo.once(("fresh", domain), lambda: self.data.fresh_labels(domain, _FRESH_SCENES))

    @cached_property
    def is_labelled_by_class(self) -> bool:
        """Whether the concept labels only repeat the class, as in CUB-112, so that none says what an image shows.

        That is not so where most combinations of the concepts are classes: the class then says what the image shows.
        """
        space, parts = self.space, self.parts_of("task")
        if not space.classes or space.class_is_the_combination or self.data.fresh_labels("task", 1):
            return False
        classes = np.concatenate([self.rows(part).classes_on_host for part in parts])
        truth = torch.cat([self.rows(part).truth for part in parts]).cpu().numpy()
        counts = np.zeros((2, len(space.classes) + 1, len(space.concepts)))  # the last row takes the unknown classes
        for value in (0, 1):
            np.add.at(counts[value], classes, truth == value)
        absent, present = counts[:, :-1]
        repeats = (absent + present - 1).clip(min=0).sum(axis=0)
        departures, could_depart = np.minimum(absent, present).sum(), np.minimum(absent.sum(0), present.sum(0)).sum()
        if departures > _MOST_DEPARTURES * could_depart or repeats.max() < _FEWEST_REPEATS:
            return False
        combinations = math.prod(map(len, space.groups)) << len(free_concepts(space.groups, len(space.concepts)))
        return 2 * len(np.unique((present > absent)[(absent + present).any(axis=1)], axis=0)) <= combinations

    def parts_of(self, domain: str) -> list[Part]:
        splits = ("train", "validation", "reference", "test")
        return [Part(domain, split) for split in splits if self.data.has(domain, split)]

    def groups_in(self, part: Part) -> Groups:
        """The groups of which each image of `part` has one concept. Where scenes mix types, all concepts are free."""

        def find() -> Groups:
            truth = self.rows(part).truth
            has_one_each = all((truth[:, group].sum(dim=1) == 1).all() for group in self.space.groups)
            return self.space.groups if has_one_each else []

        if self.data.has_exclusive_groups(part.domain):
            return self.space.groups
        return self.memo.once(("exclusive groups", part), find)

    @exact_fp32()
    def _read(self, part: Part) -> Rows:
        truth = self._with_nan(self.data.concepts(*part))
        classes_on_host = np.array(self.data.classes(*part), dtype=np.int64)
        classes = torch.tensor(classes_on_host, device=self.device)
        settled = self._settled_by_class(truth, classes)
        return Rows(
            ids=self.data.ids(*part),
            truth=truth,
            classes=classes,
            classes_on_host=classes_on_host,
            scored=torch.tensor(self.data.scored_cells(*part), device=self.device) & ~truth.isnan(),
            likeliest=likeliest(settled, self.space.groups),
            is_guessed=settled.isnan().any(dim=1),
        )

    def _with_nan(self, labels: np.ndarray) -> Tensor:
        return torch.tensor(np.where(labels < 0, np.nan, labels), dtype=torch.float32, device=self.device)

    def _settled_by_class(self, truth: Tensor, classes: Tensor) -> Tensor:
        rule = self.space.class_rule
        if not isinstance(rule, NearestRow):
            return truth
        return torch.where(truth.isnan() & (classes >= 0)[:, None], self._with_nan(rule.rows)[classes], truth)

    @exact_fp32()
    def labels(self, part: Part, label_set: str | None = None) -> Tensor:
        """What a model is trained with (n, K): true or surrogate labels, NaN where there is none."""
        rows = self.rows(part)
        if label_set is None:
            return rows.only_scored(rows.truth)
        labels = self._with_nan(self.data.concepts(*part, label_set))
        return labels.masked_fill(~rows.scored & ~rows.truth.isnan(), torch.nan)  # a labeller may know more than we do
