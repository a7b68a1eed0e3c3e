"""From a backbone's name to a backbone whose weights and preprocessing are pinned."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from elements_gen import DrawnDataset, ElementsError, RowDataset
from elements_gen.common.yaml_files import Document

from ..runtime.devices import computing_in, exact_fp32
from ..runtime.memory import is_out_of_memory
from ..runtime.torch_settings import seeded
from .cnn import trained_cnn
from .deferred import load_when_needed, remember
from .libraries import Published
from .network import Backbone, Network
from .open_clip_models import from_open_clip
from .pytorchcv_models import from_pytorchcv
from .spec import DEFAULT_BACKBONE, STORED, BackboneSpec
from .stored import Stored
from .synthetic import Synthetic
from .timm_models import from_timm
from .torchvision_models import from_torchvision
from .transformers_models import from_transformers
from .versions import activations_version, check_version

BackboneName = BackboneSpec | Mapping[str, Any] | str
_LIBRARIES = {
    "timm": from_timm,
    "torchvision": from_torchvision,
    "transformers": from_transformers,
    "open_clip": from_open_clip,
    "pytorchcv": from_pytorchcv,
}
_CPU = torch.device("cpu")
_REFUSALS = (AssertionError, IndexError, RuntimeError, TypeError, ValueError)
"""The many ways in which models refuse an input."""


def as_spec(name: BackboneName) -> BackboneSpec:
    with Document("backbone", {}, {}).explaining():
        return BackboneSpec.model_validate(name)


def load_backbone(name: BackboneName, data: RowDataset, device: torch.device, precision: str = "fp32") -> Backbone:
    spec = as_spec(name)
    if (spec.source, spec.name) == ("builtin", STORED):
        if data.has_images:
            raise ElementsError(f"{data} holds images, and no stored activations. Name a backbone that reads images.")
        return Stored(device)
    if not data.has_images:
        raise ElementsError(f"{data} holds activations and no images, so {spec.label} cannot run. Name `{STORED}`.")
    if (spec.source, spec.name) == ("builtin", "synthetic"):
        hidden = data.vocabulary.hidden_concepts if isinstance(data, DrawnDataset) else []
        return Synthetic(len(data.label_space.concepts), device, len(hidden))
    load = partial(load_network, image_size=data.image_size, device=device, precision=precision, data=data)
    return load_when_needed(spec, data.image_size, device, precision, load)


def load_network(
    name: BackboneName, image_size: int, device: torch.device, precision: str = "fp32", data: RowDataset | None = None
) -> Network:
    """Load a backbone that reads pixels, and check that its activations depend on the image alone.

    `image_size` is kept unless the spec or the model demands another. `cnn` trains on `data`. The network's `spec`
    leaves nothing open.
    """
    spec = as_spec(name)
    try:
        # Building draws initial weights, which a caller's seed must not feel.
        with seeded(0, _CPU), exact_fp32():
            spec, published = _published(spec, data, device)
            module, size = _built(spec, published, image_size)
            settled = _settled(spec, published, size)
            network = Network(module, settled, device, precision, published.call)
            _check_deterministic(network)
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise ElementsError(
            f"{spec.label} ran out of memory while loading. Free some, or choose another device or a smaller backbone."
        ) from None
    version = activations_version(published, network)
    check_version(spec, version)
    network.name_as(settled.model_copy(update={"activations_version": version if version > 1 else None}))
    remember(network, image_size)
    return network


def with_pinned_weights(name: BackboneName) -> BackboneSpec:
    """The spec with the revision and checksum that its weights have now, for a model fitted on them elsewhere.

    Published weights are downloaded if they are not cached.
    """
    spec = as_spec(name)
    if spec.source == "builtin" and spec.name in ("synthetic", STORED):
        return spec
    if (spec.source, spec.name, spec.weights) == ("builtin", "cnn", None):
        raise ElementsError(
            "cnn is trained anew for each dataset. Name its `weights` in a backbone file: any submission fitted on "
            "it holds them as backbone.safetensors."
        )
    with seeded(0, _CPU):
        spec, published = _published(spec, None, _CPU)
    return spec.model_copy(update=_pins(published) | {"activations_version": 2})


def _published(spec: BackboneSpec, data: RowDataset | None, device: torch.device) -> tuple[BackboneSpec, Published]:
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
    return spec, published


def _pins(published: Published) -> dict[str, Any]:
    return {"name": published.name, "revision": published.revision, "sha256": published.sha256}


def _settled(spec: BackboneSpec, published: Published, size: int) -> BackboneSpec:
    steps = spec.preprocessing
    filled = {
        "size": size,
        "mean": steps.mean or tuple(published.mean),
        "std": steps.std or tuple(published.std),
        "bgr": (published.bgr or None) if steps.bgr is None else steps.bgr,
    }
    return spec.model_copy(update=_pins(published) | {"preprocessing": steps.model_copy(update=filled)})


def _built(spec: BackboneSpec, published: Published, image_size: int) -> tuple[nn.Module, int]:
    """The model, and the first size that it takes. Sizes are tried on the CPU, so that every device gets the same."""
    steps = spec.preprocessing
    # A side that is no multiple of the patch would lose the image's edge, and objects with it.
    fitted = max(1, round(image_size / published.patch)) * published.patch
    sizes = [steps.size] if steps.size else list(dict.fromkeys([fitted, published.native_size]))
    failure: Exception | None = None
    for size in sizes:
        side = steps.crop or size
        try:
            module = published.build(side).eval()
            if size != sizes[-1] and size % _patch_side(module):
                continue
            with computing_in("fp32", _CPU):
                published.call(module, torch.zeros(1, 3, side, side))
        except (ElementsError, *_REFUSALS) as error:
            if is_out_of_memory(error):
                raise
            failure = error
        else:
            return module, size
    if isinstance(failure, ElementsError):
        raise failure
    raise ElementsError(f"{spec.label} does not run at {sizes[-1]} px: {str(failure).splitlines()[:1]}")


def _patch_side(module: nn.Module) -> int:
    patch = getattr(getattr(module, "patch_embed", None), "patch_size", 1)
    return patch if isinstance(patch, int) else patch[0]


def _check_deterministic(network: Network) -> None:
    """Run one image twice, beside different others."""
    size = network.normalise.size
    images = np.random.default_rng(0).integers(0, 256, (3, size, size, 3), dtype=np.uint8)
    images[2] //= 4
    try:
        first = network.forward(torch.from_numpy(images[[0, 1]]).to(network.device))[0]
        second = network.forward(torch.from_numpy(images[[0, 2]]).to(network.device))[0]
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise
        raise ElementsError(
            f"{network.label} does not run on {network.device} in {network.precision}: {str(error).splitlines()[:1]}. "
            "Choose another device or precision."
        ) from None
    tolerance = 1e-4 if network.precision == "fp32" else 1e-2
    if (first - second).norm() > tolerance * first.norm():
        raise ElementsError(
            f"{network.label} gives one image different activations from run to run: it draws random numbers or "
            "reads the rest of its batch, even in evaluation mode. Choose another backbone, or an earlier `layer`."
        )
