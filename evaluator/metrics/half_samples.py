"""How far a figure would move on other rows, from how it varies over random halves of these.

A half varies twice as much as the whole, and shares half of that with it. So the variance between halves of one sample
is that of the whole between samples. Unlike a bootstrap, a half repeats no row, which would reward memorising.
"""

from collections.abc import Callable

import torch
from torch import Tensor

HALF_SAMPLES = 10

Halve = Callable[[int], Tensor]
"""From a number of rows to a random half of them."""


def halver(seed: int, device: torch.device) -> Halve:
    generator = torch.Generator().manual_seed(seed)  # on the CPU, so that every device gets the same rows
    return lambda rows: torch.randperm(rows, generator=generator)[: (rows + 1) // 2].to(device)


def over_half_samples(figure: Callable[[Halve, int], Tensor], device: torch.device) -> Tensor:
    """`figure` on each of `HALF_SAMPLES` halvings, stacked. It is given a way to halve rows, and a seed."""
    return torch.stack([figure(halver(seed, device), seed) for seed in range(1, HALF_SAMPLES + 1)])


def mean_over_halves(figures: Callable[[Tensor], Tensor], row_count: int) -> Tensor:
    """For `figures` that are a function of some of `row_count` rows, on the CPU: their mean in each half."""
    return over_half_samples(lambda halve, _seed: figures(halve(row_count)).nanmean(), torch.device("cpu"))
