"""Running a study: its jobs are spread over workers and remembered, so that a rerun does only what is missing."""

import json
import uuid
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from elements_gen import DataSource, ElementsError, generate, open_dataset
from elements_gen.common.errors import suggestion
from elements_gen.common.files import atomically, output_folder, write_text

from ...backbones.spec import DEFAULT_BACKBONE, public_name
from ...reports.registry import PROTOCOL
from ...runtime.cache import cache_key
from ...runtime.devices import exact_fp32
from ...views.spreadsheet import write_csv
from .bench_pool import BenchRecipe, borrowed_bench
from .resuming import bench_inputs, remembered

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
"""Each study's module, which has `jobs`, `summary` and `figure`, and `scenario` unless it takes a user's dataset."""

SIGLIP = "google/siglip-base-patch16-224"

Row = dict[str, Any]
Job = tuple[Callable[..., list[Row]], dict[str, Any]]
"""A function of a bench, and its other arguments as plain data."""


@dataclass(frozen=True)
class Settings:
    scenario: str = ""
    """By default `quick`, unless the study has a `DEFAULT_SCENARIO`."""
    backbone: str = DEFAULT_BACKBONE
    seeds: int = 3
    device: str = "auto"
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


def _run_job(job: Job, recipe: BenchRecipe) -> list[Row]:
    function, arguments = job
    with exact_fp32(), borrowed_bench(recipe) as bench:
        return function(bench, **arguments)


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
        recipe = BenchRecipe(str(data.path.resolve()), settings.backbone, settings.device, run=uuid.uuid4().hex)
        with exact_fp32(), borrowed_bench(recipe) as bench:
            assert bench.backbone
            backbone, jobs = bench.backbone.spec.record(), study.jobs(bench, settings)
        added = {key: labels.record.sha256 for key, labels in data.added_labels.items()}
        inputs = [*bench_inputs(bench), name]
        keys = [cache_key(inputs, function.__name__, given, added.get(given.get("labels"))) for function, given in jobs]
        calls = [(work / f"{key}.json", partial(_run_job, job, recipe)) for key, job in zip(keys, jobs, strict=True)]
        rows = [row for job_rows in remembered(calls, f"Study {name}", scheduler) for row in job_rows]
        summary = study.summary(rows)
        about = {
            key: public_name(value) if isinstance(value, str) else value for key, value in asdict(settings).items()
        }
        about |= {"scenario": data.name, "backbone": backbone, "device": bench.device.type}
        about |= {"protocol": PROTOCOL, "dataset_digest": data.digest}
        result = {"format": 1, "study": name, "summary": summary, "rows": rows, "provenance": about}
        write_csv(out / f"{name}.csv", rows)
        write_text(out / f"{name}.json", json.dumps(result, indent=1, allow_nan=False) + "\n")
        figure = study.figure(rows, summary)
        for suffix in ("pdf", "png"):
            with atomically(out / f"{name}.{suffix}") as unfinished:
                figure.savefig(unfinished, format=suffix, dpi=130)
    return result
