"""How a backbone is named, in a submission or on the command line."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, field_serializer, model_validator

from elements_gen.common.errors import SettingError
from elements_gen.common.fields import Strict

from . import DEFAULT_BACKBONE as DEFAULT_BACKBONE

SOURCES = ("timm", "torchvision", "transformers", "open_clip", "pytorchcv")
STORED = "stored"
OFFLINE = ("cnn", "synthetic", STORED)

Side = Annotated[int, Field(ge=16, le=2048)]
Positive = Annotated[float, Field(gt=0)]
Layout = Literal["channels_first", "channels_last", "tokens_first"]
"""A layer's axes: (images, channels, positions...), (images, positions..., channels) or (tokens, images, channels)."""


def public_name(name: str) -> str:
    """Results are shared, so a model's folder goes by its name alone."""
    return Path(name).name if Path(name).is_absolute() else name


class Preprocessing(Strict):
    """What is left out takes the model's own normalisation, at the dataset's size where the model allows it."""

    size: Side | None = None
    crop: Side | None = None
    """Keep this much of the centre, after resizing. Cropping cuts objects, so it is never a default."""
    interpolation: Literal["bicubic", "bilinear"] = "bicubic"
    mean: tuple[float, float, float] | None = None
    std: tuple[Positive, Positive, Positive] | None = None
    bgr: bool | None = None
    """The network takes blue first. `mean` and `std` are still given for red, green and blue."""

    @model_validator(mode="after")
    def _crop_fits(self) -> "Preprocessing":
        if self.crop and self.crop > (self.size or 0):
            raise SettingError("needs a `size` that is at least as large.", "crop")
        return self


class BackboneSpec(Strict):
    source: Literal["timm", "torchvision", "transformers", "open_clip", "pytorchcv", "builtin"]
    name: str = Field(min_length=1, max_length=500)
    revision: str | None = Field(None, pattern=r"^\w[\w.-]*$")
    layer: str | None = None
    """A submodule whose output, averaged over places or tokens, replaces the pooled output."""
    layout: Layout | None = None
    """The order of that output's axes, where it cannot be established by running the network."""
    weights: Path | None = None
    """A file that holds the architecture's state dict, in place of the published one."""
    sha256: str | None = None
    """Of the weights file. Other weights are refused."""
    preprocessing: Preprocessing = Preprocessing()
    activations_version: Literal[1, 2] | None = None
    """Saved for backbones whose activations differ between releases. A projection holds for one version only."""

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        if isinstance(value, Mapping) and "source" not in value and isinstance(value.get("name"), str):
            return dict(value) | cls.from_shorthand(value["name"])
        if not isinstance(value, str):
            return value
        name, _, revision = value.strip().removeprefix("hf-hub:").partition("@")
        if named := re.fullmatch(rf"({'|'.join(SOURCES)})[:/](.+)", name):
            source, name = named.groups()
        else:
            source = "builtin" if name in OFFLINE else "transformers" if "/" in name else "timm"
        return {"source": source, "name": name} | ({"revision": revision} if revision else {})

    @field_serializer("weights", when_used="json")
    def _not_the_path(self, weights: Path | None) -> str | None:
        """Reports are shared, and the checksum says which file it was."""
        return "a local file" if weights else None

    @property
    def is_local(self) -> bool:
        """Whether its weights are a file or a folder of the user's, and not published."""
        return bool(self.weights) or (self.revision or "").startswith("config-")

    @property
    def label(self) -> str:
        name = (
            f"{self.source}/{public_name(self.name)}"
            if self.source not in ("transformers", "builtin")
            else public_name(self.name)
        )
        weights = f" with weights {(self.sha256 or '')[:8]}" if self.is_local and self.source != "builtin" else ""
        return name + weights + (f" at {self.layer}" if self.layer else "")

    def record(self) -> dict[str, Any]:
        """As plain data, with no path of the user's machine."""
        return self.model_dump(mode="json", exclude_none=True) | {"name": public_name(self.name)}
