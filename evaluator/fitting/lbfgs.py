"""L-BFGS on many independent problems at once, each with its own curvature, step and stopping."""

from collections import deque
from collections.abc import Callable

import torch
from torch import Tensor

Objective = Callable[[Tensor], tuple[Tensor, Tensor]]
"""Parameters (B, P) to losses (B,) and gradients (B, P)."""
Preconditioner = Callable[[Tensor], Tensor]
"""Multiplies gradients (B, P) by a fixed guess at the inverse Hessian."""

MEMORY = 16


def with_gradient(loss_function: Callable[[Tensor], Tensor]) -> Objective:
    """Differentiate a loss with autograd, even under `torch.no_grad`.

    `loss_function` takes parameters (B, P) to losses (B,), each of which must depend on its own row alone.
    """

    def objective(parameters: Tensor) -> tuple[Tensor, Tensor]:
        parameters = parameters.detach().requires_grad_()
        with torch.enable_grad():
            losses = loss_function(parameters)
            (gradients,) = torch.autograd.grad(losses.sum(), parameters)
        return losses.detach(), gradients

    return objective


def _dot(left: Tensor, right: Tensor) -> Tensor:
    return (left * right).sum(dim=1)


def _remember(history: Tensor, newest: Tensor, usable: Tensor) -> Tensor:
    """Append `newest` (B, P) to `history` (B, m, P), as an empty slot where it is not `usable` (B,)."""
    slot = torch.where(usable[:, None], newest, 0)
    return torch.cat([history[:, 1 - MEMORY :], slot[:, None]], dim=1)


def _direction(gradient: Tensor, moves: Tensor, changes: Tensor, scale: Tensor, precondition: Preconditioner) -> Tensor:
    """The two-loop recursion as two triangular solves. `moves` and gradient `changes` (B, m, P) are oldest first."""
    upper = (moves @ changes.mT).triu()
    diagonal = upper.diagonal(dim1=1, dim2=2)
    diagonal.masked_fill_(diagonal == 0, 1)  # empty slots
    first_loop = torch.linalg.solve_triangular(upper, moves @ gradient[..., None], upper=True)
    guess = scale[:, None] * precondition(gradient - (first_loop.mT @ changes)[:, 0])
    remainder = diagonal[..., None] * first_loop - changes @ guess[..., None]
    second_loop = torch.linalg.solve_triangular(upper.mT, remainder, upper=False)
    return -guess - (second_loop.mT @ moves)[:, 0]


def _descends(loss: Tensor, new_loss: Tensor, slope: Tensor, new_slope: Tensor) -> Tensor:
    """Which steps (B,) to accept, from the loss and its slope along the step at both ends."""
    passes_armijo = new_loss <= loss + 1e-4 * slope
    # Near the optimum a float32 loss is too coarse for Armijo's test, and the slope must vouch for the step.
    stays_level = (new_loss <= loss + 1e-6 * loss.abs()) & (new_slope <= -0.8 * slope)
    return passes_armijo | stays_level


class _StopSignal:
    """Reads the solver's flag of being finished in each round, without making the host wait for a GPU.

    On CUDA the flag is copied in the background, and seen a few rounds late. That does no harm, because the result
    stays the same once the solver has finished.
    """

    def __init__(self) -> None:
        self._under_way: deque[tuple[Tensor, torch.cuda.Event]] = deque()

    def has_come(self, is_finished: Tensor) -> bool:
        """Whether this round's flag, or an earlier one that has arrived since, is true."""
        if not is_finished.is_cuda:
            return bool(is_finished)
        copy, copied = is_finished.to("cpu", non_blocking=True), torch.cuda.Event()
        copied.record(torch.cuda.current_stream(is_finished.device))
        self._under_way.append((copy, copied))
        while self._under_way and self._under_way[0][1].query():
            flag, _ = self._under_way.popleft()
            if flag:
                return True
        return False


def minimise(
    objective: Objective,
    start: Tensor,
    tolerance: float,
    rounds: int = 3000,
    precondition: Preconditioner = lambda gradient: gradient,
) -> Tensor:
    """Minimise B losses, each over its own row of the parameters (B, P), from `start`.

    Each round evaluates all problems once. One whose step fails tries a shorter step in the next round, while the
    others go on. A problem is solved once no entry of its gradient exceeds `tolerance`.
    """
    point = start
    loss, gradient = objective(point)
    moves = changes = point.new_zeros(len(point), 0, point.shape[1])
    direction = -precondition(gradient)
    scale = torch.ones_like(loss)
    step = 1 / direction.norm(dim=1).clamp(min=1)
    stop = _StopSignal()
    for _ in range(rounds):
        active = (gradient.abs().amax(dim=1) > tolerance) & (step > 1e-12)
        if stop.has_come(~active.any()):
            break
        move = torch.where(active, step, 0)[:, None] * direction
        new_point = point + move
        new_loss, new_gradient = objective(new_point)
        slope, new_slope = _dot(gradient, move), _dot(new_gradient, move)
        accepted = active & _descends(loss, new_loss, slope, new_slope)

        change = new_gradient - gradient
        curvature = new_slope - slope
        curved = accepted & (curvature > -1e-4 * slope)
        moves = _remember(moves, move, curved)
        changes = _remember(changes, change, curved)
        scale = torch.where(curved, curvature / _dot(change, precondition(change)), scale)

        point = torch.where(accepted[:, None], new_point, point)
        loss = torch.where(accepted, new_loss, loss)
        gradient = torch.where(accepted[:, None], new_gradient, gradient)
        new_direction = _direction(gradient, moves, changes, scale, precondition)
        direction = torch.where(accepted[:, None], new_direction, direction)
        shortening = (slope / (slope - new_slope)).nan_to_num(0.1).clamp(0.1, 0.5)
        step = torch.where(accepted, 1, step * shortening)
    return point
