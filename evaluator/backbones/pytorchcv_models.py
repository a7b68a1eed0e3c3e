"""pytorchcv's ResNets that were trained on CUB, up to their pooled output."""

from pathlib import Path
from zipfile import BadZipFile

from torch import nn

from elements_gen import ElementsError
from elements_gen.common.errors import suggestion

from .libraries import IMAGENET, Published, file_checksum, import_extra
from .spec import BackboneSpec
from .weights import load_weights

NAMES = [f"resnet{depth}_cub" for depth in (10, 12, 14, 16, 18, 26)]
"""Those with published weights."""


def from_pytorchcv(spec: BackboneSpec) -> Published:
    """The `features` of a model such as `resnet18_cub`."""
    if spec.name not in NAMES:
        raise ElementsError(f"{spec.name} is not one of pytorchcv's CUB ResNets. {suggestion(spec.name, NAMES)}")
    path = spec.weights or _downloaded(spec.name)

    def build(_side: int) -> nn.Module:
        model = getattr(import_extra("pytorchcv.models.resnet_cub", "cub"), spec.name)()
        load_weights(model, path, spec.name)  # pytorchcv's own loader would pass over missing tensors
        model.features.final_pool = nn.AdaptiveAvgPool2d(1)  # the same at 224 px, and right at any other size
        return model.features.append(nn.Flatten())

    return Published(build, spec.name, file_checksum(path), None, *IMAGENET, native_size=224)


def _downloaded(name: str) -> Path:
    store = import_extra("pytorchcv.models.common.model_store", "cub")
    try:
        return Path(store.get_model_file(name))
    except (OSError, RuntimeError, ValueError, BadZipFile):
        raise ElementsError(
            f"No weights for {name}: pytorchcv cannot download them. Check the network, or name the file as `weights`."
        ) from None
