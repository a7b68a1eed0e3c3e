"""What a submission says that it was trained on."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from elements_gen import ElementsError, Part
from elements_gen.common.errors import suggestion
from elements_gen.tables.names import loose_name, match_names

from ..metrics.ties import Tie, find_ties
from ..metrics.undefined import Undefined
from ..runtime.memo import Memo
from ..submissions.matching import match_columns
from ..submissions.tables import Table
from .concept_scores import ConceptScores


class Training:
    """A model's training domain and labels, checked against the dataset.

    Args:
        model: The model.
        own_labels: The labels that it was trained with, if they are no label set of the dataset.
    """

    def __init__(self, model: ConceptScores, own_labels: Table | None) -> None:
        self._about, self._reader, self._own_labels = model.about, model.reader, own_labels
        self._memo = Memo()
        self._check_names()
        self._label_columns = _match_labels(own_labels, model) if own_labels else []

    def _check_names(self) -> None:
        about, data = self._about, self._reader.data
        if about.trained_on not in (None, "none", *data.domains):
            raise ElementsError(
                f"{about.name}: trained_on is {about.trained_on}, which is no domain of {data}. "
                + suggestion(about.trained_on or "", [*data.domains, "none"])
            )
        if about.labels and about.labels not in data.label_sets:
            raise ElementsError(
                f"{about.name}: {data} has no label set {about.labels}. {suggestion(about.labels, data.label_sets)}"
            )

    @property
    def label_set(self) -> str | None:
        """What provenance calls the surrogate labels. None for true labels."""
        return "its own file" if self._own_labels else self._about.labels

    @property
    def declared_domain(self) -> str | None:
        """Surrogate labels belong to the task, unless the submission says otherwise."""
        return self._about.trained_on or ("task" if self.label_set else None)

    @property
    def home(self) -> str:
        """The domain that it was trained on, or else the task."""
        return "task" if self.declared_domain == "none" else self.declared_domain or "task"

    @property
    def domain(self) -> str:
        if self.declared_domain == "none":
            raise Undefined("The model was trained on no domain.")
        if self.declared_domain is None:
            raise Undefined("The submission does not say what it was trained_on.")
        return self.declared_domain

    def part(self, split: str) -> Part:
        """A split of the training domain."""
        return self._reader.require(self.domain, split)

    @cached_property
    def ties(self) -> list[Tie]:
        """What the true concepts of the training rows are tied to."""
        reader, part = self._reader, self.part("train")

        def find() -> list[Tie]:
            labels = reader.labels(part).cpu().numpy()
            return find_ties(labels, reader.space.concepts, reader.space.rivals, reader.attributes(part))

        return reader.memo.once(("ties", part), find)

    def labels(self, part: Part) -> Tensor:
        """The labels trained with (n, K), NaN where there were none."""
        return self._memo.once(part, lambda: self._read_labels(part))

    def _read_labels(self, part: Part) -> Tensor:
        if self._own_labels is None:
            return self._reader.labels(part, self._about.labels)
        rows = self._reader.rows(part)
        padded = np.pad(self._own_labels.values, ((0, 1), (0, 1)), constant_values=np.nan)  # -1 finds the padding
        labels = padded[self._own_labels.index.rows_of(rows.ids)][:, self._label_columns]
        return rows.only_scored(torch.tensor(labels, dtype=torch.float32, device=self._reader.device))


def _match_labels(table: Table, model: ConceptScores) -> list[int]:
    """For each of the dataset's concepts, the column of the model's own training labels, or -1."""
    concepts, all_aliases = model.reader.space.concepts, model.about.aliases
    table.require_numbers_for([*concepts, *all_aliases])
    table.index.splits_reached(model.reader.data)
    positions = dict(zip(all_aliases, match_names(list(all_aliases), table.columns, table.source), strict=True))
    aliases = {alias: concept for alias, concept in all_aliases.items() if positions[alias] is not None}
    matched = match_columns(table.columns, aliases, concepts, table.source)

    unlabelled = [name for name, column in zip(concepts, matched, strict=True) if column < 0]
    unlabelled = [name for name in unlabelled if name not in model.missing]
    extra = set(map(loose_name, model.extra))
    unmatched = [name for column, name in enumerate(table.columns) if column not in matched]
    strays = [name for name in unmatched if loose_name(name) not in extra]
    if unlabelled and strays:
        raise ElementsError(
            f"{table.source} has no column {unlabelled[0]}, and its column {strays[0]} is no concept of the model. "
            "Name the columns as the model's concepts are named, and remove others."
        )
    return matched
