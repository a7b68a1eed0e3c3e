"""The site's front page."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from ..reports.report import Report
from ..views import comparison_charts
from ..views.chart_kinds import Chart
from ..views.html import render
from .board import Board
from .entries import RANKED_SEEDS, TIERS
from .ranking import Standing
from .site_images import SiteImages
from .site_overview import METHOD_WORDS, overview, words_of
from .tracks import Benchmark, Track

COLUMNS = ("h", "h_star_calibrated", "h_star_worst", "sim", "sim_scores", "acc_task")
INTERVENTION_COLUMNS = ("excess", "h_own", "h_star", "acc_exact", "intervention_uncertain", "intervention_noisy")
DIAGNOSTICS = ("d_discriminator", "d_committee", "error_rate", "rho", "rho_within", "rho_p")
_OF_VERDICTS = ("auroc", "f1", "auroc_within_class", "coverage")
_SAMPLES = 4


def backbone_title(label: str) -> str:
    return label.removeprefix("timm/")


def _short_titles(labels: set[str]) -> dict[str, str]:
    """Such as vit_tiny for timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k, unless two backbones would then be alike."""
    short = {label: re.sub(r"^timm/(\w+?)(_patch\d+_\d+)?\.\S+", r"\1", label) for label in labels}
    counts = Counter(short.values())
    return {label: title if counts[title] == 1 else backbone_title(label) for label, title in short.items()}


def _point(row: Standing, backbone: str) -> Report:
    """The entry under a name that is short enough for a chart."""
    outdated = row.entry.outdated_metrics
    metrics = {key: metric for key, metric in row.mean.metrics.items() if key not in outdated}
    name = f"{row.entry.name}, {backbone}" if backbone else row.entry.name
    return row.mean.model_copy(update={"name": name, "metrics": metrics})


def _charts(rows: list[Standing], titles: dict[str, str]) -> dict[str, Chart]:
    """One for each view: across backbones, under an empty name, and for each backbone."""
    is_by_intervention = rows[0].entry.ranked_by == "intervention"
    make = comparison_charts.interventions if is_by_intervention else comparison_charts.h_against_h_star
    views: dict[str, list[Report]] = {view: [] for row in rows for view in ("", row.backbone, row.exact_backbone)}
    for row in rows:
        point = _point(row, titles[row.exact_backbone])
        for view in views if row.entry.reference else {"", row.backbone, row.exact_backbone}:
            views[view].append(point)
    return {view: chart for view, points in views.items() if (chart := make(points))}


def _section(track: Track, rows: list[Standing], images: SiteImages, titles: dict[str, str]) -> dict[str, Any]:
    rows = [row for row in rows if row.entry.track == track.name]
    diagnosed = [row for row in rows if row.entry.current_mean("d_discriminator") is not None]
    diagnosed = [row for row in diagnosed if row.entry.tier != "method rerun"]
    diagnosed = [row for row in diagnosed if row.backbone != "its own"]  # its figures are not the track's
    by_tier = {tier: [row for row in rows if row.entry.tier == tier] for tier in TIERS}
    return {
        "name": track.name,
        "track": track,
        "samples": {split: images.samples(track, split, _SAMPLES) for split in ("train", "test")},
        "columns": INTERVENTION_COLUMNS if track.ranked_by == "intervention" else COLUMNS,
        "tiers": [(tier, members, _charts(members, titles)) for tier, members in by_tier.items() if members],
        "diagnostics": {row.exact_backbone: row.entry.reports[0] for row in diagnosed},
    }


def _most_misleading(rows: list[Standing]) -> Standing | None:
    """The ranked entry whose accuracy lies furthest above its h*."""

    def gap(row: Standing) -> float:
        return (row.entry.current_mean("h") or 0) - (row.mean.h_star.value or 0)

    candidates = [row for row in rows if row.rank and row.entry.ranked_by == "h_star" and gap(row) > 0.1]
    return max(candidates, key=gap, default=None)


def _misfits(method: str, benchmark: Benchmark) -> dict[str, list[str]]:
    """The tracks that a built-in method does not apply to, by the reason."""
    tracks: dict[str, list[str]] = {}
    for track in benchmark.tracks:
        if reason := track.misfit(METHOD_WORDS[method]):
            tracks.setdefault(reason, []).append(track.name)
    return tracks


def front_page(
    benchmark: Benchmark, rows: list[Standing], board: Board, images: SiteImages, links: Mapping[str, str], csv: str
) -> str:
    """`csv` is the name of the file that holds all its results, without its ending."""
    entered = {row.entry.name for row in rows if words_of(row)}
    titles = _short_titles({label for row in rows for label in (row.backbone, row.exact_backbone)})
    pictured = next((track for track in benchmark.tracks if track.on == "task"), benchmark.tracks[0])
    return render(
        "leaderboard",
        benchmark=benchmark,
        csv=csv,
        lines=overview(rows, benchmark.counted),
        sections=[_section(track, rows, images, titles) for track in benchmark.tracks],
        examples=images.samples(pictured, "test", 4),
        misleading=_most_misleading(rows),
        methods={name: words for name, words in METHOD_WORDS.items() if name in entered},
        misfits={name: _misfits(name, benchmark) for name in entered},
        backbones=sorted(titles.keys() - {""}),
        titles=titles,
        backbone_title=backbone_title,
        glossary=dict.fromkeys(
            ("h_star", "intervention", "ceiling", *COLUMNS, *_OF_VERDICTS, *INTERVENTION_COLUMNS, *DIAGNOSTICS)
        ),
        diagnostics=DIAGNOSTICS,
        links=links,
        tiers=TIERS,
        ranked_seeds=RANKED_SEEDS,
        record=board.record,
    )
