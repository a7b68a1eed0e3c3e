"""`cnn`: a small network that trains on the dataset's own task, so that nothing need be downloaded."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from elements_gen import ElementsError, RowDataset
from elements_gen.common.files import atomically
from elements_gen.common.workers import progress

from ..fitting.training import train
from ..runtime.cache import cache_key, cached
from ..runtime.devices import exact_fp32
from ..runtime.torch_settings import seeded
from .libraries import Published, file_checksum
from .spec import BackboneSpec
from .weights import load_weights

VERSION = 1
WIDTHS = (16, 32, 64, 96, 128)
MOST_ROWS, MOST_STEPS, MOST_EPOCHS, BATCH = 7200, 1100, 40, 32
MOST_SIDE = 128


def _architecture() -> nn.Sequential:
    blocks = [
        nn.Sequential(
            nn.Conv2d(before, after, 3, 1 if after == WIDTHS[-1] else 2, 1, bias=False),
            nn.BatchNorm2d(after),
            nn.ReLU(),
        )
        for before, after in zip((3, *WIDTHS), WIDTHS, strict=False)
    ]
    return nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten())


@exact_fp32()
def _train(data: RowDataset, device: torch.device) -> dict[str, Tensor]:
    """Predict the true concepts of the task's train split."""
    rows = np.arange(min(MOST_ROWS, data.split("task", "train").rows))
    side, parts = min(data.image_size, MOST_SIDE), []
    for batch in data.images("task", "train", rows):
        part = torch.from_numpy(batch).permute(0, 3, 1, 2)
        parts.append(nn.functional.interpolate(part, side, mode="bicubic", antialias=True))
    images = torch.cat(parts).to(device)
    labels = torch.from_numpy(data.concepts("task", "train")[rows]).float().to(device)
    steps = min(MOST_STEPS, -(-MOST_EPOCHS * len(rows) // BATCH) + 20)
    with seeded(0, torch.device("cpu")), torch.enable_grad(), progress("Training cnn", steps, "step") as bar:
        body = _architecture()
        model = nn.Sequential(body, nn.Linear(WIDTHS[-1], labels.shape[1])).to(
            device, memory_format=torch.channels_last
        )  # type: ignore[call-overload]

        def loss_of(chosen: Tensor) -> Tensor:
            bar.update()
            inputs = (images[chosen] / 127.5 - 1).contiguous(memory_format=torch.channels_last)
            return nn.functional.binary_cross_entropy_with_logits(model(inputs), labels[chosen], labels[chosen] >= 0)

        train(model, loss_of, torch.randint(len(rows), (steps, BATCH)).to(device), steps, rate=1e-2)
    return body.state_dict()


@cache
def _weights_folder() -> tempfile.TemporaryDirectory[str]:
    """A submission copies its weights from a file, which must last as long as the process. A cache entry may not."""
    return tempfile.TemporaryDirectory(prefix="elements-cnn-")


def _weights_file(data: RowDataset, device: torch.device) -> Path:
    truth = data.concepts("task", "train").tobytes().hex()
    inputs = [VERSION, data.split("task", "train").pixel_digest, truth]
    path = Path(_weights_folder().name, f"{cache_key(*inputs)}.safetensors")
    if not path.exists():
        weights = cached("cnn", inputs, lambda: _train(data, device))
        with atomically(path) as partial:
            save_file(weights, partial)
    return path


def trained_cnn(spec: BackboneSpec, data: RowDataset | None, device: torch.device) -> tuple[BackboneSpec, Published]:
    """The spec with its weights file filled in, training it first if the cache has none."""
    path, size = spec.weights, min(data.image_size, MOST_SIDE) if data else MOST_SIDE
    if path is None:
        if data is None:
            raise ElementsError("The cnn backbone trains on an Elements dataset. Choose a pretrained backbone here.")
        path = _weights_file(data, device)

    def build(_side: int) -> nn.Module:
        load_weights(module := _architecture(), path, "cnn")
        return module

    steps = spec.preprocessing.model_copy(update={"size": spec.preprocessing.size or size})
    published = Published(build, "cnn", file_checksum(path), None, (0.5,) * 3, (0.5,) * 3, size)
    return spec.model_copy(update={"weights": path, "preprocessing": steps}), published
