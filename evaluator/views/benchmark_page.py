"""The benchmark's report."""

from elements_gen import Dataset

from ..reports.records import Provenance
from ..reports.report import Report
from . import charts
from .html import render, thumbnail
from .seed_means import seed_means
from .selection import telling_columns

SAMPLES = 6
COLUMNS = (
    *("h", "h_star", "h_star_calibrated", "h_star_worst", "sim", "sim_scores", "acc_aux", "acc_task"),
    *("estimated_error", "d_discriminator", "d_committee", "bound", "error_rate", "rho_within", "rho_p"),
)
MOST_HEAT_MAPS = 12


def _samples(data: Dataset, domain: str) -> list[tuple[str, str]]:
    return [(thumbnail(picture), caption) for picture, caption in data.samples(domain, SAMPLES)]


def _shared_provenance(runs: list[Report]) -> Provenance:
    """The last baseline's, since a method that trains on images has a backbone of its own, or none."""
    return next((run for run in reversed(runs) if run.provenance.get("method") == "pcbm"), runs[-1]).provenance


def benchmark_page(runs: list[Report], data: Dataset) -> str:
    reports = seed_means(runs)
    first_seeds = [run for run in runs if not run.provenance.get("seed")]
    surrogate = [report for report in first_seeds if "rho" in report.detail][:MOST_HEAT_MAPS]
    return render(
        "benchmark",
        reports=reports,
        has_seeds=len(reports) < len(runs),
        about=_shared_provenance(runs),
        columns=telling_columns(reports, COLUMNS, len(COLUMNS) - 2),
        samples={domain: _samples(data, domain) for domain in data.domains if data.has_images},
        h_chart=charts.h_against_h_star(reports),
        error_chart=charts.estimates_against_error(reports),
        heat_maps=[(report, charts.error_heat_maps(report)) for report in surrogate],
    )
