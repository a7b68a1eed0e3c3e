"""Files of NumPy arrays or of tensors. Nothing in one is ever executed."""

from pathlib import Path

import numpy as np
import torch

from elements_gen import ElementsError
from elements_gen.tables.arrays import read_numpy_file
from elements_gen.tables.limits import unpacked_size

from ..backbones.weights import read_tensors

NUMPY_SUFFIXES = (".npy", ".npz")
TENSOR_SUFFIXES = (".safetensors", ".pt", ".pth")
MAX_BYTES = 8 << 30


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """The arrays of a file by name. A file that holds one bare array gives it an empty name."""
    suffix = path.suffix.lower()
    if suffix != ".npy":  # which is mapped rather than read
        _check_size(path, unpacked_size(path))
    if suffix in NUMPY_SUFFIXES:
        return read_numpy_file(path)
    content = read_tensors(path)
    named = content if isinstance(content, dict) else {"": content}
    return {str(name): _as_array(path, str(name), value) for name, value in named.items()}


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise ElementsError(f"{path} is, or unpacks to, more than the limit of {MAX_BYTES >> 30} GB.")


def _as_array(path: Path, name: str, value: object) -> np.ndarray:
    if isinstance(value, torch.Tensor) and value.layout == torch.strided and not value.is_quantized:
        _check_size(path, value.numel() * value.element_size())
        is_narrow = value.is_floating_point() and value.element_size() < 4  # NumPy lacks bfloat16
        return (value.float() if is_narrow else value).detach().numpy()
    cells = value if isinstance(value, list | tuple) else [value]
    if all(isinstance(cell, str | int | float | None) for cell in cells):
        return np.array(value)
    raise ElementsError(
        f"{path}: {name or 'its content'} is neither a dense tensor nor a list of names. "
        "Join batches with torch.cat, and save one tensor or a dict of them."
    )
