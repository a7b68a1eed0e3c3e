"""The table of methods by tracks, and the overall figure."""

from collections import Counter
from dataclasses import dataclass, field
from statistics import fmean

from .entries import TIERS
from .ranking import Row
from .site_words import METHOD_WORDS, MethodWords
from .tracks import TRACKS

COUNTED = tuple(name for name, track in TRACKS.items() if track.ranked_by == "h_star" and not track.unlabelled)
"""The tracks of the overall figure. `ood-unlabelled` repeats the fits of `ood`, and `intervention` is no h*."""


def words_of(row: Row) -> MethodWords | None:
    """None for an entrant's own method, whatever it is called."""
    is_built_in = row.entry.reference or row.entry.reports[0].provenance.get("method") == row.entry.name
    return METHOD_WORDS.get(row.entry.name) if is_built_in else None


@dataclass
class Line:
    """The entries of one name, backbone and tier."""

    first: Row
    backbone: str
    by_track: dict[str, Row] = field(default_factory=dict)

    @property
    def words(self) -> MethodWords | None:
        return words_of(self.first)

    @property
    def is_control(self) -> bool:
        """Whether it is one on all of the counted tracks that it has, or with none of those, on all of its tracks."""
        rows = [row for track, row in self.by_track.items() if track in COUNTED] or list(self.by_track.values())
        return all(row.entry.control for row in rows)

    @property
    def counted(self) -> list[float]:
        """Its h* on each of the counted tracks where it is ranked, or is a control throughout."""
        entries = [row.entry for track, row in self.by_track.items() if track in COUNTED]
        figures = [entry.current_mean("h_star") for entry in entries if entry.ranked or self.is_control]
        return [figure for figure in figures if figure is not None]

    @property
    def overall(self) -> float | None:
        """None if there is any gap, so that leaving a track out gains nothing."""
        counted = self.counted
        return fmean(counted) if len(counted) == len(COUNTED) else None


def overview(rows: list[Row]) -> list[Line]:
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
        lines.setdefault(key, Line(row, backbone)).by_track[entry.track] = row

    def place(line: Line) -> tuple[int, bool, float, str, str]:
        overall, entry = line.overall, line.first.entry
        tier = list(TIERS).index(entry.tier)
        return tier, line.is_control, 1 if overall is None else -overall, entry.name, line.backbone

    return sorted(lines.values(), key=place)
