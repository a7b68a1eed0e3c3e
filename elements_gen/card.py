"""The dataset card: the configs that `datasets` reads, and a page for people."""

import re
from typing import Any

import yaml

from .documents import yaml_text
from .domains import Domain
from .manifest import CONTACT_SHEET, Manifest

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


def _as_text(text: str) -> str:
    """Markdown that shows `text` as it is, on one line."""
    return re.sub(r"[!#$&*+:<=>@\[\\\]_`|~-]", lambda found: f"&#{ord(found[0])};", " ".join(text.split()))


def _header(manifest: Manifest) -> dict[str, Any]:
    # `datasets` keys its cache on these configs and not on the files. Without the hashes it would serve stale rows.
    stamp = f"digest {manifest.digest}, recipe {manifest.recipe}"
    return {
        "pretty_name": manifest.name,
        "task_categories": ["image-classification"],
        "tags": ["concept-bottleneck-models", "interpretability", "synthetic", "elements-bench"],
        "configs": [
            {"config_name": domain, "description": stamp}
            | ({"default": True} if domain == "task" else {})
            | {"data_files": [{"split": name, "path": split.files} for name, split in splits.items()]}
            for domain, splits in manifest.splits.items()
        ],
        "dataset_info": [
            {
                "config_name": domain,
                "splits": [
                    {
                        "name": name,
                        "num_bytes": sum(manifest.files[p].bytes for p in one.files),
                        "num_examples": one.rows,
                    }
                    for name, one in splits.items()
                ],
            }
            for domain, splits in manifest.splits.items()
        ],
    }


def _brief_scenario(scenario: dict[str, Any]) -> str:
    """The scenario as a file, with each domain cut down to what it changes."""
    defaults, task = Domain.model_validate({"splits": {"none": 1}}).model_dump(mode="json"), scenario["task"]
    brief = scenario | {
        "task": {key: value for key, value in task.items() if value != defaults.get(key)},
        "domains": {
            name: {key: value for key, value in domain.items() if value != (task | {"scenes_of": None})[key]}
            for name, domain in scenario["domains"].items()
        },
    }
    shown = {key: value for key, value in brief.items() if value not in ("", [], {})}
    return yaml_text(_without_blanks(shown))


def _without_blanks(value: Any, depth: int = 0) -> Any:
    """Drop unset keys within steps and patterns. Higher up, a blank may override an inherited setting."""
    if isinstance(value, list):
        return [_without_blanks(item, depth + 1) for item in value]
    if isinstance(value, dict):
        return {k: _without_blanks(v, depth + 1) for k, v in value.items() if depth < 3 or v not in (None, [])}
    return value


def card(manifest: Manifest, repo_id: str | None = None) -> str:
    scenario = _brief_scenario(manifest.scenario)
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", scenario)), default=0))
    columns = [(f"`{name}`", text) for name, text in _COLUMNS.items()]
    columns += [row for key, row in _ON_REQUEST.items() if any(manifest.settings(d)[key] for d in manifest.splits)]
    if manifest.multilabel_classes:
        columns.append(("`multilabel`", "0 or 1 for each of `multilabel_classes` in `manifest.json`"))
    for name, rates in manifest.error_rates.items():
        columns.append((f"`concepts_{name}`", f"`concepts` with deliberate errors: {rates['all']:.1%} are wrong"))
    configs = [
        (f"`{domain}`", ", ".join(f"`{name}` {split.rows:,}" for name, split in splits.items()))
        for domain, splits in manifest.splits.items()
    ]
    newline = "\n"
    return f"""---
{yaml.safe_dump(_header(manifest), sort_keys=False, width=1000)}---

# {_as_text(manifest.name)}

{_as_text(manifest.scenario["description"])}

Synthetic images of {manifest.scenario["image_size"]} px whose concepts are known exactly, drawn by Elements Bench
to test concept bottleneck models. Concepts, in column order: {", ".join(f"`{name}`" for name in manifest.concepts)}.

![Sample images of each domain]({CONTACT_SHEET})

```python
from datasets import load_dataset

data = load_dataset("{repo_id or "path/to/this/folder"}", "task")
```

| Config | Rows |
|---|---|
{newline.join(f"| {name} | {rows} |" for name, rows in configs)}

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
