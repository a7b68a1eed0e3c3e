"""L-BFGS on many independent problems at once, each with its own curvature, step and stopping."""

from collections.abc import Callable

import torch
from torch import Tensor

Objective = Callable[[Tensor], tuple[Tensor, Tensor]]
"""Parameters (B, P) to losses (B,) and gradients (B, P)."""

MEMORY = 16


def _dot(one: Tensor, other: Tensor) -> Tensor:
    return (one * other).sum(dim=1)


def _direction(
    gradient: Tensor, moves: Tensor, changes: Tensor, scale: Tensor, precondition: Callable[[Tensor], Tensor]
) -> Tensor:
    """The two-loop recursion as two triangular solves. `moves` and `changes` (B, m, P) are oldest first."""
    upper = (moves @ changes.mT).triu()
    diagonal = upper.diagonal(dim1=1, dim2=2)
    diagonal += diagonal == 0  # an empty slot
    first = torch.linalg.solve_triangular(upper, moves @ gradient[..., None], upper=True)
    guess = scale[:, None] * precondition(gradient - (first.mT @ changes)[:, 0])
    rest = diagonal[..., None] * first - changes @ guess[..., None]
    return -guess - (torch.linalg.solve_triangular(upper.mT, rest, upper=False).mT @ moves)[:, 0]


def minimise(
    objective: Objective,
    start: Tensor,
    tolerance: float,
    rounds: int = 3000,
    precondition: Callable[[Tensor], Tensor] = lambda gradient: gradient,
) -> Tensor:
    """Run until no gradient entry exceeds `tolerance`, or for `rounds` evaluations.

    Each round evaluates all problems once. One whose step fails tries a shorter step in the next round, while the
    others go on. `precondition` multiplies gradients by a fixed guess at the inverse Hessian.
    """
    point = start
    loss, gradient = objective(point)
    moves = changes = point.new_zeros(len(point), 0, point.shape[1])
    direction, scale = -precondition(gradient), torch.ones_like(loss)
    step = 1 / direction.norm(dim=1).clamp(min=1)
    for _ in range(rounds):
        active = (gradient.abs().amax(dim=1) > tolerance) & (step > 1e-12)
        if not active.any():
            break
        move = (step * active)[:, None] * direction
        new_loss, new_gradient = objective(point + move)
        slope, new_slope = _dot(gradient, move), _dot(new_gradient, move)
        # Near the optimum a float32 loss is too coarse for Armijo's test, and the slope must vouch for the step.
        level = (new_loss <= loss + 1e-6 * loss.abs()) & (new_slope <= -0.8 * slope)
        accepted = active & ((new_loss <= loss + 1e-4 * slope) | level)
        change = new_gradient - gradient
        curved = accepted & (new_slope - slope > -1e-4 * slope)
        moves = torch.cat([moves[:, 1 - MEMORY :], torch.where(curved[:, None], move, 0)[:, None]], dim=1)
        changes = torch.cat([changes[:, 1 - MEMORY :], torch.where(curved[:, None], change, 0)[:, None]], dim=1)
        scale = torch.where(curved, (new_slope - slope) / _dot(change, precondition(change)), scale)
        point = torch.where(accepted[:, None], point + move, point)
        loss = torch.where(accepted, new_loss, loss)
        gradient = torch.where(accepted[:, None], new_gradient, gradient)
        direction = torch.where(accepted[:, None], _direction(gradient, moves, changes, scale, precondition), direction)
        step = torch.where(accepted, 1, step * (slope / (slope - new_slope)).nan_to_num(0.1).clamp(0.1, 0.5))
    return point
