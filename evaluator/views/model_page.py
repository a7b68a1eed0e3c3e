"""One model's report, from one run or from several seeds."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from markupsafe import Markup

from elements_gen import DataSource, ElementsError, RowDataset, RowId
from elements_gen.common.files import require_replaceable, write_text

from ..reports.report import Report
from ..reports.report_list import as_reports
from ..reports.seeds import seeds_of_one, stated_options
from ..reports.verdict import OF_EACH_CONCEPT
from .concept_tables import READINGS, concept_columns, concept_figures, concept_table, weakest_first
from .domain_words import domain_words, label_set_words
from .failures import confusions, failures, images_wrong_on
from .html import render, thumbnail
from .model_charts import MOST_CONCEPTS, every_chart
from .names import display_name, option_words
from .seed_means import mean_report, run_title
from .terminal import undefined
from .verdict_words import headline

PAGE_MARK = b": Elements Bench</title>"
_RULE_IMAGES = 6

Pictures = Callable[[Sequence[RowId]], Sequence[str | None]]
"""Gives the address of each image, or None where the dataset holds no images."""


@dataclass(frozen=True)
class Setting:
    """What a page says of where it stands."""

    subtitle: str = ""
    """What tells the model from its namesakes."""
    lead: str = ""
    links: Mapping[str, str] = field(default_factory=dict)
    """Addresses by their text."""
    terms: Mapping[str, str] = field(default_factory=dict)
    """What the domains and labels are."""
    headline: str = "h_star"
    command: tuple[str, str] | None = None
    """What gives its figures again, and a sentence that leads to it."""


def _addresses(report: Report, pictures: Pictures) -> dict[str, str | None]:
    names = [image["id"] for image in report.detail.get("worst_images", [])]
    for rule in report.detail.get("label_rules", []):
        names += map(str, rule["images"][:_RULE_IMAGES])
    row_ids = []
    for name in names:
        if (row_id := RowId.parse(name)) is None:
            raise ElementsError(f"The report names an image {name[:60]!r}, which is no id.")
        row_ids.append(row_id)
    return dict(zip(names, pictures(row_ids), strict=True))


def model_page(report: Report, runs: Sequence[Report], pictures: Pictures, setting: Setting) -> str:
    """`report` is the `mean_report` of `runs`."""
    return as_page(
        _article(report, runs, pictures, setting), f"{display_name(report)} {setting.subtitle}", setting.links
    )


def as_page(article: Markup, title: str, links: Mapping[str, str]) -> str:
    return render("model_page", article=article, title=title, links=links)


def _article(report: Report, runs: Sequence[Report], pictures: Pictures, setting: Setting) -> Markup:
    values = {key: [run.metric(key).value for run in runs] for key in report.metrics}
    defined = [key for key, metric in report.metrics.items() if metric.value is not None]
    main, others = concept_columns(runs[0])
    leading = dict.fromkeys((setting.headline, "h_star", "h_own", "h", "acc_task", "auroc"))
    article = render(
        "model",
        report=report,
        runs=[(run_title(run, place), run) for place, run in enumerate(runs)],
        provenance=report.provenance,
        options=option_words(stated_options(report.provenance.get("run", {}))),
        choices=[option_words(run.provenance.get("run", {}).get("search", {}).get("chosen", {})) for run in runs],
        setting=setting,
        leading=[key for key in leading if key in defined][:4],
        defined=defined,
        values=values,
        reasons=undefined(report),
        seeds_differ=len({headline(run) for run in runs if run.verdict}) > 1,
        failures=failures(runs[0]),
        figures=concept_figures(runs[0]),
        examples={name: images for name in report.concepts if (images := images_wrong_on(name, report))},
        lines=OF_EACH_CONCEPT,
        readings=READINGS,
        main=main,
        others=others,
        concept_table=concept_table,
        weakest=weakest_first(runs[0])[:MOST_CONCEPTS],
        confused=confusions(report),
        addresses=_addresses(report, pictures),
        rules=report.detail.get("label_rules", []),
        rule_images=_RULE_IMAGES,
        charts=every_chart(report),
    )
    return Markup(article)


def _embedded(data: RowDataset, row_ids: Sequence[RowId]) -> list[str | None]:
    """Each split is read once."""
    found = {}
    for part in {row_id.part for row_id in row_ids if data.has_images}:
        rows = sorted({row_id.row for row_id in row_ids if row_id.part == part})
        for row, picture in zip(rows, data.pictures(*part, np.array(rows)), strict=True):
            found[part, row] = thumbnail(picture)
    return [found.get((row_id.part, row_id.row)) for row_id in row_ids]


def self_contained(runs: list[Report], data: RowDataset) -> tuple[Markup, str]:
    """A model's report with its images within it, and its title."""
    provenance = runs[0].provenance
    domains = dict.fromkeys((provenance["on"], provenance.get("trained_on")))
    terms = {domain: domain_words(data, domain) for domain in domains if domain and domain in data.domains}
    if labels := provenance.get("labels"):
        terms[labels] = label_set_words(data, labels)
    setting = Setting(f"on {provenance['dataset']}, {provenance['on']}", terms=terms)
    article = _article(mean_report(runs), runs, lambda row_ids: _embedded(data, row_ids), setting)
    return article, f"{display_name(runs[0])} {setting.subtitle}"


def write_page(report: Report | Iterable[Report], data: DataSource | RowDataset, path: str | Path) -> None:
    """Write a report as one self-contained HTML file.

    Args:
        report: A model's report, or one for each of its seeds. The page then leads with their mean.
        data: The dataset that it was scored on.
        path: A new file, or an earlier page.
    """
    from ..bench.bench import as_rows  # it loads torch, which the leaderboard's pages do without

    runs, dataset = seeds_of_one(as_reports(report)), as_rows(data)
    for run in runs:
        if run.provenance.get("dataset_digest") != dataset.digest:
            raise ElementsError(f"{run.name} was not scored on {dataset}, so its images cannot be shown.")
    require_replaceable(Path(path), "report page", PAGE_MARK)
    write_text(Path(path), as_page(*self_contained(runs, dataset), {}))
