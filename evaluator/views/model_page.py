"""One model's report."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from elements_gen import DataSource, ElementsError, RowDataset, RowId, write_text

from ..bench.bench import as_rows
from ..reports.report import Report
from ..runtime.output_files import require_replaceable
from . import charts
from .html import render, thumbnail
from .selection import weakest_concepts
from .terminal import concept_columns, confusions

_RULES, _RULE_IMAGES = 5, 6
_DRIFTS = {f"invariance_{name}": name for name in ("position", "size", "background")}


PictureOf = Callable[[RowId], Image.Image | None]
"""Gives None where the dataset holds no images."""


def _picture(picture_of: PictureOf, text: str) -> str | None:
    row_id = RowId.parse(text)
    if row_id is None:
        raise ElementsError(f"The report names an image {text[:60]!r}, which is no id.")
    picture = picture_of(row_id)
    return None if picture is None else thumbnail(picture)


def model_page(report: Report, picture_of: PictureOf, lead: str = "") -> str:
    """`lead` is a sentence to stand above all else."""
    pictures = [
        (
            "Which column stands for which concept",
            charts.match_matrix(report),
            "A dot marks the column that each concept was paired with. Red columns are low where it is present.",
        ),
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
            "Accuracy as concepts are corrected. It falls if the head relies on what scores leak.",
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
        weakest=weakest_concepts(report, charts.MOST_CONCEPTS),
        confused=confusions(report),
        worst=[(image, _picture(picture_of, image["id"])) for image in report.detail.get("worst_images", [])],
        label_rules=[
            (rule, [(name, _picture(picture_of, str(name))) for name in rule["images"][:_RULE_IMAGES]])
            for rule in report.detail.get("label_rules", [])[:_RULES]
        ],
        pictures=[picture for picture in pictures if picture[1]],
        heat_map=charts.error_heat_maps(report),
    )


def write_page(report: Report, data: DataSource | RowDataset, path: str | Path) -> None:
    """Write a report as one self-contained HTML file.

    Args:
        report: A model's report.
        data: The dataset that it was scored on.
        path: A new file, or an earlier page.
    """
    dataset = as_rows(data)
    if report.provenance.get("dataset_digest") != dataset.digest:
        raise ElementsError(f"{report.name} was not scored on {dataset}, so its images cannot be shown.")
    require_replaceable(Path(path), "report page", b": Elements Bench</title>")

    def picture_of(row_id: RowId) -> Image.Image | None:
        return next(dataset.pictures(*row_id.part, np.array([row_id.row]))) if dataset.has_images else None

    write_text(Path(path), model_page(report, picture_of))
