"""A dataset's ids and labels, as tensors that are read once."""

from dataclasses import dataclass

import torch
from torch import Tensor

from elements_gen import Part, RowDataset

from ..metrics.undefined import Undefined
from ..runtime.devices import exact_fp32
from ..runtime.memo import Memo


@dataclass(frozen=True)
class Rows:
    """The ids and labels of a split."""

    ids: list[str]
    truth: Tensor
    """(n, K) of 0 and 1."""
    classes: Tensor
    """(n,); -1 where an image has no single class."""
    scored: Tensor
    """(n, K): the cells that are fitted and scored. In a probe domain, each row has one."""

    def only_scored(self, cells: Tensor) -> Tensor:
        """`cells` (n, K) with NaN in those that are not scored."""
        return cells.masked_fill(~self.scored, torch.nan)


class RowReader:
    def __init__(self, data: RowDataset, device: torch.device) -> None:
        self.data, self.device = data, device
        self._memo = Memo()

    def require(self, domain: str, split: str) -> Part:
        """The part, if the dataset has it. Otherwise a metric that needs it is undefined."""
        if not self.data.has(domain, split):
            raise Undefined(f"The dataset has no {split} split in {domain}.")
        return Part(domain, split)

    def rows(self, part: Part) -> Rows:
        return self._memo.once(part, lambda: self._read(part))

    @exact_fp32()
    def _read(self, part: Part) -> Rows:
        return Rows(
            ids=self.data.ids(*part),
            truth=torch.tensor(self.data.concepts(*part), dtype=torch.float32, device=self.device),
            classes=torch.tensor(self.data.classes(*part), dtype=torch.int64, device=self.device),
            scored=torch.tensor(self.data.scored_cells(*part), device=self.device),
        )

    @exact_fp32()
    def labels(self, part: Part, label_set: str | None = None) -> Tensor:
        """What a model is trained with (n, K): true or surrogate labels, NaN where there is none."""
        rows = self.rows(part)
        labels = rows.truth if label_set is None else torch.tensor(self.data.concepts(*part, label_set)).to(rows.truth)
        return rows.only_scored(labels).masked_fill(labels < 0, torch.nan)
