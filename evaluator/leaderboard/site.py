"""`leaderboard build`: the static site."""

from collections import defaultdict
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

from PIL import Image

from elements_gen import ElementsError, SceneDataset, load_scenario, output_folder, progress, write_text

from ..backbones.spec import SOURCES, BackboneSpec
from ..metrics.intervals import Estimate
from ..reports.registry import PROTOCOL, definitions
from ..runtime.cache import cache_key
from ..views.html import render
from ..views.model_page import model_page
from ..views.spreadsheet import write_csv
from .board import Board
from .entries import RANKED_SEEDS, TIERS, Entry, entry_name, read_entry
from .ranking import mean_interval, ranks
from .tracks import DIGESTS, TRACKS, VERSION

COLUMNS = ("h_star_calibrated", "h_star_worst", "h", "sim", "sim_scores", "acc_task")
INTERVENTION_COLUMNS = ("excess", "h_own", "h_star", "acc_exact", "intervention_uncertain", "intervention_noisy")
DIAGNOSTICS = ("d_discriminator", "d_committee", "error_rate", "rho", "rho_within", "rho_p")


@dataclass
class Row:
    entry: Entry
    page: str
    backbone: str
    figure: Estimate
    """That which the track ranks by."""
    rank: dict[str, int] = field(default_factory=dict)
    """In the `open` view, and among its own `backbone`. Empty if it is not ranked."""


def _test_images(track: str) -> SceneDataset:
    return SceneDataset(load_scenario(TRACKS[track].dataset), TRACKS[track].on, "test")


def _tell_backbones_apart(rows: list[Row]) -> None:
    """Within a track, one label means one set of activations: namesakes that differ in anything get a suffix."""
    namesakes: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        namesakes[row.entry.track, row.backbone].append(row)
    for alike in namesakes.values():
        keys = [cache_key(row.entry.reports[0].provenance["backbone"])[:6] for row in alike]
        if len(set(keys)) > 1:
            for row, key in zip(alike, keys, strict=True):
                row.backbone += f" #{key}"


def prepare(entry: Entry, folder: Path) -> tuple[Row, str]:
    """The entry's row, and its report's page. `check` calls this too, so that what passes is sure to show."""
    record = entry.reports[0].provenance["backbone"]
    label = ""
    if record:
        label = BackboneSpec.model_validate(record).label if record["source"] in (*SOURCES, "builtin") else "its own"
    return Row(entry, f"reports/{entry_name(folder)}.html", label, mean_interval(entry.by_image())), _entry_page(entry)


def _entry_page(entry: Entry) -> str:
    report, images = entry.reports[0].with_newer_metrics(), _test_images(entry.track)
    is_on_the_track = report.provenance["dataset_digest"] == DIGESTS[TRACKS[entry.track].dataset]
    if entry.protocol != PROTOCOL:  # such a verdict is not checked
        report = report.model_copy(update={"verdict": {}})
    if entry.tier == "method rerun":  # its images are secret
        report = report.model_copy(update={"detail": report.detail | {"worst_images": []}})
    elif not is_on_the_track or report.provenance["test_rows"] != len(images):
        raise ElementsError("It was not scored on the track's dataset.")

    seeds = ", ".join(run.h_star.text() for run in entry.reports)
    lead = f"Track {entry.track}; {entry.tier}. This is the first run's report; h* of all runs: {seeds}."
    if entry.protocol != PROTOCOL:
        lead += f" Its figures follow protocol {entry.protocol}; today's is {PROTOCOL}."
    return model_page(
        report.model_copy(update={"name": entry.name}),
        lambda row_id: Image.fromarray(images[row_id.row]["image"]),
        lead,
    )


def _rank(rows: list[Row]) -> None:
    fields: dict[tuple[str, ...], list[Row]] = defaultdict(list)
    for row in rows:
        if row.entry.ranked:
            fields["open", row.entry.track, row.entry.tier].append(row)
            fields["backbone", row.entry.track, row.entry.tier, row.backbone].append(row)
    for (view, *_), rivals in fields.items():
        for row, rank in zip(rivals, ranks([row.entry.by_image() for row in rivals]), strict=True):
            row.rank[view] = rank


def _section(name: str, rows: list[Row]) -> dict[str, Any]:
    rows = [row for row in rows if row.entry.track == name]
    diagnosed = [row for row in rows if row.entry.current_mean("d_discriminator") is not None]
    diagnosed = [row for row in diagnosed if row.entry.protocol == PROTOCOL and row.entry.tier != "method rerun"]
    by_tier = {tier: [row for row in rows if row.entry.tier == tier] for tier in TIERS}
    return {
        "name": name,
        "track": TRACKS[name],
        "columns": COLUMNS if TRACKS[name].ranked_by == "h_star" else INTERVENTION_COLUMNS,
        "tiers": {tier: members for tier, members in by_tier.items() if members},
        "rows": rows,
        "diagnostics": {row.backbone: row.entry.reports[0] for row in diagnosed},
    }


def _record(row: Row) -> dict[str, Any]:
    entry = row.entry
    h_star = mean_interval(entry.by_image("h_star"))
    return {
        "track": entry.track,
        "tier": entry.tier,
        "rank_open": row.rank.get("open"),
        "rank_in_backbone": row.rank.get("backbone"),
        "name": entry.name,
        "backbone": row.backbone,
        "control": entry.control,
        "seeds": len(entry.reports),
        "ranked_by": entry.ranked_by,
        "low": row.figure.low,
        "high": row.figure.high,
        "h_star_low": h_star.low,
        "h_star_high": h_star.high,
        "status": entry.status,
        "protocol": entry.protocol,
    } | {key: entry.current_mean(key) for key, metric in definitions().items() if metric.is_built_in}


def build(board: Board, out: Path) -> dict[str, str]:
    """Write the site. A bad entry is left out, and returned with what is wrong with it."""
    rows, skipped, folders = [], {}, board.folders()
    with output_folder(out, "site"), progress("Pages", len(folders), "entry") as bar:
        for track in TRACKS:
            for earlier_page in (out / "reports" / track).glob("*.html"):
                earlier_page.unlink()
        for folder in folders:
            try:
                row, page = prepare(read_entry(folder, board), folder)
                write_text(out / row.page, page)
                rows.append(row)
            except Exception as error:  # whatever a stranger's files set off, the other entries' pages stand
                skipped[entry_name(folder)] = str(error) if isinstance(error, ElementsError) else repr(error)
            bar.update()
        rows.sort(key=lambda row: (list(TRACKS).index(row.entry.track), -row.figure.value, row.page))
        _tell_backbones_apart(rows)
        _rank(rows)
        write_csv(out / "leaderboard.csv", [_record(row) for row in rows])
        write_text(
            out / "board.js", files("evaluator.views").joinpath("templates", "board.js").read_text(encoding="utf-8")
        )
        page = render(
            "leaderboard",
            sections=[_section(name, rows) for name in TRACKS],
            backbones=sorted({row.backbone for row in rows} - {""}),
            diagnostics=DIAGNOSTICS,
            tiers=TIERS,
            version=VERSION,
            digests=DIGESTS,
            ranked_seeds=RANKED_SEEDS,
            secret_hash=board.record.secret_seed_sha256,
        )
        write_text(out / "index.html", page)
    return skipped
