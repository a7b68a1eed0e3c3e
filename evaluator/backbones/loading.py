"""From a backbone's name to a backbone whose weights and preprocessing are pinned."""

from collections.abc import Mapping
from typing import Any

import torch

from elements_gen import Dataset, Document, ElementsError

from .cnn import trained_cnn
from .libraries import Published, from_timm, from_torchvision, from_transformers
from .network import Backbone, Network
from .spec import DEFAULT_BACKBONE, BackboneSpec
from .synthetic import Synthetic

BackboneName = BackboneSpec | Mapping[str, Any] | str
_LIBRARIES = {"timm": from_timm, "torchvision": from_torchvision, "transformers": from_transformers}


def as_spec(name: BackboneName) -> BackboneSpec:
    with Document("backbone", {}, {}).explaining():
        return BackboneSpec.model_validate(name)


def load_backbone(name: BackboneName, data: Dataset, device: torch.device, precision: str = "fp32") -> Backbone:
    spec = as_spec(name)
    if (spec.source, spec.name) == ("builtin", "synthetic"):
        return Synthetic(data.vocabulary, device)
    return load_network(spec, data.image_size, device, precision, data)


def load_network(
    name: BackboneName, image_size: int, device: torch.device, precision: str = "fp32", data: Dataset | None = None
) -> Network:
    spec = as_spec(name)
    if spec.source != "builtin":
        published = _LIBRARIES[spec.source](spec)
    elif spec.name == "cnn":
        spec, published = trained_cnn(spec, data, device)
    else:
        raise ElementsError(
            f"{spec.name} cannot read images. Choose a pretrained backbone, such as {DEFAULT_BACKBONE}."
        )
    if spec.sha256 and spec.sha256 != published.sha256:
        raise ElementsError(
            f"{spec.label} now has weights {published.sha256[:12]}, but {spec.sha256[:12]} are named. "
            "A projection means nothing on other weights: name the revision or weights file that it was fitted on."
        )
    # A side that is no multiple of the patch would lose the image's edge, and objects with it.
    fitted = max(1, round(image_size / published.patch)) * published.patch
    sizes = (
        [spec.preprocessing.size] if spec.preprocessing.size else list(dict.fromkeys([fitted, published.native_size]))
    )
    for size in sizes:
        try:
            return _network(spec, published, size, device, precision)
        except (AssertionError, RuntimeError, TypeError, ValueError) as error:  # models refuse a size in many ways
            failure = error
    if isinstance(failure, ElementsError):
        raise failure
    raise ElementsError(f"{spec.label} does not run at {sizes[-1]} px: {str(failure).splitlines()[:1]}")


def _network(spec: BackboneSpec, published: Published, size: int, device: torch.device, precision: str) -> Network:
    steps = spec.preprocessing
    settled = {"size": size, "mean": steps.mean or tuple(published.mean), "std": steps.std or tuple(published.std)}
    pinned = {"name": published.name, "revision": published.revision, "sha256": published.sha256}
    spec = spec.model_copy(update=pinned | {"preprocessing": steps.model_copy(update=settled)})
    with torch.random.fork_rng(devices=[]):  # building draws initial weights; a caller's seed must not feel it
        network = Network(published.build(steps.crop or size), spec, device, precision)
    patch = getattr(getattr(network.module, "patch_embed", None), "patch_size", 1)
    if not steps.size and size != published.native_size and size % (patch if isinstance(patch, int) else patch[0]):
        raise ValueError("the image's edge would be lost")
    network.forward(torch.zeros(1, size, size, 3, dtype=torch.uint8, device=device))
    return network
