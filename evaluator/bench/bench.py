"""`Bench`: a dataset and a backbone that stay loaded. Also the ways in which a dataset may be named."""

import os
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from elements_gen import (
    Dataset,
    DataSource,
    ElementsError,
    Part,
    RowDataset,
    ScenarioSource,
    builtin_scenarios,
    open_dataset,
)

from ..backbones.loading import BackboneName, as_spec
from ..backbones.network import Backbone
from ..backbones.spec import DEFAULT_BACKBONE, STORED, BackboneSpec
from ..runtime.devices import checked_precision, choose_device, exact_fp32
from .backbone_views import BackboneView, BackboneViews
from .rows import RowReader, Rows


class Bench:
    """Hold one to fit and score many models on the same data and backbone, without loading either again.

    Args:
        data: A dataset folder, a Hub name or a dataset.
        backbone: A backbone's name or spec, or None if each submission names its own. A dataset of
            activations needs none.
        device: auto, cpu, cuda or mps.
        precision: Of the backbone: fp32, bf16 or fp16.
    """

    @exact_fp32()
    def __init__(
        self,
        data: DataSource | RowDataset | BackboneViews,
        backbone: BackboneName | Backbone | None = DEFAULT_BACKBONE,
        *,
        device: str | torch.device = "auto",
        precision: str = "fp32",
    ) -> None:
        if not isinstance(data, BackboneViews):
            data = BackboneViews(RowReader(as_rows(data), choose_device(device)), checked_precision(precision))
        self.views, self.reader, self.precision = data, data.reader, data.precision
        self.data, self.vocabulary, self.device = self.reader.data, self.reader.space, self.reader.device
        if backbone == DEFAULT_BACKBONE and not self.data.has_images:
            backbone = STORED
        named = backbone if backbone is None or isinstance(backbone, Backbone) else as_spec(backbone)
        self.view: BackboneView = self.views.through(named)
        self.backbone, self.backbone_spec, self.memo = self.view.backbone, self.view.spec, self.view.memo
        self._as_asked = named.spec if isinstance(named, Backbone) else named, str(device)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, such as a worker's, loads for itself, and makes its own choice of `auto` device."""
        backbone, device = self._as_asked
        data = self.data.path.resolve() if isinstance(self.data, Dataset) else self.data
        return _reopened, (data, self.data.digest, backbone, device, self.precision)

    def with_backbone(self, backbone: BackboneName | None) -> "Bench":
        """A bench with another backbone, which shares all that this one has loaded."""
        return Bench(self.views, backbone, device=self._as_asked[1])

    def rows(self, domain: str, split: str) -> Rows:
        """A split's `ids`, true concepts (`truth`), `classes` and `scored` cells."""
        return self.reader.rows(Part(domain, split))

    def labels(self, domain: str, split: str, label_set: str | None = None) -> Tensor:
        """A split's labels (n, K), true or of `label_set`, with NaN where there is none."""
        return self.reader.labels(Part(domain, split), label_set)

    @exact_fp32()
    def activations(self, domain: str, split: str) -> Tensor:
        """A split's activations (n, d), as a copy that the caller may change."""
        return self.view.activations_of(Part(domain, split)).clone()


def _reopened(data: Any, digest: str, backbone: BackboneSpec | None, device: str, precision: str) -> Bench:
    if (data := as_rows(data)).digest != digest:
        raise ElementsError(f"{data} holds other data here than where the bench was made. Workers must share it.")
    return Bench(data, backbone, device=device, precision=precision)


def as_rows(data: DataSource | RowDataset) -> RowDataset:
    return data if isinstance(data, RowDataset) else open_dataset(data)


def existing_dataset(source: ScenarioSource | Dataset) -> Dataset | None:
    """The dataset, if `source` is one, its folder, or a Hub name. None if it names a scenario."""
    if isinstance(source, Dataset):
        return source
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source).expanduser()
    if str(source).lower() in builtin_scenarios() and not (path / "manifest.json").is_file():
        return None
    is_hub_name = isinstance(source, str) and source.count("/") == 1 and not path.parent.exists()
    if path.is_dir() or (is_hub_name and path.suffix.lower() not in (".yaml", ".yml", ".json")):
        return open_dataset(source if is_hub_name else path)
    return None
