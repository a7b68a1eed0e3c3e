"""Large tables are worked on a block at a time: each copy of 50,000 rows by 20,000 classes would take 4 GB."""

from collections.abc import Callable

import torch
from torch import Tensor

WHOLE_CELLS, BLOCK_CELLS = 1 << 24, 1 << 21
"""A table up to the first size is one block. Blocks of the second stay in the processor's cache."""


def row_blocks(row_count: int, width: int) -> list[slice]:
    if row_count * width <= WHOLE_CELLS:
        return [slice(None)]
    size = max(1, BLOCK_CELLS // width)
    return [slice(start, start + size) for start in range(0, row_count, size)]


def in_blocks(function: Callable[..., Tensor], width: int, *values: Tensor) -> Tensor:
    """`function(*values)`, which treats each row on its own, and needs `width` cells for it on the way."""
    first, *others = row_blocks(len(values[0]), width)
    result = function(*(tensor[first] for tensor in values))
    if others:
        result = torch.cat([result, result.new_empty(len(values[0]) - len(result), *result.shape[1:])])
    for rows in others:
        result[rows] = function(*(tensor[rows] for tensor in values))
    return result


def in_column_blocks(function: Callable[..., Tensor], *values: Tensor) -> Tensor:
    """`function(*values)`, which treats each column of `values` (n, K) on its own, and gives (..., K)."""
    count, width = values[0].shape
    parts = [function(*(tensor[:, columns] for tensor in values)) for columns in row_blocks(width, count)]
    return parts[0] if len(parts) == 1 else torch.cat(parts, dim=-1)
