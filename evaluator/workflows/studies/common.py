"""What several studies share: averaging rows, and the real labellers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from elements_gen import DrawnDataset

from ...bench.bench import Bench
from ...fitting.probes import fit_probes
from ...labellers.labelling import label
from ...submissions.projection import Projection
from ...submissions.submission import Submission, describe
from .runner import Line, Settings


def base_scenario(settings: Settings, _work: Path) -> str:
    return settings.scenario


def drawn_dataset(bench: Bench) -> DrawnDataset:
    """A study draws its own data, so it has a folder and scenes."""
    assert isinstance(bench.data, DrawnDataset)
    return bench.data


def probes_of(bench: Bench, activations: Tensor, labels: Tensor) -> Submission:
    """Probes fitted to some of the task's train rows."""
    about = describe(name="probes", scale="logit", trained_on="task", backbone=bench.backbone_spec)
    return Submission(about, Projection(fit_probes(activations, labels), bench.vocabulary.concepts))


def means(rows: Sequence[Line], by: Sequence[str], keys: Sequence[str]) -> list[Line]:
    """One row for each distinct value of `by`, with the mean of each of `keys`; None if any row lacks it."""
    groups: dict[tuple[Any, ...], list[Line]] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in by), []).append(row)
    return [
        dict(zip(by, group, strict=True)) | {key: _mean(column(members, key)) for key in keys}
        for group, members in groups.items()
    ]


def _mean(values: np.ndarray) -> float | None:
    return None if np.isnan(values).any() else float(values.mean())


def column(rows: Sequence[Line], key: str) -> np.ndarray:
    return np.array([row.get(key) for row in rows], dtype=float)


def pearson(first: np.ndarray, second: np.ndarray) -> float | None:
    both = ~np.isnan(first + second)
    if both.sum() < 3 or not (np.ptp(first[both]) and np.ptp(second[both])):
        return None
    return float(np.corrcoef(first[both], second[both])[0, 1])


def add_model_labels(bench: Bench, settings: Settings, names: Sequence[str]) -> dict[str, str]:
    """Make the named label sets, and give the model behind each. Raw scores are cached, so a rerun is quick."""
    if not settings.label_rows:
        return {}
    models = {"image_text": settings.image_text_model, "examples": settings.example_model}
    models |= dict.fromkeys(("detector_class", "detector_all"), settings.detector)
    rows = {"train": settings.label_rows, "test": max(1, settings.label_rows // 5)}
    data = drawn_dataset(bench)
    for name in names:
        label(data, models[name], name, rows=rows, class_prompts=name == "detector_class", device=bench.device)
    return {name: data.added_labels[name].record.source["model"] for name in names}
