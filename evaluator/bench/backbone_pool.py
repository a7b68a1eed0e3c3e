"""The backbones that are loaded for one dataset."""

from pathlib import Path

import torch

from elements_gen import RowDataset

from ..backbones.loading import load_backbone
from ..backbones.network import Backbone
from ..backbones.spec import BackboneSpec


def identity(spec: BackboneSpec | None) -> str:
    """Equal for specs that must give equal activations. Once the checksum is known, the file's place is no matter."""
    if spec is None:
        return "no backbone"
    return repr(spec.record() if spec.sha256 else spec)


def _may_have_changed(spec: BackboneSpec) -> bool:
    """Whether it names a local file, which may have been overwritten since it was last read, and no checksum."""
    return not spec.sha256 and (spec.weights is not None or Path(spec.name).is_dir())


class BackbonePool:
    def __init__(self, data: RowDataset, device: torch.device, precision: str) -> None:
        self._data, self._device, self._precision = data, device, precision
        self._loaded: dict[str, Backbone] = {}

    def add(self, backbone: Backbone) -> Backbone:
        """Keep a loaded backbone. Gives the one that was kept before, if it is the same."""
        return self._loaded.setdefault(identity(backbone.spec), backbone)

    def get(self, spec: BackboneSpec) -> Backbone:
        if identity(spec) not in self._loaded or _may_have_changed(spec):
            backbone = load_backbone(spec, self._data, self._device, self._precision)
            self._loaded[identity(spec)] = self.add(backbone)
        return self._loaded[identity(spec)]
