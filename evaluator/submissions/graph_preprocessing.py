"""A model's `preprocess`, as tensor operations that can go inside its graph."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from PIL import Image
from timm.data import transforms as timm_steps
from torch import Tensor
from torchvision import transforms as v1
from torchvision.transforms import functional, v2
from torchvision.transforms._presets import ImageClassification

from elements_gen import ElementsError

Step = Callable[[Tensor], Tensor]
_FIXED_POINT = 1 << 22
"""Pillow rounds its weights to this, which decides how the many exact halves are rounded."""
_TO_UNIT_RANGE = ("ToTensor", "MaybeToTensor", "to_tensor")
_TO_BYTES = ("PILToTensor", "MaybePILToTensor", "ToImage", "pil_to_tensor")
_NO_CHANGE = ("_convert_to_rgb", "_convert_image_to_rgb", "RGB", "MaybeConvertMode", "ToPureTensor", "Identity")


def as_tensor_steps(preprocess: Any, side: int, device: torch.device) -> list[Step]:
    """Steps from images (n, 3, side, side) in [0, 1] to what `preprocess` makes of each as a PIL image.

    The steps are told by their type or name. That they do the same is for the caller to check on real images.
    """
    steps: list[Step] = [lambda images: (images * 255).round()]
    sample: Any = Image.new("RGB", (side, side))
    for given in _flattened(preprocess):
        name = getattr(given, "__name__", type(given).__name__)
        is_bytes = not isinstance(sample, Tensor) or not sample.is_floating_point()
        if isinstance(given, v1.Resize | v2.Resize | timm_steps.ResizeKeepRatio):
            steps.append(_resizing(given, sample, is_bytes, device))
        elif isinstance(given, v1.CenterCrop | v2.CenterCrop):
            steps.append(partial(functional.center_crop, output_size=list(given.size)))
        elif isinstance(given, v1.Normalize | v2.Normalize):
            mean, std = (
                torch.as_tensor(values).float().to(device).view(-1, 1, 1) for values in (given.mean, given.std)
            )
            steps.append(partial(_normalised, mean, std))
        elif name in _TO_UNIT_RANGE or isinstance(given, v1.ConvertImageDtype | v2.ConvertImageDtype | v2.ToDtype):
            if is_bytes and getattr(given, "scale", True):
                steps.append(lambda images: images / 255)
        elif name not in _TO_BYTES + _NO_CHANGE:
            raise ElementsError(
                f"`preprocess` holds {name}, which cannot go inside a graph. Build it from torchvision's Resize, "
                "CenterCrop, ToTensor and Normalize, or do that step on tensors in the model's `forward`."
            )
        sample = given(sample)
    return steps


def _flattened(step: Any) -> Iterator[Any]:
    if isinstance(step, v1.Compose | v2.Compose):
        for part in step.transforms:
            yield from _flattened(part)
    elif isinstance(step, ImageClassification):
        yield v1.Resize(step.resize_size, step.interpolation, antialias=step.antialias)
        yield from (v1.CenterCrop(step.crop_size * 2), v1.ToTensor(), v1.Normalize(step.mean, step.std))
    else:
        yield step


def _normalised(mean: Tensor, std: Tensor, images: Tensor) -> Tensor:
    return (images - mean) / std


def _resizing(step: Any, sample: Any, is_bytes: bool, device: torch.device) -> Step:
    """Two matrix products, across and then down. Pillow rounds to bytes after each, which ONNX's Resize does not."""
    (_, *before), (_, *after) = functional.get_dimensions(sample), functional.get_dimensions(step(sample))
    mode = v1.InterpolationMode(step.interpolation)

    def weights(old: int, new: int) -> Tensor:
        """(old, new): what the library itself makes of each single pixel."""
        identity = torch.eye(old)
        if isinstance(sample, Tensor):
            return functional.resize(identity[None], [old, new], mode, antialias=step.antialias)[0].to(device)
        resized = functional.resize(Image.fromarray(identity.numpy()), [old, new], mode)
        return torch.tensor(np.round(np.asarray(resized, float) * _FIXED_POINT) / _FIXED_POINT, device=device)

    down, across = weights(before[0], after[0]).T.contiguous(), weights(before[1], after[1])

    def rounded(images: Tensor) -> Tensor:
        return (images + 0.5).floor().float().clamp(0, 255) if is_bytes else images

    return lambda images: rounded(down @ rounded(images.to(across.dtype) @ across).to(down.dtype))
