"""Getting images through a network quickly: bytes go to the device ahead of need, in batches that suit it."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor

from elements_gen.common.workers import progress

from ..runtime.memory import is_out_of_memory

# A CPU is fastest when a batch's feature maps stay in its cache, and in memory that the allocator reuses;
# a GPU, when it is kept full.
_BATCH_PIXELS = {"cpu": 8 * 128 * 128, "cuda": 512 * 128 * 128, "mps": 128 * 128 * 128}


def batch_size(device: torch.device, side: int) -> int:
    return max(1, _BATCH_PIXELS[device.type] // side**2)


def rebatched(batches: Iterable[np.ndarray], size: int, pin: bool = False) -> Iterator[Tensor]:
    """The same images in batches of `size`, in page-locked memory if `pin`."""
    buffer, filled = None, 0
    for images in batches:
        while len(images):
            if buffer is None:
                buffer, filled = torch.empty((size, *images.shape[1:]), dtype=torch.uint8, pin_memory=pin), 0
            taken = min(size - filled, len(images))
            buffer.numpy()[filled : filled + taken] = images[:taken]
            images, filled = images[taken:], filled + taken
            if filled == size:
                yield buffer
                buffer = None
    if buffer is not None:
        yield buffer[:filled]


def on_device(batches: Iterable[np.ndarray], size: int, device: torch.device) -> Iterator[Tensor]:
    """uint8 batches (n, side, side, 3). For a GPU, a thread draws and copies the next while this one is worked on."""
    if device.type != "cuda":
        yield from (batch.to(device) for batch in rebatched(batches, size))
        return
    pinned, copying = rebatched(batches, size, pin=True), torch.cuda.Stream(device)

    def fetch() -> Tensor | None:
        if (batch := next(pinned, None)) is None:
            return None
        with torch.cuda.stream(copying):
            batch = batch.to(device, non_blocking=True)
        copying.synchronize()
        return batch

    with ThreadPoolExecutor(1) as thread:
        ahead = thread.submit(fetch)
        while (batch := ahead.result()) is not None:
            ahead = thread.submit(fetch)
            batch.record_stream(torch.cuda.current_stream(device))
            yield batch


def run_batches(
    network: Callable[[Any], dict[str, Tensor]], batches: Iterable[Any], total: int, description: str | None
) -> dict[str, Tensor]:
    """Gather what `network` gives for `total` images. Running out of device memory halves the batch from then on."""
    gathered: dict[str, Tensor] = {}
    done, most = 0, total
    with progress(description or "", total, disable=description is None) as bar:
        for batch in batches:
            while len(batch):
                part = batch[:most]
                try:
                    outputs = network(part)
                except (RuntimeError, MemoryError) as error:
                    if len(part) == 1 or not is_out_of_memory(error):
                        raise
                    most = len(part) // 2
                    continue
                for name, values in outputs.items():
                    if name not in gathered:
                        gathered[name] = values.new_empty((total, *values.shape[1:]))
                    gathered[name][done : done + len(part)] = values
                batch, done = batch[len(part) :], done + len(part)
                bar.update(len(part))
    return gathered
