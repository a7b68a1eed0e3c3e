"""A report in the making."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import torch
from torch import Tensor

from ..metrics import Undefined
from ..metrics.intervals import accuracy
from .report import METRICS, PROTOCOL, Metric, Report, pack


def plain(values: Any, digits: int = 6) -> Any:
    """Nested lists of rounded floats, with None for NaN."""
    if isinstance(values, Tensor):
        return plain(values.tolist(), digits)
    if isinstance(values, list):
        return [plain(value, digits) for value in values]
    return round(values, digits) + 0.0 if math.isfinite(values) else None


class Sheet:
    def __init__(self, concepts: list[str]) -> None:
        self.metrics: dict[str, Metric] = {}
        self.concepts: dict[str, dict[str, float | None]] = {name: {} for name in concepts}
        self.detail: dict[str, Any] = {}
        self.per_image: dict[str, str] = {}
        self.notes: list[str] = []

    @contextmanager
    def measuring(self, *keys: str) -> Iterator[None]:
        """If the block finds its metrics undefined, those of `keys` that it has not set are null with that reason."""
        try:
            yield
        except Undefined as reason:
            for key in keys:
                self.metrics.setdefault(key, Metric(value=None, reason=str(reason)))

    def put(self, key: str, value: Tensor | float, **notes: Any) -> None:
        if not math.isfinite(value := float(value)):
            raise Undefined("These rows hold too few distinct concepts or classes to define it.")
        self.metrics[key] = Metric(value=value, **notes)

    def put_accuracy(self, key: str, credit: Tensor, *, on_test_rows: bool = True, **notes: Any) -> None:
        """From each image's (n,) or each cell's (n, K) credit."""
        if credit.isnan().all():
            raise Undefined("No row has a label to compare with.")
        self.metrics[key] = Metric(**accuracy(credit.cpu().numpy())._asdict(), **notes)
        if on_test_rows:
            cells = credit.reshape(len(credit), -1).float()
            rows = (~cells.isnan()).sum(dim=0)  # in a probe domain concepts may have unequal numbers of rows
            self.per_image[key] = pack(((cells * (len(cells) / rows)).nansum(dim=1) / (rows > 0).sum()).cpu().numpy())

    def put_concepts(self, key: str, values: Tensor) -> None:
        for row, value in zip(self.concepts.values(), plain(values), strict=True):
            row[key] = value

    def report(self, name: str, device: torch.device, provenance: dict[str, Any]) -> Report:
        metrics = {key: self.metrics[key] for key in METRICS if key in self.metrics}
        common = {
            "protocol": PROTOCOL,
            "device": device.type,
            "versions": {package: version(package) for package in ("elements-bench", "torch", "timm", "numpy")},
            "defined_by": {key: METRICS[key].origin for key in metrics},
        }
        return Report(
            name=name,
            metrics=metrics,
            notes=self.notes,
            concepts=self.concepts,
            detail=self.detail,
            per_image=self.per_image,
            provenance=provenance | common,
        )
