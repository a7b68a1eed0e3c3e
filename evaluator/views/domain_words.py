"""A dataset's domains and label sets, in words."""

from collections.abc import Mapping
from typing import Any

from elements_gen import Dataset, RowDataset

_PROBES = {
    "forall": "Each image is an example for or against one concept. In a positive, every object carries it.",
    "exists": "Each image is an example for or against one concept. In a positive, only some objects carry it.",
}
_TOLD_APART = ("splits", "probe", "scenes_of", "masks", "counterfactuals")


def _in_words(value: Any) -> str:
    """A setting, such as "0.5 to 0.8" or "given red, then triangle, rate 0.7"."""
    if value is None or value in ([], {}):
        return "none"
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {_in_words(item)}" for key, item in value.items() if item not in (None, [], {}))
    if not isinstance(value, list | tuple):
        return f"{value:g}" if isinstance(value, float) else str(value)
    words = [_in_words(item) for item in value]
    if len(value) == 2 and all(isinstance(item, int | float) for item in value):
        return " to ".join(dict.fromkeys(words))
    return " ".join(f"({word})" for word in words) if isinstance(value[0], Mapping | list) else " ".join(words)


def _drawn(manifest: Any, domain: str) -> list[str]:
    settings, task = manifest.settings(domain), manifest.settings("task")
    sentences = [_PROBES[settings["probe"]]] if settings["probe"] else []
    if domain == "task":
        types = "each of its own type" if settings["mixed"] or settings["probe"] else "all of one type"
        sentences.append(f"Objects in an image: {_in_words(settings['objects'])}, {types}.")
        told = {key: settings.get(key) for key in ("hold_out", "only", "frequencies", "correlations", "ties")}
        lead, changes = "It has", {key: value for key, value in told.items() if value}
    else:
        changes = {key: value for key, value in settings.items() if value != task.get(key) and key not in _TOLD_APART}
        lead = "It differs from the task in"
        if not changes:
            sentences.append("It has the task's look.")
    if changes:
        listed = "; ".join(f"{key.replace('_', ' ')}: {_in_words(value)}" for key, value in changes.items())
        sentences.append(f"{lead} {listed}.")
    if settings["scenes_of"] not in (None, domain):
        sentences.append(f"It shares its scenes with {settings['scenes_of']}.")
    return sentences


def domain_words(data: RowDataset, domain: str) -> str:
    """What sets the domain apart, and how many rows it has."""
    sentences = ["The rows that the models are meant for."] if domain == "task" else []
    if not isinstance(data, Dataset):
        return " ".join(sentences) or "A further set of rows."
    if (values := getattr(data.manifest, "domain_values", None)) is None:
        sentences += _drawn(data.manifest, domain)
    elif domain in values:
        sentences.append(f"In the table that was ingested, their domain is “{values[domain]}”.")
    splits = ", ".join(f"{name} {split.rows:,}" for name, split in data.manifest.splits[domain].items())
    return " ".join([*sentences, f"Rows: {splits}."])


def label_set_words(data: RowDataset, labels: str) -> str:
    """Where surrogate labels come from."""
    scenario = getattr(data.manifest, "scenario", {}) if isinstance(data, Dataset) else {}
    if settings := scenario.get("labels", {}).get(labels):
        steps = "; ".join(_in_words(step).removeprefix("kind ") for step in settings["steps"])
        return f"The task's labels, with errors put in by these steps: {steps}."
    return "Labels that came with the dataset, in place of the true ones."
