"""The benchmark's report."""

from elements_gen import Dataset

from ..reports.report import Report
from . import charts
from .html import render, thumbnail
from .selection import telling_columns

SAMPLES = 6
COLUMNS = (
    *("h", "h_star", "h_star_calibrated", "h_star_worst", "sim", "sim_scores", "acc_aux", "acc_task"),
    *("estimated_error", "d_discriminator", "d_committee", "bound", "error_rate", "rho_within", "rho_p"),
)
MOST_HEAT_MAPS = 12


def _samples(data: Dataset, domain: str) -> list[tuple[str, str]]:
    return [(thumbnail(picture), caption) for picture, caption in data.samples(domain, SAMPLES)]


def benchmark_page(reports: list[Report], data: Dataset) -> str:
    surrogate = [report for report in reports if "rho" in report.detail][:MOST_HEAT_MAPS]
    return render(
        "benchmark",
        reports=reports,
        about=reports[-1].provenance,
        columns=telling_columns(reports, COLUMNS, len(COLUMNS) - 2),
        samples={domain: _samples(data, domain) for domain in data.domains if data.has_images},
        h_chart=charts.h_against_h_star(reports),
        error_chart=charts.estimates_against_error(reports),
        heat_maps=[(report, charts.error_heat_maps(report)) for report in surrogate],
    )
