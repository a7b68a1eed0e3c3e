"""Covariate shift: do the divergences and the bound predict a probe's error on the task?"""

import shutil
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from elements_gen import load_scenario

from ...bench.bench import Bench
from ...methods.runner import fit
from ...scoring.score import score
from ...views.charts import GREY, canvas, style
from .common import column, means, pearson
from .runner import Job, Row, Settings

ESTIMATES = ("d_discriminator", "d_committee", "bound")
DEVELOPMENT = ("ground", "noise", "size", "count", "correlation", "probe")
"""The only kinds of shift, on ResNet-18 alone, on which estimators may be chosen. The rest test that choice."""


def _kinds(vocabulary: Any, photos: Path) -> dict[str, list[dict[str, Any]]]:
    shapes, colors, textures = vocabulary.groups
    pairs = list(zip(colors, shapes, strict=False))
    return {
        "ground": [{"background": "#c0c0c0"}, {"background": "#282828"}],
        "gradient": [{"background": {"gradient": "#404040"}}],
        "clutter": [{"background": {"clutter": strokes}} for strokes in (20, 120)],
        "photos": [{"background": {"photos": photos, "strength": strength}} for strength in (0.3, 0.7)],
        "size": [{"size": [0.16, 0.19]}, {"size": [0.38, 0.48]}],
        "count": [{"objects": 1}, {"objects": 8}],
        "rotation": [{"rotation": 8}, {"rotation": [15, 22]}],
        "brightness": [{"brightness": [0.25, 0.4]}],
        "hue": [{"hue_drift": [20, 28]}],
        "texture_scale": [{"texture_scale": scale} for scale in (1.4, 2)],
        "faint": [{"texture_contrast": contrast} for contrast in (0.5, 0.15)],
        "close_colors": [{"color_contrast": 0.3}],
        "position": [{"position": "left", "objects": 3}],
        "noise": [{"noise": noise} for noise in (0.016, 0.1, 0.3)],
        "blur": [{"blur": blur} for blur in (0.5, 0.7)],
        "frequency": [{"frequencies": {shapes[0]: 0.85, colors[0]: 0.85}}],
        "correlation": [
            {"correlations": [{"given": color, "then": shape, "rate": 0.9} for color, shape in pairs]},
            # A perfect confound, in which every concept still appears.
            {"correlations": [{"given": a, "then": b, "rate": 1} for pair in pairs[:2] for a, b in (pair, pair[::-1])]},
        ],
        "held_out": [{"hold_out": [list(pair) for pair in pairs]}],
        "tie": [{"texture_contrast": 0.15, "ties": [{"when": textures[-1], "look": {"background": "#404040"}}]}],
        "probe": [{"probe": "forall"}, {"probe": "exists"}, {"probe": "exists", "carriers": 2}],
        "ood": [{"objects": 1, "size": [0.5, 0.8], "background": "#282828", "noise": 0.1}],
    }


def scenario(settings: Settings, work: Path) -> dict[str, Any]:
    """The given scenario's task, with a domain for each kind and strength of shift."""
    base, photos = load_scenario(settings.scenario), work / "photos"
    photos.mkdir(exist_ok=True)
    shutil.copy(Path(matplotlib.get_data_path(), "sample_data", "grace_hopper.jpg"), photos)  # in the public domain
    rows = base.task.splits.get("train", 0) // 5
    domains = {
        f"{kind}_{number}": shift | {"splits": {"train": rows * (2 if "probe" in shift else 1), "test": rows // 2}}
        for kind, shifts in _kinds(base.vocabulary, photos).items()
        for number, shift in enumerate(shifts, start=1)
    }
    return base.model_dump() | {"name": f"{base.name} with every shift", "domains": domains, "labels": {}}


def fit_domain(bench: Bench, domain: str, seed: int) -> list[Row]:
    report = score(fit("pcbm", bench, trained_on=domain, seed=seed), bench)
    kind = domain.rpartition("_")[0]
    about = {"domain": domain, "kind": kind, "development": kind in DEVELOPMENT, "seed": seed}
    errors = {f"{side}_error": 1 - (report.metrics[f"acc_{side}"].value or 0) for side in ("aux", "task")}
    return [about | errors | {key: report.metrics[key].value for key in (*ESTIMATES, "h_star")}]


def jobs(bench: Bench, settings: Settings) -> list[Job]:
    return [(fit_domain, {"domain": d, "seed": seed}) for d in bench.data.domains[1:] for seed in range(settings.seeds)]


def _domains(rows: list[Row]) -> list[Row]:
    return means(rows, ["domain", "kind", "development"], ["task_error", *ESTIMATES])


def summary(rows: list[Row]) -> dict[str, list[Row]]:
    domains, lines = _domains(rows), []
    for title, wanted in (("all", (True, False)), ("development kinds", (True,)), ("other kinds", (False,))):
        members = [row for row in domains if row["development"] in wanted]
        errors = column(members, "task_error")
        line = {"domains": title, "n": len(members)} | {key: pearson(column(members, key), errors) for key in ESTIMATES}
        lines.append(line | {"bound holds": float(np.mean(column(members, "bound") >= errors))})
    return {"correlation with task error": lines}


def figure(rows: list[Row], summary: dict[str, list[Row]]) -> Figure:
    drawing, axes = canvas(13, 4.6, 1, len(ESTIMATES), sharey=True)
    domains = _domains(rows)
    for panel, key in zip(axes, ESTIMATES, strict=True):
        for number, kind in enumerate(dict.fromkeys(row["kind"] for row in domains)):
            members = [row for row in domains if row["kind"] == kind]
            panel.plot(
                column(members, key),
                column(members, "task_error"),
                linestyle="",
                label=kind,
                clip_on=False,
                **style(number),
            )
        correlation = summary["correlation with task error"][0][key]
        panel.set(xlabel=key, xlim=(0, None), title="" if correlation is None else f"r = {correlation:.2f}")
        if key == "bound":
            panel.axline((0, 0), slope=1, color=GREY, linewidth=1)
    axes[0].set(ylabel="concept error on the task", ylim=(0, None))
    drawing.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=8, frameon=False, fontsize=9)
    return drawing
