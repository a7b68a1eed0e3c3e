"""The benchmark's report, which holds each model's, and a page for each model alone."""

from pathlib import Path

from markupsafe import Markup

from elements_gen import Dataset
from elements_gen.common.files import HEAD_BYTES, require_replaceable, write_text

from ..reports.records import Provenance
from ..reports.report import Report
from ..reports.seeds import seed_groups
from .comparison_charts import estimates_against_error, h_against_h_star
from .domain_words import domain_words, label_set_words
from .html import render, thumbnail
from .model_charts import label_error_charts
from .model_page import PAGE_MARK, as_page, self_contained
from .seed_means import seed_means
from .selection import telling_columns

PAGE, MODELS = "report.html", "reports"
SAMPLES = 6
COLUMNS = (
    *("h", "h_own", "h_star", "h_star_calibrated", "h_star_worst", "sim", "sim_scores", "acc_aux", "acc_task"),
    *("estimated_error", "d_discriminator", "d_committee", "bound", "error_rate", "rho_within", "rho_p"),
)
MOST_COLUMNS, MOST_LABEL_SETS = 13, 6


def _samples(data: Dataset, domain: str) -> list[tuple[str, str]]:
    samples = data.samples(domain, SAMPLES) if data.has_images else []
    return [(thumbnail(picture), caption) for picture, caption in samples]


def _shared_provenance(runs: list[Report]) -> Provenance:
    """The last baseline's, since a method that trains on images has a backbone of its own, or none."""
    return next((run for run in reversed(runs) if run.provenance.get("method") == "pcbm"), runs[-1]).provenance


def benchmark_page(runs: list[Report], data: Dataset, articles: list[Markup]) -> str:
    """`articles` are the models' own reports."""
    reports = seed_means(runs)
    first_seeds = [seeds[0] for seeds in seed_groups(runs)]
    surrogate = {name: report for report in first_seeds if (name := report.provenance.get("labels"))}
    return render(
        "benchmark",
        reports=reports,
        runs=runs,
        articles=articles,
        has_seeds=len(reports) < len(runs),
        provenance=_shared_provenance(runs),
        columns=telling_columns(reports, COLUMNS, MOST_COLUMNS),
        domains=[(domain, domain_words(data, domain), _samples(data, domain)) for domain in data.domains],
        charts=list(filter(None, (h_against_h_star(reports), estimates_against_error(reports)))),
        label_sets=[
            (report, label_set_words(data, name), label_error_charts(report) if place < MOST_LABEL_SETS else [])
            for place, (name, report) in enumerate(surrogate.items())
        ],
    )


def remove_pages(out: Path) -> None:
    """Those of an earlier run. A user's own files stay."""
    (out / PAGE).unlink(missing_ok=True)
    for page in (out / MODELS).glob("*.html"):
        with page.open("rb") as file:
            head = file.read(HEAD_BYTES)
        if PAGE_MARK in head and f'<link rel="up" href="../{PAGE}">'.encode() in head:
            page.unlink()


def write_pages(runs: list[Report], data: Dataset, out: Path) -> None:
    articles = []
    for seeds in seed_groups(runs):
        path, (article, title) = out / MODELS / f"{seeds[0].name}.html", self_contained(seeds, data)
        require_replaceable(path, "report page", PAGE_MARK)
        write_text(path, as_page(article, title, {"All models": f"../{PAGE}"}))
        articles.append(article)
    write_text(out / PAGE, benchmark_page(runs, data, articles))
