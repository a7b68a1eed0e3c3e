"""torchvision's classifiers, up to the input of their last layer."""

import re
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import torch
from torch import nn

from elements_gen import ElementsError
from elements_gen.common.errors import suggestion

from .libraries import Published, file_checksum
from .spec import BackboneSpec
from .weights import load_weights


def from_torchvision(spec: BackboneSpec) -> Published:
    """The model of a name such as `resnet50` or `resnet50.IMAGENET1K_V1`."""
    from torchvision import models

    architecture, _, tag = spec.name.partition(".")
    if architecture not in (known := models.list_models(models)):
        raise ElementsError(f"torchvision has no backbone {architecture}. {suggestion(architecture, known)}")
    choices = models.get_model_weights(architecture).__members__
    if (tag := tag.upper() or "DEFAULT") not in choices:
        raise ElementsError(f"{architecture} has no weights {tag}. Choose from {', '.join(choices)}.")
    weights = choices[tag]
    name = f"{architecture}.{weights.name}"
    if weights.meta["categories"] is None and not spec.weights and not (spec.layer or "").startswith("features"):
        raise ElementsError(f"{name} has trained weights in `features` only. Set `layer: features`.")
    path = spec.weights or _downloaded(weights, name)
    has_linear_head = not architecture.startswith("squeezenet")

    def build(_side: int) -> nn.Module:
        module = models.get_model(architecture, weights=None, **_constructor_settings(architecture, weights))
        if has_linear_head:
            linear = [layer_name for layer_name, layer in module.named_modules() if isinstance(layer, nn.Linear)]
            module.set_submodule(linear[-1], nn.Identity())
        else:
            module.classifier = nn.AdaptiveAvgPool2d(1)
        load_weights(module, path, architecture, _current_name)
        return module

    steps = weights.transforms()
    return Published(
        build,
        name,
        file_checksum(path),
        None,
        steps.mean,
        steps.std,
        native_size=steps.crop_size[0],
        activations_version=1 if has_linear_head or spec.layer else 2,
    )


def _downloaded(weights: Any, name: str) -> Path:
    path = Path(torch.hub.get_dir(), "checkpoints", Path(weights.url).name)
    if not path.exists():
        try:
            with redirect_stdout(sys.stderr):  # torch announces the download where `--json` prints
                weights.get_state_dict(check_hash=True, weights_only=True)
        except OSError:
            raise ElementsError(f"No weights for {name}: {weights.url} cannot be reached. Check the network.") from None
    return path


def _constructor_settings(architecture: str, weights: Any) -> dict[str, Any]:
    """What torchvision sets only when it loads the weights itself. Auxiliary heads serve training alone."""
    if architecture in ("googlenet", "inception_v3"):
        return {"transform_input": True, "aux_logits": False, "init_weights": False}
    if architecture.startswith("vit_"):
        return {"image_size": weights.meta["min_size"][0]}
    if architecture.startswith("vgg"):
        return {"init_weights": False}
    return {}


def _current_name(key: str) -> str:
    """The published files of DenseNet and ViT name some layers as earlier releases of torchvision did."""
    key = re.sub(r"(denselayer\d+\.(?:norm|conv))\.(\d)\.", r"\1\2.", key)
    return key.replace(".mlp.linear_1.", ".mlp.0.").replace(".mlp.linear_2.", ".mlp.3.")
