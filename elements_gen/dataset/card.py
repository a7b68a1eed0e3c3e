"""The dataset card: the configs that `datasets` reads, and what pages share."""

import re
from typing import Any

import pyarrow as pa

from .card_yaml import header_text
from .features import card_features
from .manifest import Manifest, Split


def as_text(text: str) -> str:
    """Markdown that shows `text` as it is, on one line."""
    return re.sub(r"[!#$&*+:<=>@\[\\\]_`|~-]", lambda match: f"&#{ord(match[0])};", " ".join(text.split()))


def version_stamp(manifest: Manifest) -> str:
    """`datasets` keys its cache on the configs and not on the files. Without this in them it would serve stale rows."""
    return f"digest {manifest.digest}, recipe {manifest.recipe}"


def loading_keys(manifest: Manifest, schemas: dict[str, pa.Schema]) -> dict[str, Any]:
    """The keys of the header that `load_dataset` goes by. Features are listed for the domains in `schemas`."""
    configs, infos = [], []
    for domain, splits in manifest.splits.items():
        config: dict[str, Any] = {"config_name": domain, "description": version_stamp(manifest)}
        if domain == "task":
            config["default"] = True
        config["data_files"] = [{"split": name, "path": split.files} for name, split in splits.items()]
        configs.append(config)

        info: dict[str, Any] = {"config_name": domain}
        if domain in schemas:
            info["features"] = card_features(schemas[domain], manifest.classes)
        sizes = {name: sum(manifest.files[path].bytes for path in split.files) for name, split in splits.items()}
        info["splits"] = [
            {"name": name, "num_bytes": sizes[name], "num_examples": splits[name].rows} for name in splits
        ]
        infos.append(info)
    return {"configs": configs, "dataset_info": infos}


def our_header(manifest: Manifest, schemas: dict[str, pa.Schema], *tags: str) -> dict[str, Any]:
    return {
        "pretty_name": manifest.name,
        "task_categories": ["image-classification"],
        "tags": ["concept-bottleneck-models", "interpretability", *tags, "elements-bench"],
    } | loading_keys(manifest, schemas)


def loading_snippet(repo_id: str | None) -> str:
    source = repo_id or "path/to/this/folder"
    return f'```python\nfrom datasets import load_dataset\n\ndata = load_dataset("{source}", "task")\n```'


def row_counts(splits: dict[str, Split]) -> str:
    return ", ".join(f"`{name}` {split.rows:,}" for name, split in splits.items())


def with_header(header: dict[str, Any], page: str) -> str:
    return f"---\n{header_text(header)}---\n{page}"
