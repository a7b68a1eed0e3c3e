"""A labelling model's raw scores for a dataset's images, cached a few rows at a time."""

import hashlib
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from elements_gen import Dataset, ElementsError
from elements_gen.common.files import checksum
from elements_gen.common.workers import progress

from ..backbones.libraries import file_checksum
from ..backbones.open_clip_models import Clip, find_clip
from ..backbones.pipeline import batch_size, rebatched, run_batches
from ..backbones.weights import SETTINGS_FILES, folder_checksum, model_folder, read_config
from ..runtime.cache import cached
from ..runtime.fingerprints import fingerprint
from ..runtime.user_code import find_plug_in
from .models import KINDS, RawScores, load_open_clip, load_transformers

VERSION = 2
"""Part of the cache key of raw scores. Raise it with any change to how they are worked out."""
CHUNK = 36
"""Rows whose raw scores are cached together: the most that a cut-off run loses."""


@dataclass(frozen=True)
class SavedModel:
    source: str
    """A Hub name or a folder, as the user gave it."""
    folder: Path
    commit: str | None
    model_type: str
    """A key of `KINDS`."""
    clip: Clip | None = None
    """Set if open_clip loads it, and not transformers."""

    @property
    def checksums(self) -> tuple[str, list[str]]:
        """Of its weights, and of its settings."""
        weights = file_checksum(self.clip.weights) if self.clip else folder_checksum(self.folder, self.source)
        return weights, [checksum(path) for pattern in SETTINGS_FILES for path in sorted(self.folder.glob(pattern))]

    def load(self, phrases: list[str], examples: list[np.ndarray], device: torch.device) -> RawScores:
        if self.clip:
            return load_open_clip(self.clip, phrases, device)
        return load_transformers(KINDS[self.model_type], self.folder, self.source, phrases, examples, device)

    @property
    def kind_name(self) -> str:
        return KINDS[self.model_type].name

    @property
    def public_name(self) -> str:
        """A dataset may be published, so it records no local path."""
        return self.folder.resolve().name if Path(self.source).is_dir() else self.source


@dataclass(frozen=True)
class PlugIn:
    """A labeller that another package registers: a function from the phrases and a device to `RawScores`."""

    source: str
    function: Callable[[list[str], torch.device], Callable[[np.ndarray], Any]]
    commit = None
    kind_name = model_type = "plug-in"

    @property
    def public_name(self) -> str:
        return self.source

    @property
    def checksums(self) -> tuple[str, list[str]]:
        """Of its code. Where a change to that might not show, no cached scores are found."""
        code = fingerprint(self.function)
        return code.digest, [uuid.uuid4().hex] if code.doubt else []

    def load(self, phrases: list[str], _examples: list[np.ndarray], device: torch.device) -> RawScores:
        score = self.function(phrases, device)

        def checked(images: np.ndarray) -> torch.Tensor:
            scores, wanted = torch.as_tensor(score(images.copy())).detach().float(), (len(images), len(phrases))
            if scores.shape != wanted:
                raise ElementsError(f"{self.source} gives scores of shape {tuple(scores.shape)}, and not {wanted}.")
            return scores

        return checked


def find_model(name: str) -> SavedModel | PlugIn:
    if not Path(name).is_dir() and (function := find_plug_in("labellers", name)):
        return PlugIn(name, function)
    source, _, revision = name.partition("@")
    if source.startswith(("open_clip:", "open_clip/")):
        clip = find_clip(source[len("open_clip:") :], revision or None)
        return SavedModel(f"open_clip/{clip.name}", clip.folder, clip.revision, "clip", clip)
    folder, commit = model_folder(source, revision or None)
    model_type = read_config(folder).get("model_type")
    if model_type not in KINDS:
        raise ElementsError(f"{source} is of type {model_type}. A labeller must be one of {', '.join(KINDS)}.")
    return SavedModel(source, folder, commit, model_type)


class Labeller:
    """A model and what it is asked. It is loaded only if some scores are not in the cache."""

    def __init__(
        self,
        model: SavedModel | PlugIn,
        data: Dataset,
        phrases: dict[str, str],
        example_count: int,
        device: torch.device,
    ) -> None:
        self._model = model
        self._data = data
        self._phrases = phrases
        self._device = device
        self._example_rows: dict[str, np.ndarray] = {}
        self.queries: dict[str, Any] = {"prompts": phrases}
        """Each concept's phrase, or the ids of its examples."""
        if model.kind_name == "examples":
            self._example_rows = _example_rows(data, example_count)
            ids = np.array(data.ids("task", "reference"))
            self.queries = {"examples": {concept: ids[rows].tolist() for concept, rows in self._example_rows.items()}}
        self.weights_checksum, settings_checksums = model.checksums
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
        return run_batches(lambda batch: {"scores": self._loaded(batch.numpy())}, batches, len(images), None)

    @cached_property
    def _loaded(self) -> RawScores:
        examples = [
            np.concatenate(list(self._data.images("task", "reference", rows))) for rows in self._example_rows.values()
        ]
        return self._model.load(list(self._phrases.values()), examples, self._device)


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
