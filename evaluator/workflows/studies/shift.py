"""Covariate shift: do the divergences and the bound predict a probe's error on the task?"""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from elements_gen import load_scenario

from ...bench.bench import Bench
from ...metrics.estimates import TIED
from ...reports.report import Report
from ...running.fits import plan_of
from ...views.charts import GREY, canvas, style
from .common import column, means, pearson
from .runner import Fit, Job, Line, Settings
from .shift_kinds import shift_kinds

ESTIMATES = ("d_discriminator", "d_committee", "bound", "estimated_error")
METRICS = (*ESTIMATES, "h_star", "estimated_h_star", "acc_aux", "acc_task")
_TRUE_FIGURES = {"estimated_error": "task_error", "estimated_h_star": "h_star"}


def scenario(settings: Settings, work: Path) -> dict[str, Any]:
    """The given scenario's task, with a domain for each kind and strength of shift."""
    base = load_scenario(settings.scenario)
    rows = base.task.splits.get("train", 0) // 5
    domains = {
        f"{kind}_{number}": shift | {"splits": {"train": rows * (2 if "probe" in shift else 1), "test": rows // 2}}
        for kind, shifts in shift_kinds(base.vocabulary, work).items()
        for number, shift in enumerate(shifts, start=1)
    }
    return base.model_dump() | {"name": f"{base.name} with every shift", "domains": domains, "labels": {}}


def _line(report: Report) -> Line:
    domain = report.provenance["run"]["trained_on"]
    line = {"domain": domain, "kind": domain.rpartition("_")[0], "seed": report.provenance["seed"]}
    errors = {f"{side}_error": 1 - (report.metrics[f"acc_{side}"].value or 0) for side in ("aux", "task")}
    figures = {key: report.metrics[key].value for key in (*ESTIMATES, "h_star", "estimated_h_star")}
    ends = {f"{key}_{end}": getattr(report.metrics[key], end) for key in _TRUE_FIGURES for end in ("low", "high")}
    return line | errors | figures | ends | {"tied": report.estimated_error.remarks.get("floor") == TIED}


def jobs(bench: Bench, settings: Settings) -> list[Job]:
    plans = [plan_of("pcbm", bench, trained_on=domain) for domain in bench.data.domains[1:]]
    return [Fit(one, _line) for planned in plans for one in planned.with_seeds(range(settings.seeds))]


def _domains(rows: list[Line]) -> list[Line]:
    return means(rows, ["domain", "kind", "tied"], ["task_error", "h_star", "estimated_h_star", *ESTIMATES])


def _agreement(domains: list[Line], key: str, true_key: str) -> Line:
    known = [row for row in domains if row[key] is not None]
    estimates, true = column(known, key), column(known, true_key)
    gap = float(np.abs(estimates - true).mean()) if known and not key.startswith("d_") else None
    return {"estimate": key, "of": true_key, "n": len(known), "r": pearson(estimates, true), "mean gap": gap}


def _coverage(rows: list[Line], key: str, tied: bool) -> Line:
    """Over single fits. Where training ties concepts, the interval is open on one side."""
    known = [row for row in rows if row["tied"] == tied and row[key] is not None]
    low, true, high = (column(known, name) for name in (f"{key}_low", _TRUE_FIGURES[key], f"{key}_high"))
    width = float((high - low).mean()) if known else None
    covered = int(((low <= true) & (true <= high)).sum())
    return {"estimate": key, "tied": tied, "fits": len(known), "covered": covered, "mean width": width}


def summary(rows: list[Line]) -> dict[str, list[Line]]:
    domains = _domains(rows)
    bounded = [row for row in domains if row["bound"] is not None]
    holding = [row for row in bounded if row["bound"] >= row["task_error"]]
    return {
        "agreement with the truth": [
            *(_agreement(domains, key, "task_error") for key in ESTIMATES),
            _agreement(domains, "estimated_h_star", "h_star"),
        ],
        "intervals": [_coverage(rows, key, tied) for key in _TRUE_FIGURES for tied in (False, True)],
        "the bound": [{"domains": len(domains), "not null": len(bounded), "holds": len(holding)}],
        "tied domains": [
            {key: row[key] for key in ("domain", "task_error", "estimated_error")} for row in domains if row["tied"]
        ],
    }


def figure(rows: list[Line], summary: dict[str, list[Line]]) -> Figure:
    drawing, axes = canvas(13, 4.6, 1, len(ESTIMATES), sharey=True)
    domains = _domains(rows)
    correlations = {row["estimate"]: row["r"] for row in summary["agreement with the truth"]}
    for panel, key in zip(axes, ESTIMATES, strict=True):
        for number, kind in enumerate(dict.fromkeys(row["kind"] for row in domains)):
            members = [row for row in domains if row["kind"] == kind]
            points = column(members, key), column(members, "task_error")
            panel.plot(*points, linestyle="", label=kind, clip_on=False, **style(number))
        panel.set(xlabel=key, xlim=(0, None), title="" if correlations[key] is None else f"r = {correlations[key]:.2f}")
        if not key.startswith("d_"):
            panel.axline((0, 0), slope=1, color=GREY, linewidth=1)
    axes[0].set(ylabel="concept error on the task", ylim=(0, None))
    drawing.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=7, frameon=False, fontsize=9)
    return drawing
