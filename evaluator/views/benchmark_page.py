"""The benchmark's report."""

import numpy as np

from elements_gen import Dataset, sample_rows

from ..reports.report import Report
from . import charts
from .html import render, thumbnail

SAMPLES = 6
COLUMNS = (
    *("h", "h_star", "h_star_calibrated", "h_star_worst", "sim", "sim_scores", "acc_aux", "acc_task"),
    *("d_discriminator", "d_committee", "bound", "error_rate", "rho", "rho_within", "rho_p"),
)
MOST_HEAT_MAPS = 12


def _samples(data: Dataset, domain: str) -> list[tuple[str, str]]:
    split, probed = next(iter(data.manifest.splits[domain])), bool(data.manifest.settings(domain)["probe"])
    rows = sample_rows(SAMPLES, data.split(domain, split).rows, probed)
    records = data.table(domain, split, ["label", "concepts", *(["probe"] if probed else [])]).take(rows).to_pylist()
    names, classes = data.vocabulary.concepts, [*data.vocabulary.classes, "mixed"]
    captions = [
        f"{'with' if one['concepts'][names.index(one['probe'])] else 'without'} {one['probe']}"
        if probed
        else classes[one["label"]]
        for one in records
    ]
    return list(zip(map(thumbnail, np.concatenate(list(data.images(domain, split, rows)))), captions, strict=True))


def benchmark_page(reports: list[Report], data: Dataset) -> str:
    surrogate = [report for report in reports if "rho" in report.detail][:MOST_HEAT_MAPS]
    return render(
        "benchmark",
        reports=reports,
        about=reports[-1].provenance,
        columns=COLUMNS,
        samples={domain: _samples(data, domain) for domain in data.domains},
        h_chart=charts.h_against_h_star(reports),
        bound_chart=charts.bound_against_error(reports),
        heat_maps=[(report, charts.error_heat_maps(report)) for report in surrogate],
    )
