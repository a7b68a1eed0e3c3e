"""Classifiers on concept scores. Each standardises its inputs and returns a function of raw ones."""

from collections.abc import Callable

import torch
from torch import Tensor

from .lbfgs import minimise
from .linear import Linear, moments

HEAD_PENALTY = 1e-5
MLP_PENALTY = 1e-4
HIDDEN = 64
_NEVER = -1e4


def cross_entropy(logits: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
    """The mean loss of `logits` (C, n), and its gradient."""
    log_chances = logits.log_softmax(dim=0)
    loss = -log_chances.gather(0, classes[None]).mean()
    slope = log_chances.exp_().scatter_add_(0, classes[None], logits.new_full((1, len(classes)), -1))
    return loss, slope.div_(len(classes))


def unseen_offsets(classes: Tensor, count: int) -> Tensor:
    """Logit offsets (C, 1) that rule out the classes with no row, whose own offsets would otherwise sink for ever."""
    return torch.full((count, 1), _NEVER, device=classes.device).index_fill_(0, classes, 0)


def with_ones(scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Standardised float32 `scores` as (K + 1, n) with a last row of ones, and their mean and deviation."""
    mean, deviation = moments(scores)
    inputs = ((scores - mean) / deviation).float().T
    return torch.cat([inputs, torch.ones_like(inputs[:1])]), mean, deviation


def fit_head(scores: Tensor, classes: Tensor, count: int, penalty: float = HEAD_PENALTY) -> Linear:
    """Softmax regression of `classes` (n,) on `scores` (n, K): mean cross-entropy + penalty / 2 · ‖W‖²."""
    inputs, mean, deviation = with_ones(scores)
    offsets = unseen_offsets(classes, count)
    penalties = torch.cat([inputs.new_full((len(inputs) - 1,), penalty), inputs.new_zeros(1)])
    curvature = inputs @ inputs.T / len(classes) + (1e-3 + 300 * penalty) * torch.eye(len(inputs), device=inputs.device)
    inverse = torch.linalg.inv(curvature)

    def objective(parameters: Tensor) -> tuple[Tensor, Tensor]:
        weight = parameters.view(count, -1)
        loss, slope = cross_entropy(torch.addmm(offsets, weight, inputs), classes)
        loss = loss + (penalties * weight.square()).sum() / 2
        return loss[None], torch.addmm(penalties * weight, slope, inputs.T).view(1, -1)

    def precondition(gradient: Tensor) -> Tensor:
        return (gradient.view(count, -1) @ inverse).view(1, -1)

    weight = minimise(objective, inputs.new_zeros(1, count * len(inputs)), 5e-6, 1000, precondition).view(count, -1)
    return Linear(weight[:, :-1].to(mean), (weight[:, -1] + offsets[:, 0]).to(mean)).after(mean, deviation)


def fit_mlp(scores: Tensor, classes: Tensor, count: int, seed: int = 0) -> Callable[[Tensor], Tensor]:
    """The same with one hidden layer of 64 tanh units, from a seeded start, for 200 rounds."""
    inputs, mean, deviation = with_ones(scores)
    offsets, cut = unseen_offsets(classes, count), HIDDEN * len(inputs)

    def layers(parameters: Tensor) -> tuple[Tensor, Tensor]:
        return parameters[0, :cut].view(HIDDEN, -1), parameters[0, cut:].view(count, HIDDEN + 1)

    def objective(parameters: Tensor) -> tuple[Tensor, Tensor]:
        first, second = layers(parameters)
        hidden = (first @ inputs).tanh_()
        loss, slope = cross_entropy(torch.addmm(offsets + second[:, -1:], second[:, :-1], hidden), classes)
        outer = torch.cat([slope @ hidden.T, slope.sum(dim=1, keepdim=True)], dim=1)
        inner = (second[:, :-1].T @ slope).mul_(1 - hidden.square_()) @ inputs.T
        gradient = torch.cat([inner.flatten(), outer.flatten()])[None] + MLP_PENALTY * parameters
        return loss[None] + MLP_PENALTY / 2 * parameters.square().sum(), gradient

    start = torch.randn(1, cut + count * (HIDDEN + 1), generator=torch.Generator().manual_seed(seed))
    start[:, :cut] /= len(inputs) ** 0.5
    start[:, cut:] /= HIDDEN
    first, second = layers(minimise(objective, start.to(inputs.device), 1e-4, rounds=200))
    into, out = Linear(first[:, :-1], first[:, -1]), Linear(second[:, :-1], second[:, -1] + offsets[:, 0])
    return lambda values: out(into(((values - mean) / deviation).float()).tanh())


def fit_sparse_head(scores: Tensor, classes: Tensor, count: int, penalty: float = 7e-4, l1: float = 0.99) -> Linear:
    """Elastic-net softmax regression: penalty · (l1 · ‖W‖₁ + (1 − l1) / 2 · ‖W‖²).

    Proximal gradient steps with momentum, restarts and a step that grows while it can.
    """
    inputs, mean, deviation = with_ones(scores)
    offsets = unseen_offsets(classes, count)
    penalised = torch.cat([inputs.new_ones(len(inputs) - 1), inputs.new_zeros(1)]) * penalty

    def slope_at(weight: Tensor) -> Tensor:
        slope = cross_entropy(torch.addmm(offsets, weight, inputs), classes)[1] @ inputs.T
        return slope + (1 - l1) * penalised * weight

    weight = ahead = inputs.new_zeros(count, len(inputs))
    step, age = 1.0, 0
    for _ in range(3000):
        slope = slope_at(ahead)
        moved = ahead - step * slope
        moved = moved.sign() * (moved.abs() - step * l1 * penalised).clamp(min=0)
        move = moved - ahead
        if ((slope_at(moved) - slope) * move).sum() > move.square().sum() / step:
            step /= 2
            continue
        if move.abs().max() < 1e-5 * step:
            break
        age = 0 if (move * (moved - weight)).sum() < 0 else age + 1
        weight, ahead, step = moved, moved + age / (age + 3) * (moved - weight), step * 1.1
    return Linear(moved[:, :-1].to(mean), (moved[:, -1] + offsets[:, 0]).to(mean)).after(mean, deviation)
