"""How far a figure would move on other rows, from how it varies over random halves of these.

A half varies twice as much as the whole, and shares half of that with it. So the variance between halves of one sample
is that of the whole between samples. Unlike a bootstrap, a half repeats no row, which would reward memorising.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from .limits import Uncertain, by_student

HALF_SAMPLES = 10
_BIAS_PER_DRIFT = 1 / (2**0.5 - 1)
"""For a bias that shrinks with the root of the number of rows."""

Halve = Callable[[int], Tensor]
"""From a number of rows to a random half of them."""


def halver(seed: int, device: torch.device) -> Halve:
    generator = torch.Generator().manual_seed(seed)  # on the CPU, so that every device gets the same rows
    return lambda rows: torch.randperm(rows, generator=generator)[: (rows + 1) // 2].to(device)


def over_half_samples(figure: Callable[[Halve, int], Tensor], device: torch.device) -> Tensor:
    """`figure` on each of `HALF_SAMPLES` halvings, stacked. It is given a way to halve rows, and a seed."""
    return torch.stack([figure(halver(seed, device), seed) for seed in range(1, HALF_SAMPLES + 1)])


def on_halves(figures: Callable[[Tensor], Tensor], row_count: int) -> Tensor:
    """For `figures` that are a function of some of `row_count` rows, on the CPU: those of each half, stacked."""
    return over_half_samples(lambda halve, _seed: figures(halve(row_count)), torch.device("cpu"))


@dataclass(frozen=True)
class Halved:
    """A figure, or one for each concept (K,), and the same on each half. They are NaN where there is none."""

    value: Tensor
    in_halves: Tensor
    within: tuple[float, float]
    """The lowest and highest that the figure can be."""
    least_error: Tensor | float = 0
    """For what is too rare to show in these rows."""
    hidden_bias: Tensor | float = 0
    """How far it may be off, either way, without the halves showing it."""

    def on_cpu(self) -> "Halved":
        """In one transfer, since each makes the host wait for a GPU."""
        parts = [torch.zeros_like(self.value) + part for part in (self.value, self.least_error, self.hidden_bias)]
        stacked = torch.cat([torch.stack(parts), self.in_halves.to(self.value)]).cpu().double()
        return Halved(stacked[0], stacked[3:], self.within, stacked[1], stacked[2])

    @property
    def mean(self) -> "Halved":
        """Over the concepts that have a figure. One that a half lacks stays at its value there."""
        if not self.value.ndim:
            return self
        in_halves = self.in_halves.where(~self.in_halves.isnan() & ~self.value.isnan(), self.value).nanmean(dim=1)
        least_errors, biases = (0 * self.value + part for part in (self.least_error, self.hidden_bias))
        least_error = (least_errors.square().nanmean() / (~self.value.isnan()).sum()).sqrt()
        return Halved(self.value.nanmean(), in_halves, self.within, least_error, biases.nanmean())

    @property
    def standard_error(self) -> Tensor:
        """Infinite where fewer than two halves have the figure."""
        counts = (~self.in_halves.isnan()).sum(dim=0)
        squares = (self.in_halves - self.in_halves.nanmean(dim=0)).square().nansum(dim=0)
        return torch.where(counts > 1, squares / (counts - 1) + self.least_error**2, torch.inf).sqrt()

    @property
    def figure(self) -> Uncertain:
        """A figure that is higher on halves is too high on the whole too, so its limits reach further down."""
        bias = _BIAS_PER_DRIFT * (self.in_halves.nanmean(dim=0) - self.value).nan_to_num(0)
        parts = self.value, self.standard_error, bias.relu() + self.hidden_bias, (-bias).relu() + self.hidden_bias
        value, standard_error, below, above = (part.cpu().numpy() for part in parts)
        return by_student(value, standard_error, len(self.in_halves) - 1).widened(below, above, self.within)
