"""The table of methods by tracks, and the overall figure."""

import math
from collections import Counter
from dataclasses import dataclass, field
from statistics import fmean

from ..methods.built_in import BUILT_IN, BuiltIn
from .entries import TIERS
from .ranking import Standing
from .tracks import Track

METHOD_WORDS = BUILT_IN | {
    "oracle": BuiltIn("", "The true concepts", "A control: what a perfect reader of concepts gets.", head="not needed"),
    "chance": BuiltIn("", "Constant scores", "A control: what knowing nothing gets.", head="not needed"),
}


def words_of(row: Standing) -> BuiltIn | None:
    """None for an entrant's own method, whatever it is called."""
    provenance = row.entry.reports[0].provenance
    is_built_in = provenance.get("method") == row.entry.name and provenance.get("run", {}).get("built_in", True)
    return METHOD_WORDS.get(row.entry.name) if row.entry.reference or is_built_in else None


@dataclass
class Line:
    """The entries of one name, backbone and tier."""

    first: Standing
    backbone: str
    counted_tracks: int
    by_track: dict[str, Standing] = field(default_factory=dict)

    @property
    def words(self) -> BuiltIn | None:
        return words_of(self.first)

    @property
    def _counted_rows(self) -> list[Standing]:
        return [row for row in self.by_track.values() if row.entry.rules.counts_in_overall]

    @property
    def is_control(self) -> bool:
        """Whether it is one on all of the counted tracks that it has, or with none of those, on all of its tracks."""
        rows = self._counted_rows or list(self.by_track.values())
        return all(row.entry.control for row in rows)

    @property
    def counted(self) -> list[float]:
        """Its figure on each of the counted tracks where it is ranked, or is a control throughout."""
        entries = [row.entry for row in self._counted_rows]
        figures = [entry.current_mean(entry.ranked_by) for entry in entries if entry.ranked or self.is_control]
        return [figure for figure in figures if figure is not None]

    @property
    def overall(self) -> float | None:
        """None if there is any gap, so that leaving a track out gains nothing."""
        counted = self.counted
        return fmean(counted) if counted and len(counted) == self.counted_tracks else None


def overview(rows: list[Standing], counted: list[Track]) -> list[Line]:
    """By tier; then those with an overall figure, best first; then the others by name; and controls last."""
    namesakes = Counter((row.entry.track, row.entry.tier, row.entry.name, row.backbone) for row in rows)
    lines: dict[tuple[str, ...], Line] = {}
    for row in rows:
        entry = row.entry
        is_alone = namesakes[entry.track, entry.tier, entry.name, row.backbone] == 1
        backbone = row.backbone if is_alone else row.exact_backbone
        key: tuple[str, ...] = (entry.tier, entry.name, backbone)
        if key in lines and entry.track in lines[key].by_track:
            key += (row.key,)
        lines.setdefault(key, Line(row, backbone, len(counted))).by_track[entry.track] = row

    def place(line: Line) -> tuple[int, bool, float, str, str]:
        overall, entry = line.overall, line.first.entry
        tier = list(TIERS).index(entry.tier)
        return (
            tier,
            line.is_control,
            math.inf if overall is None else -counted[0].sign * overall,
            entry.name,
            line.backbone,
        )

    return sorted(lines.values(), key=place)
