"""Users' arrays, checked."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from elements_gen import ElementsError
from elements_gen.tables.names import match_names
from elements_gen.tables.typed_columns import raw_table_of_frame

from ..submissions.tables import is_plus_or_minus_one

MIN_ROWS = 20
MAX_WIDTH = 65_536


def _tensor(values: Any, name: str, device: torch.device) -> Tensor:
    if isinstance(values, Tensor):
        return values.detach().float().to(device)
    try:
        if np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(np.float32), np.nan)
        return torch.from_numpy(np.array(values, np.float32, order="C")).to(device)
    except (TypeError, ValueError):
        raise ElementsError(f"{name} must be an array of numbers.") from None


def is_pandas(values: Any) -> bool:
    return hasattr(values, "iloc")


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
    """(rows, K) of 0, 1 and NaN. A data frame's cells are read as those of a file are."""
    if is_pandas(values):
        values = _frame_labels(values, rows, name)
    labels = _tensor(values, name, torch.device("cpu"))
    labels = labels[:, None] if labels.ndim == 1 else labels
    if labels.ndim != 2 or len(labels) != rows:
        raise ElementsError(
            f"{name} has shape {tuple(labels.shape)}, but there are {rows:,} rows. Fill in NaN for the rest."
        )
    if is_plus_or_minus_one(labels.numpy()):
        labels = labels.clamp(min=0)
    if len(wrong := (~labels.isnan() & (labels != 0) & (labels != 1)).nonzero()):
        row, column = wrong[0].tolist()
        raise ElementsError(
            f"{name} has {float(labels[row, column]):g} in row {row}, column {column}. "
            "It must hold 0 or 1, or else -1 or 1 throughout, with NaN where a label is unknown."
        )
    return labels.to(device)


def _frame_labels(values: Any, rows: int, name: str) -> np.ndarray:
    index = list(values.index)
    for first in (0, 1):
        in_order = list(range(first, first + rows))
        if set(index) == set(in_order) and index != in_order:
            raise ElementsError(
                f"{name} has a shuffled index. If its rows are in the activations' order, pass it with "
                "reset_index(drop=True); if its index numbers them, with sort_index()."
            )
    frame = values.to_frame() if values.ndim == 1 else values
    raw = raw_table_of_frame(frame.reset_index(drop=True), name)
    return raw.take_numbers(raw.columns[: frame.shape[1]])


def concept_names(names: Sequence[str] | None, labels: Any, count: int) -> list[str]:
    """As given, else a data frame's columns, else numbers."""
    headings = [str(heading) for heading in getattr(labels, "columns", ())]
    if names is None:
        found = headings or [f"concept_{number}" for number in range(count)]
    else:
        found = [str(name) for name in names]
    for position, heading in zip(match_names(found, headings, "The data frame"), headings, strict=False):
        if position is not None and headings[position] != heading:
            raise ElementsError("`concepts` lists the data frame's columns in another order. Reorder it, or omit it.")
    if len(set(found)) != count or len(found) != count:
        raise ElementsError(f"The labels have {count} columns, so they need {count} distinct names.")
    return found
