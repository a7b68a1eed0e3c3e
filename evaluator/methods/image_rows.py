"""Images as a method gets them: copies in memory, which know nothing of the dataset that they came from."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.utils.data import Dataset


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


def gathered(batches: Iterable[Tensor], places: Tensor) -> Tensor:
    """`torch.cat(batches)[places]`, without holding both."""
    result, start = None, 0
    for batch in batches:
        if result is None:
            result = torch.empty((len(places), *batch.shape[1:]), dtype=batch.dtype, device=batch.device)
        wanted = ((places >= start) & (places < start + len(batch))).nonzero()[:, 0]
        result[wanted] = batch[places[wanted] - start]
        start += len(batch)
    assert result is not None
    return result
