"""What several studies share: averaging rows, and the real labellers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...bench.bench import Bench
from ...labellers.labelling import label
from .runner import Row, Settings


def base_scenario(settings: Settings, _work: Path) -> str:
    return settings.scenario


def means(rows: Sequence[Row], by: Sequence[str], keys: Sequence[str]) -> list[Row]:
    """One row for each distinct value of `by`, with the mean of each of `keys`; None if any row lacks it."""
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in by), []).append(row)
    columns = {group: {key: [row.get(key) for row in own] for key in keys} for group, own in groups.items()}
    return [
        dict(zip(by, group, strict=True))
        | {k: None if None in v else float(np.mean(np.array(v))) for k, v in own.items()}
        for group, own in columns.items()
    ]


def column(rows: Sequence[Row], key: str) -> np.ndarray:
    return np.array([row.get(key) for row in rows], dtype=float)


def pearson(one: np.ndarray, other: np.ndarray) -> float | None:
    both = ~np.isnan(one + other)
    if both.sum() < 3 or not (np.ptp(one[both]) and np.ptp(other[both])):
        return None
    return float(np.corrcoef(one[both], other[both])[0, 1])


def add_model_labels(bench: Bench, settings: Settings, names: Sequence[str]) -> dict[str, str]:
    """Make the named label sets, and give the model behind each. Raw scores are cached, so a rerun is quick."""
    if not settings.label_rows:
        return {}
    models = {"image_text": settings.image_text_model, "examples": settings.example_model}
    models |= dict.fromkeys(("detector_class", "detector_all"), settings.detector)
    rows = {"train": settings.label_rows, "test": max(1, settings.label_rows // 5)}
    for name in names:
        label(bench.data, models[name], name, rows=rows, class_prompts=name == "detector_class", device=bench.device)
    return {name: bench.data.added_labels[name].about.source["model"] for name in names}
