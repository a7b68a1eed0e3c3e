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
from .ranking import Standing, rank_rows
from .site_front import backbone_title, front_page
from .site_images import SiteImages
from .site_overview import words_of
from .tracks import Benchmark

_DOCS = {"Manual": "manual/index.html", "API reference": "manual/api.html"}
_TOP = "../../"
"""From an entry's page."""


def _backbone_label(entry: Entry) -> str:
    record = entry.reports[0].provenance["backbone"]
    if not record:
        return ""
    return BackboneSpec.model_validate(record).label if record["source"] in (*SOURCES, "builtin") else "its own"


def _front_page_name(version: int, board: Board) -> str:
    return "index.html" if version == board.benchmarks[-1].version else f"version-{version}.html"


def _command(row: Standing) -> tuple[str, str]:
    """What gives the entry's figures again, and a sentence on what that does."""
    entry, folder = row.entry, f"leaderboard/{row.key}"
    run, secret = entry.reports[0].provenance.get("run", {}), " --secret-seed FILE" * (entry.tier == "method rerun")
    if "code" not in run:
        words = "It has no record of its fit." if not entry.reference else "It needs no fit."
        return f"elements leaderboard check {folder}{secret}", f"{words} In a checkout, this scores it again:"
    if run.get("built_in"):
        return f"elements reproduce {folder}{secret}", "In a checkout, this fits it again and compares the figures:"
    words = "In a checkout, and with its entrant's code, this fits it again and compares the figures:"
    return f"elements reproduce {folder} --method FILE.py:FUNCTION{secret}", words


def _setting(row: Standing, front: str) -> Setting:
    entry, track = row.entry, row.entry.rules
    lead = "" if entry.ranked else "It is not ranked."
    if entry.protocol != PROTOCOL:
        lead += f" Its figures follow protocol {entry.protocol}; today's is {PROTOCOL}."
    links = {
        "Leaderboard": f"{_TOP}{front}",
        f"Track {entry.track}": f"{_TOP}{front}?track={entry.track}#ranks",
        "Compare": f"{_TOP}{front}?track={entry.track}&a={row.key}#compare",
        "Glossary": f"{_TOP}{front}#glossary",
    }
    if words_of(row):
        links["The method"] = f"{_TOP}{front}#method-{entry.name}"
    if entry.url:
        links["Source"] = entry.url
    backbone = "its own backbone" if row.backbone == "its own" else backbone_title(row.backbone)
    subtitle = f"on {entry.track}" + (f", with {backbone}" if backbone else "")
    terms = {
        entry.track: f"{track.sentence} {track.question} {track.rules}",
        entry.tier: TIERS[entry.tier],
    }
    return Setting(subtitle, lead, links, terms, entry.ranked_by, _command(row))


def prepare(entry: Entry, folder: Path, board: Board, images: SiteImages | None = None) -> tuple[Standing, str]:
    """The entry's row, and its report's page. `check` calls this too, so that what passes is sure to show."""
    track, wanted = entry.rules, images or SiteImages()
    runs = [report.with_newer_metrics().model_copy(update={"name": entry.name}) for report in entry.reports]
    scored_on = [(run.provenance["dataset_digest"], run.provenance["test_rows"]) for run in runs]
    tasks = [track.task(number) for number in range(len(runs))]
    if entry.tier == "method rerun":  # its images are secret
        runs[0].detail = runs[0].detail | {"worst_images": []}
    elif scored_on != [(task.digest, wanted.rows(task, track.on, "test")) for task in tasks]:
        raise ElementsError("It was not scored on the track's dataset.")

    def addresses(row_ids: Sequence[RowId]) -> list[str]:
        return [_TOP + wanted.address(tasks[0], track.on, "test", row_id.row) for row_id in row_ids]

    row = Standing(entry, entry_name(folder), mean_report(runs), _backbone_label(entry))
    return row, model_page(row.mean, runs, addresses, _setting(row, _front_page_name(entry.benchmark, board)))


def _remove_earlier_files(out: Path, benchmark: Benchmark) -> None:
    patterns = [f"{site_images.FOLDER}/{name}-*.jpg" for name in benchmark.tasks]
    for track in benchmark.tracks:
        patterns += [f"reports/{track.name}/*.html", f"{site_data.FOLDER}/{track.name}/*.js"]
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
        for benchmark in board.benchmarks:
            _remove_earlier_files(out, benchmark)
        for folder in folders:
            try:
                row, page = prepare(read_entry(folder, board), folder, board, images)
                write_text(out / row.page, page)
                rows.append(row)
            except Exception as error:  # whatever a stranger's files set off, the other entries' pages stand
                skipped[entry_name(folder)] = str(error) if isinstance(error, ElementsError) else repr(error)
            bar.update()
        rank_rows(rows)
        for benchmark in board.benchmarks:
            _write_front_page(benchmark, rows, board, images, _DOCS if link_docs else {}, out)
        for name in ("board.js", "paired.js"):
            write_text(out / name, script(name))
        images.write(out)
    return skipped


def _write_front_page(
    benchmark: Benchmark, rows: list[Standing], board: Board, images: SiteImages, links: dict[str, str], out: Path
) -> None:
    def place(row: Standing) -> tuple[int, float, str]:
        track = row.entry.rules
        return benchmark.tracks.index(track), -track.sign * (row.figure.value or 0), row.key

    rows = sorted((row for row in rows if row.entry.benchmark == benchmark.version), key=place)
    csv = "leaderboard" if benchmark is board.benchmarks[-1] else f"leaderboard-{benchmark.version}"
    others = [other.version for other in board.benchmarks if other is not benchmark]
    links = {f"Version {version}": _front_page_name(version, board) for version in others} | links
    site_data.write_data(rows, out, csv)
    write_text(out / _front_page_name(benchmark.version, board), front_page(benchmark, rows, board, images, links, csv))
