"""One model's report."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from elements_gen import Dataset, DataSource, ElementsError, open_dataset, write_text

from ..reports.report import Report
from ..runtime.output_files import require_replaceable
from . import charts
from .html import render, thumbnail
from .terminal import concept_columns, confusions

_DRIFTS = {f"invariance_{name}": name for name in ("position", "size", "background")}


def _images_of(data: Dataset) -> Callable[[str], np.ndarray]:
    def image(identifier: str) -> np.ndarray:
        domain, split, row = identifier.split("/")
        return next(data.images(domain, split, np.array([int(row.partition("-")[0])])))[0]

    return image


def model_page(report: Report, image: Callable[[str], np.ndarray], lead: str = "") -> str:
    """`image` gives the pixels for an id. `lead` is a sentence to stand above all else."""
    pictures = [
        (
            "Which concepts are confused",
            charts.concept_matrix(report, "confusion", "true concept", "top score of its group"),
            "A row shows where the true rule sends the images with that concept. A faithful model is all diagonal.",
        ),
        (
            "Sensitivity and cross-talk",
            charts.concept_matrix(report, "responses", "concept changed in the scene", "score that moves"),
            "Scenes are drawn again with one concept changed. 1 is a whole move from absent to present. The diagonal "
            "should be near 1, and cells outside a concept's own group near 0.",
        ),
        (
            "Invariance",
            charts.concept_bars(report, _DRIFTS, "mean move of the score"),
            "Scenes are drawn again with only their positions, sizes or ground changed. No score should move.",
        ),
        (
            "Intervention curve",
            charts.intervention_curve(report),
            "Accuracy as concepts are corrected, in random order. It falls if the head relies on what scores leak.",
        ),
        (
            "Concept-task leakage",
            charts.concept_bars(report, {"leakage": "leakage"}, "share of the class's entropy"),
            "What each concept's output tells of the class beyond the concept itself. Exact concepts give 0.",
        ),
        (
            "Oracle impurity",
            charts.concept_matrix(report, "purity", "from this concept's output", "AUC for this concept", low=0.5),
            "Concepts of one group tell on each other by nature. Across groups, a pure model stays at 0.5.",
        ),
    ]
    return render(
        "model",
        report=report,
        about=report.provenance,
        lead=lead,
        columns=concept_columns(report),
        confused=confusions(report),
        worst=[one | {"image": thumbnail(image(one["id"]))} for one in report.detail.get("worst_images", [])],
        pictures=[picture for picture in pictures if picture[1]],
        heat_map=charts.error_heat_maps(report),
    )


def write_page(report: Report, data: DataSource, path: str | Path) -> None:
    """Write the report as one self-contained HTML file. `data` is the dataset that it was scored on."""
    dataset = open_dataset(data)
    if report.provenance.get("dataset_digest") != dataset.digest:
        raise ElementsError(f"{report.name} was not scored on {dataset.path}, so its images cannot be shown.")
    require_replaceable(Path(path), "report page", b": Elements Bench</title>")
    write_text(Path(path), model_page(report, _images_of(dataset)))
