"""What scores do when one thing in a scene changes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from .decoding import Groups, same_group
from .half_samples import Halved, on_halves


def units(scores: Tensor, truth: Tensor) -> Tensor:
    """The move (K,) that would take each score from absent to present if its concept explained all its variance.

    It is infinite where the score or the concept does not vary, so that moves there count as 0.
    """
    unit = scores.std(dim=0) / truth.to(scores).std(dim=0)
    return torch.where(unit > 0, unit, torch.inf)


def response_matrix(drops: Tensor, removed: Tensor) -> Tensor:
    """(K, K) from how far each score (m, K) dropped when concept `removed` (m,) gave way to another of its group.

    The diagonal is the mean drop, with its sign. Elsewhere moves either way are faults, so they count in size.
    A concept that was never removed has a row of NaN.
    """
    is_removed = removed[:, None] == torch.arange(drops.shape[1], device=drops.device)
    moves = torch.where(is_removed, drops, drops.abs())
    return is_removed.T.to(drops) @ moves / is_removed.sum(dim=0)[:, None]


def with_missing(moves: Tensor, has: Tensor) -> Tensor:
    """Unwanted `moves` (..., K), in which a score that the model lacks counts as a whole move, or as its largest."""
    return torch.where(has, moves, moves.nan_to_num(0).abs().max().clamp(min=1))


def cross_talk(matrix: Tensor, groups: Groups) -> Tensor:
    """The mean move of the scores of other groups."""
    return matrix.masked_fill(same_group(groups, len(matrix)).to(matrix.device), torch.nan).nanmean()


@dataclass(frozen=True)
class Changes:
    """The test's `scores` and `truth` (n, K), and the scores `after` (m, K) a change to some of its `rows` (m,).

    All are on the CPU. Halves are of the test rows, since the units rest on those as well as the moves.
    """

    scores: Tensor
    truth: Tensor
    has: Tensor
    rows: Tensor
    after: Tensor

    def _drops(self, among: Tensor) -> tuple[Tensor, Tensor]:
        """How far the scores fall, in units, in the changes to the test rows `among`; and which changes those are."""
        chosen = torch.isin(self.rows, among)
        drops = self.scores[self.rows[chosen]] - self.after[chosen]
        return (drops / units(self.scores[among], self.truth[among])).float(), chosen

    def responses(self, removed: Tensor, among: Tensor | None = None) -> Tensor:
        """A concept that never varies among the test rows gives its score no unit to be measured in."""
        among = torch.arange(len(self.scores)) if among is None else among
        drops, chosen = self._drops(among)
        varies = (self.truth[among] != self.truth[among[0]]).any(dim=0)
        return response_matrix(drops, removed[chosen]).masked_fill(~varies, torch.nan)

    def _halved(self, figures: Callable[[Tensor], Tensor], scene_counts: Tensor | int, lowest: float = 0) -> Halved:
        """One more scene, in which a score makes a whole move, is allowed for."""
        count = len(self.scores)
        return Halved(figures(torch.arange(count)), on_halves(figures, count), (lowest, math.inf), 1 / scene_counts)

    def sensitivity(self, removed: Tensor) -> Halved:
        scene_counts = self.truth[self.rows.unique()].sum(dim=0).clamp(min=1)
        return self._halved(lambda among: self.responses(removed, among).diagonal(), scene_counts, -math.inf)

    def cross_talk(self, removed: Tensor, groups: Groups) -> Halved:
        def mean_move(among: Tensor) -> Tensor:
            return cross_talk(with_missing(self.responses(removed, among), self.has), groups)

        return self._halved(mean_move, len(self.rows.unique()))

    def drift(self) -> Halved:
        """In a rare scene all scores may move at once, so their mean is no safer than each."""

        def mean_moves(among: Tensor) -> Tensor:
            return with_missing(self._drops(among)[0].abs().mean(dim=0), self.has)

        return replace(self._halved(mean_moves, len(self.rows)), hidden_bias=1.5 / len(self.rows))
