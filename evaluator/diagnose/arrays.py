"""Users' arrays, checked."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from elements_gen import ElementsError

MIN_ROWS = 20
MAX_WIDTH = 65_536


def _tensor(values: Any, name: str, device: torch.device) -> Tensor:
    try:
        return (
            (values.detach() if isinstance(values, Tensor) else torch.tensor(np.array(values, np.float32)))
            .float()
            .to(device)
        )
    except (TypeError, ValueError):
        raise ElementsError(f"{name} must be an array of numbers.") from None


def as_activations(values: Any, name: str, device: torch.device) -> Tensor:
    tensor = _tensor(values, name, device)
    if tensor.ndim > 2 and tensor.shape[1:].numel() == max(tensor.shape[1:]):  # pooled, but not flattened
        tensor = tensor.flatten(1)
    if tensor.ndim != 2 or not 1 <= tensor.shape[1] <= MAX_WIDTH:
        raise ElementsError(
            f"{name} has shape {tuple(tensor.shape)}. It must be (rows, up to {MAX_WIDTH:,} dimensions)."
        )
    if len(tensor) < MIN_ROWS:
        raise ElementsError(
            f"{name} has {len(tensor)} rows. At least {MIN_ROWS} are needed, and some hundreds are better."
        )
    if not tensor.isfinite().all():
        raise ElementsError(f"{name} holds NaN or infinity, first in row {int((~tensor.isfinite()).nonzero()[0, 0])}.")
    return tensor


def as_labels(values: Any, rows: int, name: str, device: torch.device) -> Tensor:
    """(rows, K) of 0, 1 and NaN."""
    tensor = _tensor(values, name, device)
    index = list(values.index) if hasattr(values, "iloc") else []
    if set(index) == set(range(rows)) and index != list(range(rows)):
        raise ElementsError(
            f"{name} has a shuffled index. If its rows are in the activations' order, pass it with "
            "reset_index(drop=True); if its index numbers them, with sort_index()."
        )
    tensor = tensor[:, None] if tensor.ndim == 1 else tensor
    if tensor.ndim != 2 or len(tensor) != rows:
        raise ElementsError(
            f"{name} has shape {tuple(tensor.shape)}, but there are {rows:,} rows. Fill in NaN for the rest."
        )
    if not (tensor.isnan() | (tensor == 0) | (tensor == 1)).all():
        raise ElementsError(f"{name} must hold 0 or 1, with NaN where a label is unknown.")
    return tensor


def concept_names(names: Sequence[str] | None, labels: Any, count: int) -> list[str]:
    """As given, else a data frame's columns, else numbers."""
    names = getattr(labels, "columns", None) if names is None else names
    found = [f"concept_{number}" for number in range(count)] if names is None else [str(name) for name in names]
    if len(set(found)) != count or len(found) != count:
        raise ElementsError(f"The labels have {count} columns, so they need {count} distinct names.")
    return found
