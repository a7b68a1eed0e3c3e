"""`leaderboard build`: the static site."""

from collections.abc import Sequence
from pathlib import Path

from elements_gen import ElementsError, RowId
from elements_gen.common.files import output_folder, write_text
from elements_gen.common.workers import progress

from ..backbones.spec import SOURCES, BackboneSpec
from ..reports.registry import PROTOCOL
from ..views.html import script
from ..views.model_page import Setting, model_page
from ..views.seed_means import mean_report
from . import site_data, site_images
from .board import Board
from .entries import TIERS, Entry, entry_name, read_entry
from .ranking import Row, rank_rows
from .site_front import backbone_title, front_page
from .site_images import SiteImages
from .site_overview import words_of
from .site_words import TRACK_SENTENCES
from .tracks import DIGESTS, TRACKS

_DOCS = {"Manual": "manual/index.html", "API reference": "manual/api.html"}
_TOP = "../../"
"""From an entry's page."""


def _backbone_label(entry: Entry) -> str:
    record = entry.reports[0].provenance["backbone"]
    if not record:
        return ""
    return BackboneSpec.model_validate(record).label if record["source"] in (*SOURCES, "builtin") else "its own"


def _setting(row: Row) -> Setting:
    entry, track = row.entry, TRACKS[row.entry.track]
    lead = "" if entry.ranked else "It is not ranked."
    if entry.protocol != PROTOCOL:
        lead += f" Its figures follow protocol {entry.protocol}; today's is {PROTOCOL}."
    links = {
        "Leaderboard": f"{_TOP}index.html",
        f"Track {entry.track}": f"{_TOP}index.html?track={entry.track}#ranks",
        "Compare": f"{_TOP}index.html?track={entry.track}&a={row.key}#compare",
        "Glossary": f"{_TOP}index.html#glossary",
    }
    if words_of(row):
        links["The method"] = f"{_TOP}index.html#method-{entry.name}"
    if entry.url:
        links["Source"] = entry.url
    backbone = "its own backbone" if row.backbone == "its own" else backbone_title(row.backbone)
    subtitle = f"on {entry.track}" + (f", with {backbone}" if backbone else "")
    terms = {
        entry.track: f"{TRACK_SENTENCES[entry.track]} {track.question} {track.rules}",
        entry.tier: TIERS[entry.tier],
    }
    return Setting(subtitle, lead, links, terms, headline=entry.ranked_by)


def prepare(entry: Entry, folder: Path, images: SiteImages | None = None) -> tuple[Row, str]:
    """The entry's row, and its report's page. `check` calls this too, so that what passes is sure to show."""
    track, wanted = TRACKS[entry.track], images or SiteImages()
    changes: dict[str, object] = {"name": entry.name}
    if entry.protocol != PROTOCOL:  # such a verdict is not checked
        changes["verdict"] = {}
    runs = [report.with_newer_metrics().model_copy(update=changes) for report in entry.reports]
    frozen = DIGESTS[track.dataset], wanted.rows(track.dataset, track.on, "test")
    if entry.tier == "method rerun":  # its images are secret
        runs[0].detail = runs[0].detail | {"worst_images": []}
    elif any((run.provenance["dataset_digest"], run.provenance["test_rows"]) != frozen for run in runs):
        raise ElementsError("It was not scored on the track's dataset.")

    def addresses(row_ids: Sequence[RowId]) -> list[str]:
        return [_TOP + wanted.address(track.dataset, track.on, "test", row_id.row) for row_id in row_ids]

    row = Row(entry, entry_name(folder), mean_report(runs), _backbone_label(entry))
    return row, model_page(row.mean, runs, addresses, _setting(row))


def _remove_earlier_files(out: Path) -> None:
    patterns = [f"{site_images.FOLDER}/{dataset}-*.jpg" for dataset in DIGESTS]
    for track in TRACKS:
        patterns += [f"reports/{track}/*.html", f"{site_data.FOLDER}/{track}/*.js"]
    for pattern in patterns:
        for path in out.glob(pattern):
            path.unlink()


def build(board: Board, out: Path, *, link_docs: bool = False) -> dict[str, str]:
    """Write the site.

    Args:
        board: The leaderboard.
        out: The site's folder.
        link_docs: Whether to link to `manual/index.html` and `manual/api.html`, which others put into that folder.

    Returns:
        What is wrong with each bad entry, which is left out.
    """
    rows, skipped, folders, images = [], {}, board.folders(), SiteImages()
    with output_folder(out, "site"), progress("Pages", len(folders), "entry") as bar:
        _remove_earlier_files(out)
        for folder in folders:
            try:
                row, page = prepare(read_entry(folder, board), folder, images)
                write_text(out / row.page, page)
                rows.append(row)
            except Exception as error:  # whatever a stranger's files set off, the other entries' pages stand
                skipped[entry_name(folder)] = str(error) if isinstance(error, ElementsError) else repr(error)
            bar.update()
        rows.sort(key=lambda row: (list(TRACKS).index(row.entry.track), -(row.figure.value or 0), row.key))
        rank_rows(rows)
        site_data.write_data(rows, out)
        for name in ("board.js", "paired.js"):
            write_text(out / name, script(name))
        page = front_page(rows, board, images, _DOCS if link_docs else {})
        images.write(out)
        write_text(out / "index.html", page)
    return skipped
