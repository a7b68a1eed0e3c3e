"""Results kept on disk, each under a hash of everything that it depends on."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xxhash

from elements_gen.common.files import atomically

from .cache_space import cache_folder, make_room

if TYPE_CHECKING:
    from torch import Tensor


def cache_key(*inputs: Any) -> str:
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:40]


def cached(kind: str, inputs: list[Any], compute: Callable[[], "dict[str, Tensor]"]) -> "dict[str, Tensor]":
    """Tensors on the CPU, from the cache or from `compute`.

    `kind` is one of `cache_space.TENSOR_KINDS`, and `inputs` is everything that the result depends on, as plain data.
    An entry that is damaged is worked out again. A cache that is full or read-only costs time, never the result.
    """
    from safetensors import SafetensorError
    from safetensors.torch import save_file

    path = cache_folder(kind, f"{cache_key(*inputs)}.safetensors")
    with suppress(OSError, SafetensorError):
        if (tensors := _read(path)) is not None:
            return tensors
    tensors = {name: tensor.cpu().contiguous() for name, tensor in compute().items()}
    if make_room(sum(tensor.nbytes for tensor in tensors.values())):
        with suppress(OSError, SafetensorError), atomically(path) as partial:
            save_file(tensors, partial, metadata={"checksum": _checksum(path, tensors)})
    return tensors


def _read(path: Path) -> "dict[str, Tensor] | None":
    """The entry's tensors, if they are the ones that were stored under its name."""
    from safetensors import safe_open

    with safe_open(path, "pt") as file:
        stored_checksum = (file.metadata() or {}).get("checksum")
        # Copied out of the mapped file, whose alignment would change the rounding of later products.
        tensors = {name: file.get_tensor(name).clone() for name in file.offset_keys()}
    if stored_checksum != _checksum(path, tensors):
        return None
    with suppress(OSError):
        os.utime(path)  # so that it counts as recently used
    return tensors


def _checksum(path: Path, tensors: "dict[str, Tensor]") -> str:
    import torch

    digest = xxhash.xxh3_128(path.name.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {tuple(tensor.shape)}".encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()
