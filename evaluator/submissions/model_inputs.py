"""The forms in which a model may read images: as they are, or through a frozen backbone."""

from collections.abc import Iterator
from typing import Literal, get_args

import torch
from torch import Tensor

from elements_gen import ElementsError

from ..backbones.pipeline import rebatched
from .scorer import Images

Reads = Literal["images", "activations", "feature_maps"]
READS: tuple[Reads, ...] = get_args(Reads)


def input_batches(images: Images, reads: Reads, size: int) -> Iterator[Tensor]:
    """Batches of at most `size`: of uint8 pixels (n, side, side, 3), activations, or feature maps."""
    if reads == "feature_maps":
        return (part for batch in images.feature_maps() for part in batch.split(size))
    stored = images.in_place_of_pixels
    if reads == "activations":
        return iter((images.activations if stored is None else stored).split(size))
    if stored is not None:
        raise ElementsError("The model reads images, and this dataset holds activations in their place.")
    return rebatched(images.pixels(), size)


def as_input(batch: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """Pixels become (n, 3, side, side) in [0, 1]. The other forms only change their type."""
    if batch.dtype == torch.uint8:
        return batch.permute(0, 3, 1, 2).contiguous().to(dtype).div_(255)
    return batch.to(dtype)
