"""`label`: add a model-labelled label set to a dataset, without touching its images."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from elements_gen import (
    NAME_PATTERN,
    Dataset,
    ElementsError,
    LabelSpace,
    checksum,
    output_folder,
    progress,
    write_added_labels,
)

from ..backbones.pipeline import batch_size, rebatched, run_batches
from ..backbones.weights import SETTINGS_FILES, folder_checksum, model_folder, read_config
from ..runtime.cache import cached
from ..runtime.devices import choose_device
from .models import KINDS, Kind, Scorer, load_scorer
from .prompts import prompts

VERSION = 2
"""Part of the cache key of raw scores. Raise it with any change to how they are worked out."""
CHUNK = 36
"""Rows whose raw scores are cached together: the most that a cut-off run loses."""
DETECTOR_THRESHOLD = 0.15
EXAMPLES = 5


@dataclass(frozen=True)
class _Model:
    source: str
    """A Hub name or a folder, as the user gave it."""
    folder: Path
    commit: str | None
    kind: Kind

    @property
    def public_name(self) -> str:
        """A dataset may be published, so it records no local path."""
        return self.folder.resolve().name if Path(self.source).is_dir() else self.source


def _find_model(name: str) -> _Model:
    source, _, revision = name.partition("@")
    folder, commit = model_folder(source, revision or None)
    model_type = read_config(folder).get("model_type")
    if model_type not in KINDS:
        raise ElementsError(f"{source} is of type {model_type}. A labeller must be one of {', '.join(KINDS)}.")
    return _Model(source, folder, commit, KINDS[model_type])


class _Labeller:
    """A model and what it is asked. It is loaded only if some scores are not in the cache."""

    def __init__(
        self, model: _Model, data: Dataset, phrases: dict[str, str], example_count: int, device: torch.device
    ) -> None:
        self._model = model
        self._data = data
        self._phrases = phrases
        self._device = device
        self._example_rows: dict[str, np.ndarray] = {}
        self.queries: dict[str, Any] = {"prompts": phrases}
        """Each concept's phrase, or the ids of its examples."""
        if model.kind.name == "examples":
            self._example_rows = _example_rows(data, example_count)
            ids = np.array(data.ids("task", "reference"))
            self.queries = {"examples": {concept: ids[rows].tolist() for concept, rows in self._example_rows.items()}}
        self.weights_checksum = folder_checksum(model.folder, model.source)
        settings_checksums = [
            checksum(path) for pattern in SETTINGS_FILES for path in sorted(model.folder.glob(pattern))
        ]
        self._cache_key = [VERSION, self.weights_checksum, settings_checksums, list(phrases), self.queries, device.type]

    def scores(self, domain: str, row_counts: dict[str, int], title: str) -> np.ndarray:
        """The raw scores (n, K) of the first rows of each split."""
        chunks = []
        with progress(title, sum(row_counts.values())) as bar:
            for split, count in row_counts.items():
                for images in rebatched(self._data.images(domain, split, np.arange(count)), CHUNK):
                    pixel_digest = hashlib.sha256(images.numpy().data).hexdigest()
                    chunk = cached("labeller", [*self._cache_key, pixel_digest], partial(self._run, images))
                    chunks.append(chunk["scores"].numpy())
                    bar.update(len(images))
        scores = np.concatenate(chunks)
        if not np.isfinite(scores).all():
            raise ElementsError(f"{self._model.source} gives NaN or infinite scores. Check its weights.")
        return scores

    def _run(self, images: torch.Tensor) -> dict[str, torch.Tensor]:
        batches = images.split(batch_size(self._device, 256))
        return run_batches(lambda batch: {"scores": self._scorer(batch.numpy())}, batches, len(images), None)

    @cached_property
    def _scorer(self) -> Scorer:
        examples = [
            np.concatenate(list(self._data.images("task", "reference", rows))) for rows in self._example_rows.values()
        ]
        model = self._model
        return load_scorer(model.kind, model.folder, model.source, list(self._phrases.values()), examples, self._device)


def _example_rows(data: Dataset, count: int) -> dict[str, np.ndarray]:
    """The first rows of the reference split that carry each concept."""
    examples = {}
    for concept, column in zip(data.label_space.concepts, data.concepts("task", "reference").T, strict=True):
        examples[concept] = np.flatnonzero(column > 0)[:count]
        if len(examples[concept]) < count:
            raise ElementsError(
                f"The reference split has fewer than {count} examples of some concept. Lower --examples."
            )
    return examples


def _check_name(name: str, data: Dataset) -> None:
    taken = {*data.domains, *data.manifest.error_rates, "none"}
    if name in taken or not re.fullmatch(NAME_PATTERN, name):
        raise ElementsError(f"{name} cannot name a label set: it is taken, or has more than letters, digits, _ and -.")


def _row_counts(data: Dataset, domain: str, limits: Mapping[str, int | None]) -> dict[str, int]:
    counts = {}
    for split, limit in limits.items():
        available = data.split(domain, split).rows
        counts[split] = min(limit, available) if limit else available
    return counts


def _default_threshold(kind: Kind, data: Dataset, domain: str) -> float | None:
    """None stands for the top score of each group."""
    if kind.name == "detector":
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
    name, domain = name.lower(), domain.lower()
    device = choose_device(device)
    _check_name(name, data)
    if not data.has_images:
        raise ElementsError(f"{data} holds activations, and no images for a labeller to look at.")
    row_counts = _row_counts(data, domain, rows or {"train": None})
    saved_model = _find_model(model)
    if threshold is None:
        threshold = _default_threshold(saved_model.kind, data, domain)
    if class_prompts and saved_model.kind.name != "detector":
        raise ElementsError("Only a detector can be prompted with the true class's concepts.")
    labeller = _Labeller(saved_model, data, prompts(data.label_space, prompts_file), examples, device)
    ids = [row_id for split, count in row_counts.items() for row_id in data.ids(domain, split)[:count]]
    truth = np.concatenate([data.concepts(domain, split)[:count] for split, count in row_counts.items()])

    with output_folder(data.path / "labels" / name, "label set"):
        scores = labeller.scores(domain, row_counts, f"Labelling {name}")
        labels = _labels_from(scores, threshold, data.label_space.groups)
        if class_prompts:
            labels &= truth != 0
            scores[truth == 0] = 0
        error_rate = float((labels != truth)[truth >= 0].sum() / max(1, (truth >= 0).sum()))
        about = {
            "made_by": "a model",
            "model": saved_model.public_name,
            "revision": saved_model.commit,
            "sha256": labeller.weights_checksum,
            "kind": saved_model.kind.name,
            "rule": _rule_in_words(threshold, data.label_space),
            "class_prompts": class_prompts,
            "error_rate": error_rate,
        }
        write_added_labels(data.path / "labels" / name, data.manifest, ids, labels, scores, about | labeller.queries)
    return error_rate
