"""The backbones of PCBM, Label-free CBM and VLG-CBM, by the names that those projects give them."""

import re
from pathlib import Path
from typing import Any

from elements_gen import ElementsError

from ..backbones.libraries import IMAGENET
from ..backbones.loading import as_spec
from ..backbones.open_clip_models import PENULTIMATE
from ..backbones.spec import BackboneSpec

_CLIP = r"clip[_:](RN\d+(?:x\d+)?|ViT-[BL][/-]\d+(?:@336px)?)"
_CUB = "resnet18_cub"
_CROPPED = {"size": 256, "crop": 224, "interpolation": "bilinear", "mean": IMAGENET[0], "std": IMAGENET[1]}
_PCBM_CUB = {"size": 224, "interpolation": "bilinear", "mean": (0.5,) * 3, "std": (2.0,) * 3}
"""PCBM cuts 224 px from photographs of any size. Here the whole image is brought to that size."""
_ADVICE = "Pass --backbone with the very weights and preprocessing that it was fitted on."


def checkpoint_backbone(method: str, path: Path, arguments: dict[str, Any], given: Any) -> BackboneSpec:
    """The backbone that a checkpoint was fitted on, with its project's preprocessing.

    It is the one that the user has `given`, by our name or the project's; or else the one in the `arguments` that
    the method was run with; or else the one that PCBM wrote into the file's name.
    """
    if given is not None and not (isinstance(given, str) and re.fullmatch(f"{_CLIP}|{_CUB}", given)):
        return as_spec(given)
    in_file_name = re.search(f"(?<=_)({_CLIP}|{_CUB})(?=_)", path.name) if method == "pcbm" else None
    name = given or arguments.get("backbone") or (in_file_name and in_file_name[0])
    if not name:
        raise ElementsError(f"{path}: it names no backbone. {_ADVICE}")
    layer = str(arguments.get("feature_layer", "layer4"))

    if clip := re.fullmatch(_CLIP, str(name)):  # all three pass over `feature_layer` for CLIP
        suffix = PENULTIMATE if method == "vlgcbm" and arguments.get("use_clip_penultimate") else ""
        return as_spec({"source": "open_clip", "name": clip[1] + suffix})
    if name == _CUB:
        is_pooled = layer in ("layer4", "features", "features.final_pool")
        steps = _PCBM_CUB if method == "pcbm" else _CROPPED
        layer_name = None if is_pooled else layer.removeprefix("features.")
        return as_spec({"source": "pytorchcv", "name": name, "layer": layer_name, "preprocessing": steps})
    if resnet := re.fullmatch(r"(resnet(?:18|34|50|101|152))(_v2)?", str(name)):
        weights, size = ("IMAGENET1K_V2", 232) if resnet[2] else ("IMAGENET1K_V1", 256)
        return as_spec(
            {
                "source": "torchvision",
                "name": f"{resnet[1]}.{weights}",
                "layer": None if layer == "layer4" else layer,  # layer4, averaged, is the pooled output
                "preprocessing": _CROPPED | {"size": size},
            }
        )
    raise ElementsError(f"{path}: its backbone, {name}, cannot be loaded by that name. {_ADVICE}")
