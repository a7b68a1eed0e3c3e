"""Running a study: its jobs are spread over workers and remembered, so that a rerun does only what is missing."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from elements_gen import Dataset, DataSource, ElementsError, generate, open_dataset
from elements_gen.common.errors import suggestion
from elements_gen.common.files import atomically, output_folder, write_text
from elements_gen.common.workers import progress

from ...backbones.spec import DEFAULT_BACKBONE, public_name
from ...bench.bench import Bench
from ...reports.registry import PROTOCOL
from ...reports.report import Report
from ...running.execution import execute, reports_of
from ...running.plans import Plan
from ...running.workers import spread
from ...runtime.cache import cache_key
from ...runtime.devices import exact_fp32
from ...runtime.versions import installation, version
from ...scoring.score import TEST, Metrics
from ...views.text_tables import write_csv

STUDIES = {
    "table": "table",
    "random-projections": "projections",
    "shift": "shift",
    "mixtures": "mixtures",
    "verdicts": "verdicts",
    "label-errors": "label_errors",
    "leakage": "leakage",
    "real": "real",
}
"""Each study's module, which has `jobs`, `summary` and `figure`, and `scenario` unless it takes a user's dataset.
One whose jobs include fits names the `METRICS` that it reads of them."""

SIGLIP = "google/siglip-base-patch16-224"

Line = dict[str, Any]
"""One line of a study's table."""
Computation = tuple[Callable[..., list[Line]], dict[str, Any]]
"""A function of a bench, and its other arguments as plain data."""


@dataclass(frozen=True)
class Fit:
    """A method's run, and the line that its report on the task gives."""

    plan: Plan
    line: Callable[[Report], Line]


Job = Fit | Computation


@dataclass(frozen=True)
class Settings:
    scenario: str = ""
    """By default `quick`, unless the study has a `DEFAULT_SCENARIO`."""
    backbone: str = DEFAULT_BACKBONE
    seeds: int = 3
    device: str = "auto"
    precision: str = "fp32"
    draws: int = 200
    """Planted models; or draws of random label errors, with a fifth as many of each kind of systematic rule."""
    draw: int = 0
    """Which random task, or which random models. Methods are chosen on some draws and reported on others."""
    label_rows: int = 540
    """Train rows that the real labellers label, and a fifth as many test rows. 0 leaves the labellers out."""
    image_text_model: str = ""
    """By default SigLIP, unless the study has a `DEFAULT_IMAGE_TEXT_MODEL`."""
    detector: str = "google/owlvit-base-patch32"
    example_model: str = "facebook/dinov2-small"


def _fitted_lines(fits: list[Fit], keys: Iterable[str], out: Path, scheduler: str | None) -> list[Line]:
    plans = [fit.plan.filed_under(out) for fit in fits]
    reports = reports_of(execute(plans, [TEST], Metrics.named(keys), scheduler))
    return [fit.line(report) for fit, report in zip(fits, reports, strict=True)]


def _computed_lines(jobs: list[Computation], bench: Bench, work: Path, scheduler: str | None) -> list[Line]:
    """A job runs only if the file that keeps its lines is missing."""
    assert isinstance(bench.data, Dataset) and bench.backbone_spec
    added = {key: labels.record.sha256 for key, labels in bench.data.added_labels.items()}
    setting = [installation(), bench.data.digest, bench.backbone_spec.record(), bench.precision, bench.device.type]
    files, missing = [], []
    for function, given in jobs:
        key = cache_key(setting, function.__module__, function.__name__, given, added.get(given.get("labels", "")))
        files.append(work / f"{key}.json")
        if not files[-1].exists():
            missing.append((files[-1], partial(function, **given)))
    with progress("Computing", len(missing), "job") as bar:
        for number, lines in spread([(job, bench) for _, job in missing], scheduler):
            write_text(missing[number][0], json.dumps(lines, allow_nan=False))
            bar.update()
    return [line for file in files for line in json.loads(file.read_bytes())]


def run_study(
    name: str, out: str | Path, settings: Settings, scheduler: str | None = None, dataset: DataSource | None = None
) -> dict[str, Any]:
    """Write `<name>.csv`, `.json`, `.pdf` and `.png` under `out`, and return what the JSON holds."""
    if name not in STUDIES:
        raise ElementsError(f"{name} is not a study. {suggestion(name, STUDIES)}")
    if not (1 <= settings.seeds <= 100 and 5 <= settings.draws <= 10_000 and settings.label_rows >= 0):
        raise ElementsError("A study takes 1 to 100 seeds, 5 to 10,000 draws, and 0 or more label rows.")
    study, out = import_module(f".{STUDIES[name]}", __package__), Path(out)
    if hasattr(study, "scenario") and dataset is not None:
        raise ElementsError(f"The study {name} draws its own data, and takes no dataset. See --scenario.")
    if not hasattr(study, "scenario") and (dataset is None or settings.scenario):
        raise ElementsError(f"The study {name} takes a dataset folder, and no scenario: elements study {name} DIR")
    given_data = None if dataset is None else open_dataset(dataset)
    settings = replace(
        settings,
        scenario=settings.scenario or getattr(study, "DEFAULT_SCENARIO", "quick"),
        image_text_model=settings.image_text_model or getattr(study, "DEFAULT_IMAGE_TEXT_MODEL", SIGLIP),
    )
    with output_folder(out, "study") as work:
        data = given_data or generate(study.scenario(settings, work), out / "data", scheduler=scheduler)
        bench = Bench(data, settings.backbone, device=settings.device, precision=settings.precision)
        assert bench.backbone_spec
        with exact_fp32():
            jobs: list[Job] = study.jobs(bench, settings)
        fits = [job for job in jobs if isinstance(job, Fit)]
        rows = _fitted_lines(fits, study.METRICS, out, scheduler) if fits else []
        rows += _computed_lines([job for job in jobs if not isinstance(job, Fit)], bench, work, scheduler)
        summary = study.summary(rows)
        provenance = {
            key: public_name(value) if isinstance(value, str) else value for key, value in asdict(settings).items()
        }
        provenance |= {"scenario": data.name, "backbone": bench.backbone_spec.record(), "device": bench.device.type}
        provenance |= {"protocol": PROTOCOL, "version": version(), "dataset_digest": data.digest}
        result = {"format": 1, "study": name, "summary": summary, "rows": rows, "provenance": provenance}
        write_csv(out / f"{name}.csv", rows)
        write_text(out / f"{name}.json", json.dumps(result, indent=1, allow_nan=False) + "\n")
        figure = study.figure(rows, summary)
        for suffix in ("pdf", "png"):
            with atomically(out / f"{name}.{suffix}") as unfinished:
                figure.savefig(unfinished, format=suffix, dpi=130)
    return result
