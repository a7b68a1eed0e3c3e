"""`label`: add a model-labelled label set to a dataset, without touching its images."""

import hashlib
import re
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from elements_gen import Dataset, ElementsError, checksum, claimed, progress, write_added_labels

from ..backbones.pipeline import batch_size, rebatched, run_batches
from ..backbones.weights import SETTINGS_FILES, folder_checksum, model_folder, read_config
from ..runtime.cache import cached
from ..runtime.devices import choose_device
from .models import KINDS, Scorer, load_scorer
from .prompts import prompts

VERSION = 2
"""Part of the cache key of raw scores. Raise it with any change to how they are worked out."""
CHUNK = 36
"""Rows whose raw scores are cached together: the most that a cut-off run loses."""
DETECTION = 0.15
EXAMPLES = 5


def top_of_each_group(scores: np.ndarray, groups: list[list[int]]) -> np.ndarray:
    labels = np.zeros(scores.shape, dtype=bool)
    for group in groups:
        labels[np.arange(len(scores)), np.array(group)[scores[:, group].argmax(axis=1)]] = True
    return labels


def _example_rows(data: Dataset, count: int) -> list[np.ndarray]:
    """The first rows of the reference split that carry each concept."""
    rows = [np.flatnonzero(column)[:count] for column in data.concepts("task", "reference").T]
    if any(len(found) < count for found in rows):
        raise ElementsError(f"The reference split has fewer than {count} examples of some concept. Lower --examples.")
    return rows


def label(
    data: Dataset,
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
    """Write `labels/<name>` and return its error rate. `rows` gives the first rows to label of each split (None: all).

    A score above `threshold` is a 1. Without one, a detector uses 0.15, and the others mark the top score of each
    group. `class_prompts` asks only for the concepts of an image's true class, as VLG-CBM does, so the rest are 0.
    """
    name, domain, chosen = name.lower(), domain.lower(), choose_device(device)
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name) or name in (
        *data.domains,
        *data.manifest.error_rates,
        "none",
    ):
        raise ElementsError(f"{name} cannot name a label set: it is taken, or has more than letters, digits, _ and -.")
    rows = {split: min(n or 10**9, data.split(domain, split).rows) for split, n in (rows or {"train": None}).items()}
    source, _, revision = model.partition("@")
    folder, commit = model_folder(source, revision or None)
    model_type = read_config(folder).get("model_type")
    if model_type not in KINDS:
        raise ElementsError(f"{source} is of type {model_type}. A labeller must be one of {', '.join(KINDS)}.")
    kind, settings = KINDS[model_type], data.manifest.settings(domain)
    threshold = DETECTION if threshold is None and kind.name == "detector" else threshold
    if threshold is None and (settings["mixed"] or settings["probe"]):
        raise ElementsError(f"Scenes of {domain} mix types, so one concept a group would be wrong. Pass --threshold.")
    if class_prompts and kind.name != "detector":
        raise ElementsError("Only a detector can be prompted with the true class's concepts.")

    phrases = prompts(data.vocabulary, prompts_file)
    example_rows = _example_rows(data, examples) if kind.name == "examples" else []
    reference_ids = data.table("task", "reference", ["id"])["id"] if example_rows else None
    asked: dict[str, Any] = {"prompts": phrases}
    if reference_ids is not None:
        asked = {
            "examples": {
                k: reference_ids.take(found).to_pylist() for k, found in zip(phrases, example_rows, strict=True)
            }
        }
    weights = folder_checksum(folder, source)
    settings_files = [checksum(path) for pattern in SETTINGS_FILES for path in sorted(folder.glob(pattern))]

    @cache
    def scorer() -> Scorer:
        shown = [np.concatenate(list(data.images("task", "reference", found))) for found in example_rows]
        return load_scorer(kind, folder, source, list(phrases.values()), shown, chosen)

    def raw_scores(images: torch.Tensor) -> dict[str, torch.Tensor]:
        batches = images.split(batch_size(chosen, 256))
        return run_batches(lambda batch: {"scores": scorer()(batch.numpy())}, batches, len(images), None)

    ids: list[str] = []
    scores, truth = [], []
    with claimed(data.path / "labels" / name, "label set"), progress(f"Labelling {name}", sum(rows.values())) as bar:
        for split, count in rows.items():
            split_ids = data.table(domain, split, ["id"])["id"].to_pylist()[:count]
            for images in rebatched(data.images(domain, split, np.arange(count)), CHUNK):
                pixels = hashlib.sha256(images.numpy().data).hexdigest()
                key = [VERSION, weights, settings_files, list(phrases), asked, chosen.type, pixels]
                scores.append(cached("labeller", key, partial(raw_scores, images))["scores"].numpy())
                bar.update(len(images))
            ids += split_ids
            truth.append(data.concepts(domain, split)[:count] > 0)
        raw, true = np.concatenate(scores), np.concatenate(truth)
        if not np.isfinite(raw).all():
            raise ElementsError(f"{source} gives NaN or infinite scores. Check its weights.")
        labels = top_of_each_group(raw, data.vocabulary.group_columns) if threshold is None else raw > threshold
        if class_prompts:
            labels, raw = labels & true, raw * true
        error_rate = float((labels != true).mean())
        about = {
            "made_by": "a model",
            "model": folder.resolve().name if Path(source).is_dir() else source,
            "revision": commit,
            "sha256": weights,
            "kind": kind.name,
            "rule": "top score of each group" if threshold is None else f"score above {threshold}",
            "class_prompts": class_prompts,
            "error_rate": error_rate,
        }
        write_added_labels(data.path / "labels" / name, data.manifest, ids, labels, raw, about | asked)
    return error_rate
