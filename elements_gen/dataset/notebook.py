"""What Jupyter shows of a scenario or a dataset: its concepts, a table of its domains, and a few images of each."""

import base64
import io
from collections.abc import Mapping, Sequence

from jinja2 import Template
from PIL import Image

from ..scenario.scenario import Scenario
from ..scenario.swept_settings import SweptSetting
from .ingested_preview import SHEET_COLUMNS, sheet_of_samples
from .preview import contact_sheet
from .reader import Dataset

MOST_PICTURED, MOST_LISTED = 6, 24

_SUMMARY = """<div class="tex2jax_ignore mathjax_ignore"><p><b>{{ name }}</b> {{ description }}</p>
<table>{% for title, words in facts.items() if words %}
<tr><th style="text-align:left">{{ title }}</th><td style="text-align:left">{{ words }}</td></tr>{% endfor %}
</table>{% if picture %}
<img alt="Sample images of each domain" style="max-width:100%" src="data:image/jpeg;base64,{{ picture }}">
{% if domains > pictured %}<p>Images of the first {{ pictured }} of {{ domains }} domains.</p>{% endif %}
{% endif %}</div>"""


def scenario_html(scenario: Scenario) -> str:
    splits = {name: domain.splits for name, domain in scenario.all_domains.items()}
    facts = _facts(scenario.vocabulary.concepts, scenario.class_names, list(scenario.labels), splits, scenario.swept)
    sheet = contact_sheet(scenario, most_domains=MOST_PICTURED)
    return _summary(scenario.name, scenario.description, facts, sheet, len(splits))


def dataset_html(data: Dataset) -> str:
    splits = {
        domain: {name: split.rows for name, split in parts.items()} for domain, parts in data.manifest.splits.items()
    }
    facts = _facts(data.label_space.concepts, data.label_space.classes, data.label_sets, splits, data.swept)
    if not data.has_images:
        return _summary(data.name, f"Activations in {data.path}", facts, None, len(splits))
    sheet = sheet_of_samples({domain: data.samples(domain, SHEET_COLUMNS) for domain in data.domains[:MOST_PICTURED]})
    return _summary(data.name, f"Images in {data.path}", facts, sheet, len(splits))


def _facts(
    concepts: list[str],
    classes: list[str],
    label_sets: list[str],
    splits: Mapping[str, Mapping[str, int]],
    swept: Mapping[str, SweptSetting],
) -> dict[str, str]:
    def with_value(name: str) -> str:
        return f"{name} ({swept[name]['setting']} {swept[name]['value']})" if name in swept else name

    facts = {"concepts": _listed(concepts, MOST_LISTED), "classes": _listed(classes, 4)}
    facts["label sets"] = _listed(list(map(with_value, label_sets)), MOST_LISTED)
    for domain in list(splits)[:MOST_LISTED]:
        facts[f"rows of {with_value(domain)}"] = ", ".join(f"{rows:,} {name}" for name, rows in splits[domain].items())
    return facts | {"further domains": _listed(list(splits)[MOST_LISTED:], 4)}


def _listed(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _summary(name: str, description: str, facts: dict[str, str], sheet: Image.Image | None, domains: int) -> str:
    file = io.BytesIO()
    if sheet:
        sheet.save(file, "JPEG", quality=85, subsampling=0)  # noise and photos would make a PNG of megabytes
    picture = base64.b64encode(file.getvalue()).decode()
    return Template(_SUMMARY, autoescape=True).render(
        name=name, description=description, facts=facts, picture=picture, domains=domains, pictured=MOST_PICTURED
    )
