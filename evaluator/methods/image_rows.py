"""Images as a method gets them: copies in memory, which know nothing of the dataset that they came from."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.utils.data import Dataset

from elements_gen import ElementsError

from ..runtime.memory import free_memory


class ImageRows(Dataset):
    """A map-style dataset. An item is a dict of `image` (3, side, side) in [0, 1], `concepts` (K,) and `label`.

    A tensor of indices or a slice gives a whole batch at once, which is quicker than a `DataLoader`. It holds `pixels`
    (n, 3, side, side) of uint8, `concepts` (n, K) with NaN where unknown, and as `labels` the classes (n,), with -1
    where there is none.
    """

    def __init__(self, pixels: Tensor, concepts: Tensor, labels: Tensor) -> None:
        self.pixels, self.concepts, self.labels = pixels, concepts, labels

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, index: int | slice | list[int] | Tensor) -> dict[str, Tensor]:
        return {
            "image": self.pixels[index].float().div_(255),
            "concepts": self.concepts[index].clone(),
            "label": self.labels[index].clone(),
        }


def shrunk(images: Tensor, most_side: int) -> Tensor:
    """`images` (n, 3, side, side), averaged over the smallest squares of pixels that leave at most `most_side`."""
    factor = -(-images.shape[-1] // most_side)
    if factor == 1:
        return images
    means = torch.nn.functional.avg_pool2d(images.float(), factor)
    return (means if images.is_floating_point() else means.round()).to(images.dtype)


def _room_for(count: int, example: Tensor) -> Tensor:
    """An empty tensor for `count` rows like `example`."""
    if example.is_cpu and (size := count * example.nbytes) > (free := free_memory()):
        raise ElementsError(
            f"The method's {count:,} rows of shape {tuple(example.shape)} take {size / 2**30:,.1f} GB of memory, and "
            f"{free / 2**30:,.1f} GB are free. Use fewer training rows or smaller images."
        )
    return example.new_empty((count, *example.shape))


def gathered(batches: Iterable[Tensor], places: Tensor) -> Tensor:
    """`torch.cat(batches)[places]`, without holding both."""
    result, start = None, 0
    for batch in batches:
        if result is None:
            result = _room_for(len(places), batch[0])
        wanted = ((places >= start) & (places < start + len(batch))).nonzero()[:, 0]
        result[wanted] = batch[places[wanted] - start]
        start += len(batch)
    assert result is not None
    return result
