"""`label`: add a model-labelled label set to a dataset, without touching its images."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from elements_gen import Dataset, ElementsError, LabelSpace
from elements_gen.common.files import output_folder
from elements_gen.dataset.added_labels import write_added_labels
from elements_gen.settings.domains import NAME_PATTERN

from ..runtime.devices import choose_device
from .prompts import prompts
from .raw_scores import Labeller, find_model

DETECTOR_THRESHOLD = 0.15
EXAMPLES = 5


def _check_name(name: str, data: Dataset) -> None:
    taken = {*data.domains, *data.manifest.error_rates, "none"}
    if name in taken or not re.fullmatch(NAME_PATTERN, name):
        raise ElementsError(f"{name} cannot name a label set: it is taken, or has more than letters, digits, _ and -.")


def _row_counts(data: Dataset, domain: str, limits: Mapping[str, int | None]) -> dict[str, int]:
    counts = {}
    for split, limit in limits.items():
        available = data.split(domain, split).rows
        if limit is not None and limit < 1:
            raise ElementsError(f"`rows` asks for {limit} rows of {split}. Give a count from 1, or None for all.")
        counts[split] = min(limit or available, available)
    return counts


def _default_threshold(kind: str, data: Dataset, domain: str) -> float | None:
    """None stands for the top score of each group."""
    if kind == "detector":
        return DETECTOR_THRESHOLD
    if not data.has_exclusive_groups(domain):
        raise ElementsError(f"Scenes of {domain} mix types, so one concept a group would be wrong. Pass --threshold.")
    return None


def _labels_from(scores: np.ndarray, threshold: float | None, groups: list[list[int]]) -> np.ndarray:
    """Mark the `scores` (n, K) above `threshold`, or without one, the top score of each group of columns.

    A concept in no group is then marked where its score is above its mean, which needs no label.
    """
    if threshold is not None:
        return scores > threshold
    labels = scores > scores.mean(axis=0)
    for columns in groups:
        labels[:, columns] = False
        top_columns = np.array(columns)[scores[:, columns].argmax(axis=1)]
        labels[np.arange(len(scores)), top_columns] = True
    return labels


def _rule_in_words(threshold: float | None, label_space: LabelSpace) -> str:
    if threshold is not None:
        return f"score above {threshold}"
    has_free_concepts = sum(map(len, label_space.groups)) < len(label_space.concepts)
    return "top score of each group" + (", and a free concept's score above its mean" if has_free_concepts else "")


@dataclass(frozen=True)
class ModelLabels:
    ids: list[str]
    labels: np.ndarray
    scores: np.ndarray
    source: dict[str, Any]
    """Who made the labels and how."""


class LabellingJob:
    """The checked arguments of `label`. Running it writes nothing but the cache."""

    def __init__(
        self,
        data: Dataset,
        model: str,
        domain: str = "task",
        rows: Mapping[str, int | None] | None = None,
        prompts_file: Path | None = None,
        threshold: float | None = None,
        class_prompts: bool = False,
        examples: int = EXAMPLES,
        device: str | torch.device = "auto",
    ) -> None:
        if not data.has_images:
            raise ElementsError(f"{data} holds activations, and no images for a labeller to look at.")
        device = choose_device(device)
        self._data, self._domain, self._class_prompts = data, domain, class_prompts
        self._row_counts = _row_counts(data, domain, rows or {"train": None})
        self._model = find_model(model)
        self._threshold = _default_threshold(self._model.kind_name, data, domain) if threshold is None else threshold
        if class_prompts and self._model.kind_name != "detector":
            raise ElementsError("Only a detector can be prompted with the true class's concepts.")
        self._labeller = Labeller(self._model, data, prompts(data.label_space, prompts_file), examples, device)

    def run(self, title: str) -> ModelLabels:
        data, domain, counts = self._data, self._domain, self._row_counts.items()
        ids = [row_id for split, count in counts for row_id in data.ids(domain, split)[:count]]
        truth = np.concatenate([data.concepts(domain, split)[:count] for split, count in counts])
        scores = self._labeller.scores(domain, self._row_counts, title)
        labels = _labels_from(scores, self._threshold, data.label_space.groups)
        if self._class_prompts:
            labels &= truth != 0
            scores[truth == 0] = 0
        source = {
            "made_by": "a model",
            "model": self._model.public_name,
            "revision": self._model.commit,
            "sha256": self._labeller.weights_checksum,
            "kind": self._model.kind_name,
            "rule": _rule_in_words(self._threshold, data.label_space),
            "class_prompts": self._class_prompts,
            "error_rate": float((labels != truth)[truth >= 0].sum() / max(1, (truth >= 0).sum())),
        }
        return ModelLabels(ids, labels, scores, source | self._labeller.queries)


def label(
    data: Dataset | str | Path,
    model: str,
    name: str,
    *,
    rows: Mapping[str, int | None] | None = None,
    domain: str = "task",
    prompts_file: Path | None = None,
    threshold: float | None = None,
    class_prompts: bool = False,
    examples: int = EXAMPLES,
    device: str | torch.device = "auto",
) -> float:
    """Label a dataset's images with a model, and write the label set to its folder `labels/<name>`.

    Args:
        data: The dataset, or its folder.
        model: A CLIP, SigLIP, OWL, Grounding DINO or DINO model: a folder, or a Hub name with an optional @REVISION.
            OpenAI's CLIP is named as in open_clip:ViT-B-16. Or the name of a plug-in.
        name: The new label set's name.
        rows: For each split to label, how many of its first rows, or None for all. By default, all of train.
        domain: The domain to label.
        prompts_file: A YAML file of `concept: phrase`, in place of the built-in phrases.
        threshold: A raw score above it is a 1. By default a detector uses 0.15, and other models mark the top score
            of each group, and a free concept where its score is above its mean.
        class_prompts: Ask a detector only for the concepts of an image's true class, as VLG-CBM does. The rest are 0.
        examples: For DINO, the number of reference images that stand for each concept.
        device: auto, cpu, cuda or mps.

    Returns:
        The share of the labels that are wrong, among those whose truth is known.
    """
    data = data if isinstance(data, Dataset) else Dataset(data)
    name = name.lower()
    _check_name(name, data)
    job = LabellingJob(data, model, domain.lower(), rows, prompts_file, threshold, class_prompts, examples, device)
    with output_folder(data.path / "labels" / name, "label set"):
        made = job.run(f"Labelling {name}")
        write_added_labels(data.path / "labels" / name, data.manifest, made.ids, made.labels, made.scores, made.source)
    return made.source["error_rate"]
