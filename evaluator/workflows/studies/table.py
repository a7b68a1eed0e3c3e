"""The paper's table: seven CBMs, with its figures beside ours."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ...bench.bench import Bench
from ...labellers.raw_scores import find_model
from ...reports.registry import definitions
from ...reports.report import Report
from ...running.fits import plan_of
from ...views.charts import BLUE, GREY, canvas, literal
from .common import add_model_labels, column, means
from .common import base_scenario as scenario  # noqa: F401
from .runner import Fit, Job, Line, Settings

DEFAULT_IMAGE_TEXT_MODEL = "open_clip:ViT-B-16"
"""The one that Label-free CBM uses."""
KEYS = ("sim", "acc_aux", "acc_task", "h", "h_star")
METRICS = (*KEYS, "sim_scores", "h_star_calibrated", "coverage", "error_rate")
# Label-free CBM's cutoffs suit CLIP's cosines. Other scores would lose concepts to their scale alone.
_KEEP_ALL = {"similarity_cutoff": -1, "fit_cutoff": -1}
ROWS: dict[str, tuple[dict[str, Any], tuple[float, ...]]] = {
    "PCBM, task": ({"method": "pcbm"}, (0.96, 1.00, 1.00, 1.00, 1.00)),
    "PCBM, near ∀": ({"method": "pcbm", "trained_on": "near_forall"}, (0.97, 1.00, 0.70, 1.00, 0.99)),
    "PCBM, near ∃": ({"method": "pcbm", "trained_on": "near_exists"}, (0.57, 0.82, 0.89, 1.00, 0.85)),
    "PCBM, OOD": ({"method": "pcbm", "trained_on": "ood"}, (0.47, 0.98, 0.77, 1.00, 0.21)),
    "LFCBM, 25% random": (
        {"method": "lfcbm", "labels": "random25", "options": _KEEP_ALL},
        (0.02, 0.75, 0.98, 1.00, 0.98),
    ),
    "LFCBM, CLIP": ({"method": "lfcbm", "labels": "image_text"}, (0.05, 0.79, 0.56, 0.99, 0.54)),
    "VLG-CBM, Grounding DINO": ({"method": "vlgcbm", "labels": "detector_class"}, (0.02, 0.74, 0.85, 1.00, 0.04)),
}
"""How each row is fitted, and the paper's figures for `KEYS`."""


def _line(row: str, labeller: str, report: Report) -> Line:
    ours = {key: report.metrics[key].value for key in METRICS}
    paper = {f"paper_{key}": value for key, value in zip(KEYS, ROWS[row][1], strict=True)}
    return {"row": row, "our_labeller": labeller, "seed": report.provenance["seed"]} | ours | paper


def jobs(bench: Bench, settings: Settings) -> list[Job]:
    labellers = add_model_labels(bench, settings, ["image_text", "detector_class"])
    fits = {row: how for row, (how, _) in ROWS.items()}
    if labellers and find_model(settings.image_text_model).model_type != "clip":
        fits["LFCBM, CLIP"] = fits["LFCBM, CLIP"] | {"options": _KEEP_ALL}
    return [
        Fit(planned, partial(_line, row, labellers.get(how.get("labels", ""), "")))
        for row, how in fits.items()
        if labellers or how.get("labels") not in ("image_text", "detector_class")
        for planned in plan_of(bench=bench, **how).with_seeds(range(settings.seeds))
    ]


def summary(rows: list[Line]) -> dict[str, list[Line]]:
    averaged = means(rows, ["row", "our_labeller"], [*KEYS, *(f"paper_{key}" for key in KEYS)])
    return {
        "ours": [{key: row[key] for key in ("row", *KEYS, "our_labeller")} for row in averaged],
        "the paper's": [{"row": row["row"]} | {key: row[f"paper_{key}"] for key in KEYS} for row in averaged],
    }


def figure(rows: list[Line], summary: dict[str, list[Line]]) -> Figure:
    drawing, axes = canvas(11, 4.2, 1, len(KEYS), sharey=True)
    ours, places = summary["ours"], np.arange(len(summary["ours"]))
    names = [row["row"] for row in ours]
    for panel, key in zip(axes, KEYS, strict=True):
        panel.barh(places + 0.2, column(summary["the paper's"], key), 0.38, color="#c7ccd4", label="the paper")
        panel.barh(places - 0.2, column(ours, key), 0.38, color=BLUE, label="ours: mean")
        panel.plot(
            column(rows, key), [names.index(row["row"]) - 0.2 for row in rows], "|", color="black", label="ours: seeds"
        )
        panel.set(title=definitions()[key].title.replace("∢", ""), xlim=(0, 1.03))
        panel.grid(axis="x", color=GREY, alpha=0.2)
    labels = [row["row"] + (f"\nours: {literal(row['our_labeller'])}" if row["our_labeller"] else "") for row in ours]
    axes[0].set_yticks(places, labels, size=9)
    axes[0].invert_yaxis()
    drawing.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return drawing
