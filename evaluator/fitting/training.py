"""Training a network by gradient descent."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import torch
from torch import Tensor, nn

Batch = TypeVar("Batch")
_LEAST_STEPS = 10
"""A shorter schedule has no room to rise."""


def train(
    model: nn.Module,
    loss_of: Callable[[Batch], Tensor],
    batches: Iterable[Batch],
    steps: int,
    rate: float,
    weight_decay: float = 0.05,
) -> None:
    """Take one step of AdamW on each of the `steps` batches, on a one-cycle schedule that peaks at `rate`.

    The model is left in evaluation mode.
    """
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=weight_decay)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=max(steps, _LEAST_STEPS), pct_start=0.2)
    model.train()
    with torch.enable_grad():
        for batch in batches:
            optimiser.zero_grad()
            loss_of(batch).backward()
            optimiser.step()
            schedule.step()
    model.eval()


def concept_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """The mean binary cross-entropy over the `labels` (n, K) that are not NaN."""
    known = ~labels.isnan()
    losses = nn.functional.binary_cross_entropy_with_logits(logits, labels.nan_to_num(0), known, reduction="sum")
    return losses / known.sum().clamp(min=1)


def class_loss(logits: Tensor, classes: Tensor) -> Tensor:
    """The mean cross-entropy over the `classes` (n,) that are not -1."""
    losses = nn.functional.cross_entropy(logits, classes, ignore_index=-1, reduction="sum")
    return losses / (classes >= 0).sum().clamp(min=1)
