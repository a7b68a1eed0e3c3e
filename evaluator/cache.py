"""Results kept on disk, each under a hash of everything that it depends on."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import platformdirs

from elements_gen import atomically

if TYPE_CHECKING:
    from torch import Tensor


def cache_folder(*parts: str) -> Path:
    return Path(os.environ.get("ELEMENTS_CACHE") or platformdirs.user_cache_dir("elements-bench"), *parts)


def cache_key(*inputs: Any) -> str:
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:40]


def cache_path(kind: str, inputs: list[Any]) -> Path:
    return cache_folder(kind, f"{cache_key(*inputs)}.safetensors")


def cached(kind: str, inputs: list[Any], compute: Callable[[], "dict[str, Tensor]"]) -> "dict[str, Tensor]":
    """Tensors on the CPU, from the cache or from `compute`. A damaged entry is worked out again."""
    from safetensors import SafetensorError
    from safetensors.torch import load_file, save_file

    path = cache_path(kind, inputs)
    with suppress(OSError, SafetensorError):
        # Copied out of the mapped file, whose alignment would change the rounding of later products.
        return {name: tensor.clone() for name, tensor in load_file(path).items()}
    tensors = {name: tensor.cpu().contiguous() for name, tensor in compute().items()}
    with suppress(OSError, SafetensorError), atomically(path) as partial:  # a full disk costs time, not the result
        save_file(tensors, partial)
    return tensors
