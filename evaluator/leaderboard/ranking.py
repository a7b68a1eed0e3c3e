"""Ranks that claim no more than seeds and test images can show."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..metrics.intervals import combined, difference, over_seeds, shared_ranks
from ..reports.report import Metric, Report
from ..runtime.cache import cache_key
from .entries import Entry


@dataclass
class Standing:
    """An entry as the site shows it."""

    entry: Entry
    key: str
    """`<track>/<folder>`."""
    mean: Report
    """The mean of its seeds."""
    backbone: str
    suffix: str = ""
    """What tells its backbone from a namesake in the track."""
    rank: dict[str, int] = field(default_factory=dict)
    """In the `open` view, and among its own `backbone`. Empty if it is not ranked."""

    @property
    def page(self) -> str:
        return f"reports/{self.key}.html"

    @property
    def exact_backbone(self) -> str:
        return self.backbone + self.suffix

    @property
    def figure(self) -> Metric:
        """That which the track ranks by."""
        return self.mean.metric(self.entry.ranked_by)


def ranks(entries: Sequence[np.ndarray], is_family: bool = False) -> list[int]:
    """The rank of each entry, from its figures by run and image (runs, n), of which higher is better.

    It shares its leader's unless the 95% interval of their difference excludes 0. In a family, runs pair by task.
    """

    def is_clearly_better(leader: int, follower: int) -> bool:
        first, second = entries[leader], entries[follower]
        if not is_family:
            return difference(first, second).interval().low > 0
        gaps = np.array([ours.mean() - theirs.mean() for ours, theirs in zip(first, second, strict=False)])
        return combined(gaps.mean(), 0, over_seeds(gaps)).interval().low > 0

    best_first = sorted(range(len(entries)), key=lambda number: -entries[number].mean())
    rank_of = dict(zip(best_first, shared_ranks(best_first, is_clearly_better), strict=True))
    return [rank_of[number] for number in range(len(entries))]


def _tell_backbones_apart(rows: list[Standing]) -> None:
    """Within a track, one label means one set of activations: namesakes that differ in anything get a suffix."""
    namesakes: dict[tuple[str, str], list[Standing]] = defaultdict(list)
    for row in rows:
        namesakes[row.entry.track, row.backbone].append(row)
    for alike in namesakes.values():
        keys = [cache_key(row.entry.reports[0].provenance["backbone"])[:6] for row in alike]
        if len(set(keys)) > 1:
            for row, key in zip(alike, keys, strict=True):
                row.suffix = f" #{key}"


def rank_rows(rows: list[Standing]) -> None:
    """Within each track and tier: across backbones, and among those of one."""
    _tell_backbones_apart(rows)
    fields: dict[tuple[str, ...], list[Standing]] = defaultdict(list)
    for row in rows:
        if row.entry.ranked:
            fields["open", row.entry.track, row.entry.tier].append(row)
            fields["backbone", row.entry.track, row.entry.tier, row.exact_backbone].append(row)
    for (view, *_), rivals in fields.items():
        track = rivals[0].entry.rules
        figures = [track.sign * row.entry.by_image() for row in rivals]
        for row, rank in zip(rivals, ranks(figures, track.is_family), strict=True):
            row.rank[view] = rank
