"""An entry: a folder with `entry.json` and a submission for each seed. Reading one checks all but its figures."""

import hashlib
import json
import re
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, ValidationError

from elements_gen import ElementsError
from elements_gen.common.files import checksum, is_desktop_litter, write_text
from elements_gen.common.yaml_files import first_problem

from ..reports.registry import PROTOCOL, definitions
from ..reports.report import Report
from ..reports.seeds import seeds_of_one
from ..submissions.schema import Text
from .board import RECORD, Board
from .tracks import Track, find_track

FILE = "entry.json"
MAX_LOCAL_BYTES = 1 << 20
MAX_HUB_BYTES = 2 << 30
MAX_SEEDS = 20
RANKED_SEEDS = 3
SLUG = r"[a-z0-9][a-z0-9._-]{0,99}"
KEPT_DETAIL = {
    "confusion": "acc_exact",
    "worst_images": "acc_exact",
    "responses": "sensitivity",
    "intervention": "intervention",
    "intervention_uncertain": "intervention_uncertain",
    "intervention_noisy": "intervention_noisy",
    "purity": "impurity",
    "match": "dead_columns",
    "match_matrix": "dead_columns",
}
"""The keys of a report's detail that an entry keeps, and the metric behind each."""

Tier = Literal["method rerun", "scores verified, training declared", "self-reported"]
TIERS: dict[Tier, str] = {
    "method rerun": "A maintainer ran the method, which saw only what the track allows, on data from a secret seed.",
    "scores verified, training declared": (
        "The weights were run again on the test images. What they were trained on is the entrant's word."
    ),
    "self-reported": (
        "The figures follow from the entrant's table of scores. Anyone can redraw the test labels, so nothing shows "
        "that a model made them."
    ),
}


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal[1] = 1
    benchmark: int = 1
    track: str
    name: Text
    url: Annotated[str, Field(pattern=r"^https://[^\s\"<>]+$", max_length=300)] | None = None
    control: bool = False
    """Shown for comparison and never ranked."""
    tier: Tier
    reference: Literal["oracle", "chance"] | None = None
    """One of the two rows that need no files."""
    hub: Annotated[str, Field(pattern=r"^\w[\w.-]*/\w[\w.-]*@[0-9a-f]{40}$")] | None = None
    """The dataset repository and commit that holds, under the same paths, the files that are not in the folder."""
    hub_folder: Annotated[str, Field(pattern=rf"^{SLUG}/{SLUG}-[0-9a-f]{{12}}$")] | None = None
    """Where those paths start in the repository, if not at its top."""
    files: dict[Annotated[str, Field(pattern=r"^run-\d+(/\w[\w.-]*){1,2}$")], str] = Field(max_length=200)
    reports: list[Report] = Field(min_length=1, max_length=MAX_SEEDS)
    seal: str = ""
    """See `seal_of`. It shows a slip of the hand at once; a forgery shows when the figures are recomputed."""
    _rules: Track = PrivateAttr()

    @property
    def rules(self) -> Track:
        """Its track, on the board that it was read from."""
        return self._rules

    @property
    def protocol(self) -> int:
        return self.reports[0].protocol

    @property
    def outdated_metrics(self) -> list[str]:
        """The metrics that meant something else under the entry's protocol."""
        return [key for key in definitions() if self.protocol < PROTOCOL and self.reports[0].is_outdated(key)]

    @property
    def ranked(self) -> bool:
        return not self.control and len(self.reports) >= RANKED_SEEDS and self.ranked_by not in self.outdated_metrics

    @property
    def ranked_by(self) -> str:
        return self.rules.ranked_by

    @property
    def status(self) -> str | None:
        """The seeds' verdict, or "mixed". None under an earlier protocol."""
        statuses = {report.verdict.get("status") for report in self.reports}
        if self.protocol != PROTOCOL or None in statuses:
            return None
        return statuses.pop() if len(statuses) == 1 else "mixed"

    def mean(self, key: str) -> float | None:
        """Over the seeds. None if the entry lacks the metric."""
        values = [report.metric(key).value for report in self.reports]
        return None if None in values else float(np.mean(np.array(values)))

    def current_mean(self, key: str) -> float | None:
        """The mean, if it may stand beside those of today's protocol."""
        return None if key in self.outdated_metrics else self.mean(key)

    def by_image(self, key: str | None = None) -> np.ndarray:
        """(seeds, n): h*, or by default the figure that it is ranked by."""
        return np.stack([report.images(key or self.ranked_by) for report in self.reports])


def seal_of(written: dict[str, Any]) -> str:
    """A hash of an entry's JSON as it was written. No later model of an entry or a report has a part in it."""
    sealed = {key: value for key, value in written.items() if key != "seal"}
    return hashlib.sha256(json.dumps(sealed, sort_keys=True).encode()).hexdigest()


def write_entry(entry: Entry, folder: Path) -> str:
    """Write `entry.json`, sealed. Returns the seal."""
    written = entry.model_dump(mode="json", exclude=None if entry.hub_folder else {"hub_folder"})
    written["seal"] = seal_of(written)
    write_text(folder / FILE, json.dumps(written, separators=(",", ":"), allow_nan=False) + "\n")
    return written["seal"]


def slim(report: Report, ranked_by: str, first: bool) -> Report:
    """What an entry keeps of a report: the built-in metrics, the figures that rank it, and the first seed's detail."""
    concepts = {
        name: {key: figure for key, figure in figures.items() if key not in report.user_metrics}
        for name, figures in report.concepts.items()
    }
    return Report.model_validate(
        {
            "name": report.name,
            "metrics": {key: metric for key, metric in report.metrics.items() if key not in report.user_metrics},
            "verdict": {key: value for key, value in report.verdict.items() if key != "advice"},
            "concepts": concepts if first else {},
            "detail": {key: value for key, value in report.detail.items() if first and key in KEPT_DETAIL},
            "per_image": {key: report.per_image[key] for key in ("h_star", ranked_by)},
            "provenance": {key: value for key, value in report.provenance.items() if key != "defined_by"},
        }
    )


def entry_name(folder: Path) -> str:
    return f"{folder.parent.name}/{folder.name}"


def read_entry(folder: Path, board: Board) -> Entry:
    files = _local_files(folder, board)
    entry = _unsealed(files.pop(FILE))
    benchmark, entry._rules = find_track(folder.parent.name, board.benchmarks)
    if (entry.track, entry.benchmark) != (folder.parent.name, benchmark.version):
        raise ElementsError(f"It was made for the track {entry.track} of benchmark version {entry.benchmark}.")
    _check_files(entry, files)
    if entry.tier == "method rerun" and board.record.reruns.get(entry_name(folder)) != entry.seal:
        raise ElementsError(f"It claims a maintainer's rerun that {RECORD} does not record.")
    if entry.reference and not (entry.control and entry.name == entry.reference and not entry.files):
        raise ElementsError("A reference row is a control under its own name, with no files.")
    for report in entry.reports:
        _check_report(report, entry.protocol, entry.ranked_by)
    require_seeds(entry.reports, entry.name, entry.rules)
    return entry


def require_seeds(reports: list[Report], name: str, track: Track) -> None:
    """An entry gives its runs one name. Each may have fine-tuned the backbone in its own way."""
    may_differ = ["backbone's weights", *(("training data", "test data") if track.is_family else ())]
    named = [report.model_copy(update={"name": name}) for report in reports]
    if len(seeds_of_one(named, may_differ)) < len(reports):
        raise ElementsError("Two runs are copies of each other. Fit each with a `seed` of its own.")


def _local_files(folder: Path, board: Board) -> dict[str, Path]:
    """By their path within the folder."""
    tracks = [track.name for benchmark in board.benchmarks for track in benchmark.tracks]
    if folder.parent.name not in tracks or not re.fullmatch(SLUG, folder.name):
        raise ElementsError("An entry belongs in <track>/<name>, with a name of lower-case letters, digits, . _ and -.")
    contents = [path for path in folder.rglob("*") if not is_desktop_litter(path.relative_to(folder))]
    paths = [folder.parent, folder, *contents]
    if any(path.is_symlink() for path in paths) or not (folder / FILE).is_file():
        raise ElementsError(f"It must be a plain folder with {FILE} and no links. Make it with `leaderboard add`.")
    files = {path.relative_to(folder).as_posix(): path for path in paths if path.is_file()}
    if sum(path.stat().st_size for path in files.values()) > MAX_LOCAL_BYTES:
        raise ElementsError(f"It is larger than {MAX_LOCAL_BYTES >> 20} MB. Keep its large files on the Hub (--hub).")
    return files


def _unsealed(path: Path) -> Entry:
    text = path.read_bytes()
    try:
        entry = Entry.model_validate_json(text)
    except ValidationError as error:
        raise ElementsError(f"{FILE}: {first_problem(error)}") from None
    if entry.seal != seal_of(json.loads(text)):
        raise ElementsError(f"{FILE} was edited. Make the entry again with `leaderboard add`.")
    return entry


def _check_files(entry: Entry, files: dict[str, Path]) -> None:
    for name in sorted(files.keys() | entry.files.keys()):
        if is_desktop_litter(name):
            raise ElementsError(f"It lists {name}, a name that file managers use for files of their own. Rename it.")
        if name not in entry.files or (name in files and checksum(files[name]) != entry.files[name]):
            raise ElementsError(f"{name} was added or edited after the entry was made.")
        if name not in files and not entry.hub:
            raise ElementsError(f"{name} is missing.")


def _check_report(report: Report, protocol: int, ranked_by: str) -> None:
    if report.protocol > PROTOCOL:
        raise ElementsError(f"It was scored under protocol {report.protocol}, which is newer than this release.")
    if report.provenance.get("protocol") != protocol or report.user_metrics:
        raise ElementsError("Its reports must name one protocol, and hold only built-in metrics.")
    for key in dict.fromkeys(("h_star", ranked_by)):
        value, title = report.metric(key).value, definitions()[key].title
        if value is None:
            raise ElementsError(f"Its reports must have a value for {title}.")
        images = report.images(key)
        if len(images) != report.provenance.get("test_rows") or abs(images.mean() - value) >= 1e-6:
            raise ElementsError(f"Its {title} is not the mean of its figures for each image.")
