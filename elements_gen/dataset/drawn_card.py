"""The card of a dataset that was drawn from a scenario."""

import io
from typing import Any

import pyarrow as pa
from ruamel.yaml import YAML

from ..common.yaml_writing import yaml_text
from ..scenario.resolved import DomainSettings, ScenarioSettings
from ..settings.domains import Domain
from .card import as_text, loading_snippet, our_header, row_counts, with_header
from .drawn_manifest import DrawnManifest
from .manifest import CONTACT_SHEET

_COLUMNS = {
    "id": "`<domain>/<split>/<index>-<hash of the pixels>`",
    "image": "The image, in RGB",
    "label": "The class: shape, colour and texture. -1 where an image mixes object types",
    "concepts": "0 or 1 for each concept, in the order above: does any object carry it?",
    "objects": "Each object's concepts, box (`x`, `y`, `size`, in pixels) and other attributes",
    "scene": "The background, noise and blur",
}
_ON_REQUEST = {
    "probe": ("`probe`", "The concept that the row is a positive or negative example of"),
    "masks": ("`mask`", "0 on the ground, i + 1 on object i"),
    "counterfactuals": ("`counterfactual_*`", "The scene with one concept changed: `image`, `from`, `to`, `concepts`"),
}


def _brief_scenario(scenario: ScenarioSettings) -> dict[str, Any]:
    """The scenario as a file, with each domain cut down to what it changes."""
    defaults = Domain.model_validate({"splits": {"none": 1}}).model_dump(mode="json")
    inherited = {**scenario["task"], "scenes_of": None}
    brief = {
        **scenario,
        "task": _changes(scenario["task"], defaults),
        "domains": {name: _changes(domain, inherited) for name, domain in scenario["domains"].items()},
    }
    shown = {key: value for key, value in brief.items() if value not in ("", [], {})}
    return _without_blanks(shown)


def _changes(settings: DomainSettings, base: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value != base.get(key)}


def _without_blanks(value: Any, depth: int = 0) -> Any:
    """Drop unset keys within steps and patterns. Higher up, a blank may override an inherited setting."""
    if isinstance(value, list):
        return [_without_blanks(item, depth + 1) for item in value]
    if isinstance(value, dict):
        return {
            key: _without_blanks(item, depth + 1) for key, item in value.items() if depth < 3 or item not in (None, [])
        }
    return value


def drawn_card(manifest: DrawnManifest, schemas: dict[str, pa.Schema], repo_id: str | None = None) -> str:
    """The text of `README.md`. `schemas` has the columns of each domain, and `repo_id` is the name on the Hub."""
    scenario = yaml_text(_brief_scenario(manifest.scenario), limited=False)
    return with_header(our_header(manifest, schemas, "synthetic"), _page(manifest, scenario, repo_id))


def first_release_card(manifest: DrawnManifest) -> str:
    """The card that release 0.1.0 wrote, to the letter. Only by comparing with it does an edit of such a card show."""
    writer, scenario = YAML(typ="safe", pure=True), io.StringIO()
    writer.width = 110
    writer.representer.sort_base_mapping_type_on_output = False
    writer.dump(_brief_scenario(manifest.scenario), scenario)
    return with_header(our_header(manifest, {}, "synthetic"), _page(manifest, scenario.getvalue(), None))


def _described_columns(manifest: DrawnManifest) -> dict[str, str]:
    """The columns that every domain has."""
    columns, vocabulary = dict(_COLUMNS), manifest.vocabulary
    if vocabulary.own_classes:
        columns["label"] = f"The class, by the scenario's `classes`: {as_text(', '.join(manifest.classes))}"
    elif vocabulary.own_groups:
        columns["label"] = "The class: one concept of each group. -1 where an image mixes object types"
    if noise := manifest.scenario.get("class_noise"):
        columns["label"] += f". In {noise:.1%} of the images it is drawn anew at random"
    if manifest.hidden_concepts:
        names = ", ".join(f"`{name}`" for name in manifest.hidden_concepts)
        columns["hidden_concepts"] = f"0 or 1 for each concept that no model is given: {names}"
    return columns


def _page(manifest: DrawnManifest, scenario: str, repo_id: str | None) -> str:
    fence = "```"
    while fence in scenario:
        fence += "`"
    columns = [(f"`{name}`", text) for name, text in _described_columns(manifest).items()]
    for setting, column in _ON_REQUEST.items():
        if any(manifest.settings(domain).get(setting) for domain in manifest.splits):
            columns.append(column)
    if manifest.multilabel_classes:
        columns.append(("`multilabel`", "0 or 1 for each of `multilabel_classes` in `manifest.json`"))
    for name, rates in manifest.error_rates.items():
        forgets = any(step["kind"] == "forget" for step in manifest.scenario["labels"][name]["steps"])
        wrong = "of the known labels are wrong, and -1 is unknown" if forgets else "are wrong"
        columns.append((f"`concepts_{name}`", f"`concepts` with deliberate errors: {rates['all']:.1%} {wrong}"))
    newline = "\n"
    return f"""
# {as_text(manifest.name)}

{as_text(manifest.scenario["description"])}

Synthetic images of {manifest.scenario["image_size"]} px whose concepts are known exactly, drawn by Elements Bench
to test concept bottleneck models. Concepts, in column order: {", ".join(f"`{name}`" for name in manifest.concepts)}.

![Sample images of each domain]({CONTACT_SHEET})

{loading_snippet(repo_id)}

| Config | Rows |
|---|---|
{newline.join(f"| `{domain}` | {row_counts(splits)} |" for domain, splits in manifest.splits.items())}

| Column | Content |
|---|---|
{newline.join(f"| {name} | {text} |" for name, text in columns)}

## Scenario

{fence}yaml
{scenario}{fence}

Renderer version {manifest.renderer_version}. Digest of all pixels and labels: `{manifest.digest}`.

## Credit

The image family is Elements, by Nicolson et al. (arXiv 2404.03713). The faithfulness protocol follows
Schmalwasser et al., "On the Faithfulness of Post-Hoc Concept Bottleneck Models" (arXiv 2606.30498).
"""
