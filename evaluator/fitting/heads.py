"""Classifiers on concept scores (n, K). Each standardises its inputs, and returns a map from raw scores to logits.

`classes` (n,) are the true ones, of `class_count` in all. A class with no row is never predicted. Within a fit, rows
run along the last axis, as in logits (C, n), because a softmax over few classes is faster that way.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from .blocks import row_blocks
from .lbfgs import Objective, minimise, with_gradient
from .linear import Linear, moments
from .probes import fit_probes

HEAD_PENALTY = 1e-5
MLP_PENALTY = 1e-4
MULTILABEL_PENALTY = 1e-3
SPARSE_PENALTY = 7e-4
L1_SHARE = 0.99
HIDDEN = 64
_NEVER = -1e4


def mean_cross_entropy(logits: Tensor, classes: Tensor) -> Tensor:
    """The loss of a softmax classifier with `logits` (C, n), as the mean over rows."""
    return -logits.log_softmax(dim=0).gather(0, classes[None]).mean()


class _Problem:
    """What the softmax fits share. Their weights have a row for each output, whose last entry is its bias."""

    def __init__(self, scores: Tensor, classes: Tensor, class_count: int) -> None:
        self.mean, self.deviation = moments(scores)
        standard = self.standardised(scores).T
        self.inputs = torch.cat([standard, torch.ones_like(standard[:1])])
        """(K + 1, n), with a last row of ones."""
        self.offsets = torch.full((class_count, 1), _NEVER, device=classes.device).index_fill_(0, classes, 0)
        """(C, 1). They rule out the classes with no row, whose biases would otherwise sink for ever."""

    def standardised(self, scores: Tensor) -> Tensor:
        return ((scores - self.mean) / self.deviation).float()

    def penalties(self, penalty: float) -> Tensor:
        """The penalty (K + 1,) on each input's weights. The biases go free."""
        return torch.cat([self.inputs.new_full((len(self.inputs) - 1,), penalty), self.inputs.new_zeros(1)])

    def on_raw_scores(self, weight: Tensor) -> Linear:
        bias = weight[:, -1] + self.offsets[:, 0]
        return Linear(weight[:, :-1].to(self.mean), bias.to(self.mean)).after(self.mean, self.deviation)


def _blocks(classes: Tensor, class_count: int) -> list[tuple[slice, float]]:
    """Each block of rows, and its share of them."""
    return [(rows, len(classes[rows]) / len(classes)) for rows in row_blocks(len(classes), class_count)]


def _mean_over_rows(loss_of: Callable[[Tensor, slice], Tensor], classes: Tensor, class_count: int) -> Objective:
    """From the loss of some parameters on a block of rows. Only one block's logits are held at a time."""

    def of_block(rows: slice, share: float) -> Objective:
        return with_gradient(lambda parameters: share * loss_of(parameters, rows))

    first, *others = (of_block(*block) for block in _blocks(classes, class_count))

    def objective(parameters: Tensor) -> tuple[Tensor, Tensor]:
        loss, gradient = first(parameters)
        for more_loss, more_gradient in (other(parameters) for other in others):
            loss, gradient = loss + more_loss, gradient + more_gradient
        return loss, gradient

    return objective


def _head_objective(inputs: Tensor, classes: Tensor, offsets: Tensor, penalties: Tensor) -> Objective:
    """By hand, the gradient can work in place: with autograd, a fit takes 1.1 to 1.4 times as long."""
    minus_ones, blocks = inputs.new_full((1, len(classes)), -1), _blocks(classes, len(offsets))

    def objective(parameters: Tensor) -> tuple[Tensor, Tensor]:
        weight = parameters.view(len(offsets), -1)
        loss, gradient = (penalties * weight.square()).sum() / 2, penalties * weight
        for rows, share in blocks:
            log_chances = torch.addmm(offsets, weight, inputs[:, rows]).log_softmax(dim=0)
            loss = loss.sub(log_chances.gather(0, classes[None, rows]).mean(), alpha=share)
            residuals = log_chances.exp_().scatter_add_(0, classes[None, rows], minus_ones[:, rows]).div_(len(classes))
            gradient.addmm_(residuals, inputs[:, rows].T)
        return loss[None], gradient.view(1, -1)

    return objective


def fit_head(scores: Tensor, classes: Tensor, class_count: int, penalty: float = HEAD_PENALTY) -> Linear:
    """Fit a softmax regression: minimise the mean cross-entropy + penalty / 2 · ‖W‖²."""
    problem = _Problem(scores, classes, class_count)
    inputs, offsets, penalties = problem.inputs, problem.offsets, problem.penalties(penalty)
    ridge = (1e-3 + 300 * penalty) * torch.eye(len(inputs), device=inputs.device)
    inverse_curvature = torch.linalg.inv_ex(inputs @ inputs.T / len(classes) + ridge).inverse

    def precondition(gradient: Tensor) -> Tensor:
        return (gradient.view(class_count, -1) @ inverse_curvature).view(1, -1)

    objective = _head_objective(inputs, classes, offsets, penalties)
    start = inputs.new_zeros(1, class_count * len(inputs))
    parameters = minimise(objective, start, 5e-6, rounds=1000, precondition=precondition)
    return problem.on_raw_scores(parameters.view(class_count, -1))


def fit_multilabel_head(scores: Tensor, labels: Tensor) -> Linear:
    """Fit a logistic regression to each of the 0/1 `labels` (n, L), in which positives and negatives weigh the same."""
    mean, deviation = moments(scores)
    row_weights = torch.where(labels > 0, 1 - labels.mean(dim=0), labels.mean(dim=0)).clamp(min=1e-9)
    probes = fit_probes(((scores - mean) / deviation).float(), labels, row_weights, penalty=MULTILABEL_PENALTY)
    return Linear(probes.weight.to(mean), probes.bias.to(mean)).after(mean, deviation)


def fit_mlp(
    scores: Tensor, classes: Tensor, class_count: int, seed: int = 0, penalty: float = MLP_PENALTY
) -> Callable[[Tensor], Tensor]:
    """Fit a classifier with one hidden layer of 64 tanh units and an L2 `penalty`. `seed` draws its first weights."""
    problem = _Problem(scores, classes, class_count)
    inputs, offsets = problem.inputs, problem.offsets
    hidden_size, output_size = HIDDEN * len(inputs), class_count * (HIDDEN + 1)

    def layers(parameters: Tensor) -> tuple[Tensor, Tensor]:
        hidden, output = parameters[0].split([hidden_size, output_size])
        return hidden.view(HIDDEN, -1), output.view(class_count, -1)

    def losses(parameters: Tensor, rows: slice) -> Tensor:
        hidden, output = layers(parameters)
        logits = torch.addmm(offsets + output[:, -1:], output[:, :-1], (hidden @ inputs[:, rows]).tanh_())
        return mean_cross_entropy(logits, classes[rows]) + penalty / 2 * parameters.square().sum(dim=1)

    start = torch.randn(1, hidden_size + output_size, generator=torch.Generator().manual_seed(seed))
    start[:, :hidden_size] /= len(inputs) ** 0.5
    start[:, hidden_size:] /= HIDDEN
    objective = _mean_over_rows(losses, classes, class_count)
    hidden, output = layers(minimise(objective, start.to(inputs.device), 1e-4, rounds=200))
    hidden_layer = Linear(hidden[:, :-1], hidden[:, -1])
    output_layer = Linear(output[:, :-1], output[:, -1] + offsets[:, 0])
    return lambda values: output_layer(hidden_layer(problem.standardised(values)).tanh())


def fit_sparse_head(scores: Tensor, classes: Tensor, class_count: int, penalty: float = SPARSE_PENALTY) -> Linear:
    """Fit an elastic-net softmax regression, whose penalty is penalty · (0.99 · ‖W‖₁ + 0.01 / 2 · ‖W‖²)."""
    problem = _Problem(scores, classes, class_count)
    inputs, offsets, penalties = problem.inputs, problem.offsets, problem.penalties(penalty)

    def cross_entropy(weight: Tensor, rows: slice) -> Tensor:
        return mean_cross_entropy(torch.addmm(offsets, weight, inputs[:, rows]), classes[rows])

    cross_entropy_at = _mean_over_rows(cross_entropy, classes, class_count)

    def smooth_gradient(weight: Tensor) -> Tensor:
        _, gradient = cross_entropy_at(weight)
        return gradient + (1 - L1_SHARE) * penalties * weight

    weight = _proximal_descent(smooth_gradient, inputs.new_zeros(class_count, len(inputs)), L1_SHARE * penalties)
    return problem.on_raw_scores(weight)


def _proximal_descent(smooth_gradient: Callable[[Tensor], Tensor], start: Tensor, l1_penalties: Tensor) -> Tensor:
    """Minimise a smooth loss + Σ l1_penalties · |weight|, with momentum, restarts and a step that grows if it can."""
    weight = lookahead = start
    step, steps_since_restart = 1.0, 0
    for _ in range(3000):
        gradient = smooth_gradient(lookahead)
        descended = lookahead - step * gradient
        candidate = descended.sign() * (descended.abs() - step * l1_penalties).clamp(min=0)
        move = candidate - lookahead
        curvature = ((smooth_gradient(candidate) - gradient) * move).sum()
        if curvature > move.square().sum() / step:
            step /= 2
            continue
        if move.abs().max() < 1e-5 * step:
            break
        advance = candidate - weight
        overshot = (move * advance).sum() < 0
        steps_since_restart = 0 if overshot else steps_since_restart + 1
        momentum = steps_since_restart / (steps_since_restart + 3)
        weight = candidate
        lookahead = candidate + momentum * advance
        step *= 1.1
    return candidate
