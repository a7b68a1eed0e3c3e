"""A dataset seen through one backbone, and the views that have been opened on a dataset."""

from pathlib import Path
from typing import Any

from torch import Tensor

from elements_gen import Part, Scenes

from ..backbones.loading import load_backbone
from ..backbones.network import Backbone
from ..backbones.spec import BackboneSpec
from ..runtime.devices import exact_fp32
from ..runtime.memo import Memo
from .diagnostics import Diagnostics
from .images import DrawnImages, SplitImages
from .rows import RowReader


class BackboneView:
    """The images of a dataset, and their activations if there is a backbone. Each is worked out once."""

    def __init__(self, reader: RowReader, backbone: Backbone | None) -> None:
        self.reader, self.backbone = reader, backbone
        self.spec = backbone.spec if backbone else None
        self.may_know_the_labels = self.spec is not None and self.spec.is_local
        self.diagnostics = Diagnostics(reader, self)
        self.memo = Memo()

    def images(self, part: Part) -> SplitImages:
        return self.memo.once(part, lambda: SplitImages(self.reader.data, part, self.backbone, self.reader.device))

    def sample_images(self, part: Part, count: int) -> SplitImages:
        return SplitImages(self.reader.data, part, self.backbone, self.reader.device, most=count)

    def drawn_images(self, scenes: Scenes, name: str) -> DrawnImages:
        return DrawnImages(scenes, name, self.backbone, self.reader.device)

    def activations_of(self, part: Part) -> Tensor:
        return self.images(part).activations

    def activations_of_scenes(self, scenes: Scenes) -> Tensor:
        return self.drawn_images(scenes, "new scenes").activations

    @property
    def activations_key(self) -> dict[str, Any] | None:
        return self.backbone.key if self.backbone else None


class BackboneViews:
    """Specs that must give equal activations share one view."""

    def __init__(self, reader: RowReader, precision: str) -> None:
        self.reader, self.precision = reader, precision
        self._opened = {_identity(None): BackboneView(reader, None)}

    @exact_fp32()
    def through(self, backbone: BackboneSpec | Backbone | None) -> BackboneView:
        if isinstance(backbone, Backbone):
            return self._opened.setdefault(_identity(backbone.spec), BackboneView(self.reader, backbone))
        if backbone and (_identity(backbone) not in self._opened or _may_have_changed(backbone)):
            loaded = load_backbone(backbone, self.reader.data, self.reader.device, self.precision)
            self._opened[_identity(backbone)] = self.through(loaded)
        return self._opened[_identity(backbone)]


def _identity(spec: BackboneSpec | None) -> str:
    """Once the checksum is known, the file's place is no matter."""
    return repr(spec.record() if spec and spec.sha256 else spec)


def _may_have_changed(spec: BackboneSpec) -> bool:
    """Whether it names a local file, which may have been overwritten since it was last read, and no checksum."""
    return not spec.sha256 and (spec.weights is not None or Path(spec.name).is_dir())
