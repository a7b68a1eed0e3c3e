"""What follows from activations and labels alone, whichever model is scored. It is kept in memory and in the cache."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import torch
import xxhash
from torch import Tensor

from elements_gen import Part, Scenes

from ..fitting.linear import Linear
from ..fitting.probes import fit_probes
from ..metrics import divergence
from ..metrics.half_samples import Halve, over_half_samples
from ..metrics.label_errors import ErrorCorrelations, error_correlations
from ..reports.registry import PROTOCOL
from ..runtime.cache import cache_key, cached
from ..runtime.devices import exact_fp32, on_cpu
from ..runtime.memo import Memo
from .held_out import Holdout, RowRange, holdouts
from .rows import RowReader

FIT_VERSION = 4
"""Part of the cache key of references and diagnostics. Raise it with any change to how they are worked out."""

_MOST_HALVED_CONCEPTS = 32
"""The mean over these varies at least as much as that over all, so the interval errs on the wide side."""

Tensors = dict[str, Tensor]


class Activations(Protocol):
    """A named backbone's activations, or a model's own."""

    @property
    def activations_key(self) -> dict[str, Any] | None:
        """All that they depend on beside the pixels. None if nothing that follows from them may be stored."""

    def activations_of(self, part: Part) -> Tensor:
        """(n, d). The caller must not change them."""

    def activations_of_scenes(self, scenes: Scenes) -> Tensor: ...

    @property
    def may_know_the_labels(self) -> bool:
        """Whether the network may have been trained on this dataset's labels."""


class Divergence(NamedTuple):
    """On the CPU."""

    value: Tensor
    in_halves: Tensor
    """Its mean over concepts on random halves of all the rows."""
    least_error: float


class Diagnostics:
    def __init__(self, reader: RowReader, source: Activations) -> None:
        self._reader, self._source = reader, source
        self._memo = Memo()
        self.may_know_the_labels = source.may_know_the_labels

    def activations(self, part: Part) -> Tensor:
        return self._source.activations_of(part)

    def _in_range(self, row_range: RowRange) -> Tensor:
        return self.activations(row_range.part)[row_range.rows]

    @exact_fp32()
    def _stored(self, what: str, parts: list[Part], labels: Tensor | None, compute: Callable[[], Tensors]) -> Tensors:
        """The result of `compute` on the CPU. It may read the activations of `parts`, and `labels`."""
        activations_key = self._source.activations_key
        pixel_digests = [self._reader.data.split(*part).pixel_digest for part in parts]
        inputs = [PROTOCOL, FIT_VERSION, what, activations_key, parts, pixel_digests, _digest(labels)]

        def computed() -> Tensors:
            results = compute()
            return dict(zip(results, on_cpu(*results.values()), strict=True))

        fetch = computed if activations_key is None else lambda: cached("fits", inputs, computed)
        return self._memo.once(cache_key(inputs), fetch)

    def reference(self) -> Linear:
        """Probes fitted with true labels, on images in the task's look whose concepts are independent.

        Those are the task's reference split, unless its statistics would mislead a probe and new scenes can be drawn.
        """
        return self._memo.once("reference", self._fit_reference)

    @exact_fp32()
    def _fit_reference(self) -> Linear:
        part, data = self._reader.require("task", "reference"), self._reader.data
        scenes = data.independent_scenes(data.split(*part).rows)
        if scenes is None:
            labels = self._reader.labels(part)
        else:
            labels = torch.tensor(scenes.concepts, dtype=torch.float32, device=self._reader.device)

        def compute() -> Tensors:
            activations = self.activations(part) if scenes is None else self._source.activations_of_scenes(scenes)
            return fit_probes(activations, labels)._asdict()

        stored = self._stored(f"reference {data.digest}", [part], labels, compute)
        return Linear(stored["weight"].to(self._reader.device), stored["bias"].to(self._reader.device))

    def discriminator(self, aux: str, target: str) -> Divergence:
        aux_rows, target_rows = holdouts(self._reader.data, aux, target)
        ranges = [aux_rows.fitted, target_rows.fitted, aux_rows.held_out, target_rows.held_out]

        def compute() -> Tensors:
            samples = [self._in_range(row_range) for row_range in ranges]

            def in_half(halve: Halve, _seed: int) -> Tensor:
                return divergence.discriminator(*(sample[halve(len(sample))] for sample in samples))

            in_halves = over_half_samples(in_half, self._reader.device)
            return {"value": divergence.discriminator(*samples), "in_halves": in_halves}

        parts = [row_range.part for row_range in ranges]
        stored = self._stored(f"discriminator {ranges}", parts, None, compute)
        return Divergence(**stored, least_error=_one_row(aux_rows, target_rows))

    def committee(self, aux: str, target: str, labels_of: Callable[[Part], Tensor]) -> Divergence:
        """Each concept's divergence (K,). `labels_of` is asked only for the auxiliary domain's labels."""
        aux_rows, target_rows = holdouts(self._reader.data, aux, target)
        ranges = [aux_rows.fitted, aux_rows.held_out, target_rows.held_out]
        labels = labels_of(aux_rows.fitted.part)[aux_rows.fitted.rows]
        scored = self._reader.rows(aux_rows.held_out.part).scored[aux_rows.held_out.rows]

        def compute() -> Tensors:
            fitted, held_out, on_target = map(self._in_range, ranges)
            some = slice(None, None, math.ceil(labels.shape[1] / _MOST_HALVED_CONCEPTS))

            def in_half(halve: Halve, seed: int) -> Tensor:
                fit_rows, held_rows, target_half = (halve(len(sample)) for sample in (fitted, held_out, on_target))
                aux_half = fitted[fit_rows], labels[fit_rows, some], held_out[held_rows], scored[held_rows, some]
                return divergence.committee_divergence(*aux_half, on_target[target_half], seed).nanmean()

            value = divergence.committee_divergence(fitted, labels, held_out, scored, on_target)
            return {"value": value, "in_halves": over_half_samples(in_half, self._reader.device)}

        parts = [row_range.part for row_range in ranges]
        stored = self._stored(f"committee {ranges}", parts, torch.cat([labels, scored]), compute)
        return Divergence(**stored, least_error=_one_row(aux_rows, target_rows) / labels.shape[1])

    def error_correlations(self, parts: list[Part], truth: Tensor, errors: Tensor) -> ErrorCorrelations:
        """`truth` and `errors` (n, K) hold the rows of `parts`, one after another."""

        def compute() -> Tensors:
            activations = torch.cat([self.activations(part) for part in parts])
            return error_correlations(activations, truth, errors)._asdict()

        return ErrorCorrelations(**self._stored("errors", parts, torch.cat([truth, errors]), compute))


def _one_row(*sides: Holdout) -> float:
    """What one held-out row moves a divergence by. Without it, a saturated figure would look certain."""
    return 2 / min(side.held_out.stop - side.held_out.start for side in sides)


def _digest(labels: Tensor | None) -> str | None:
    """Of small whole numbers and NaN."""
    if labels is None:
        return None
    codes = labels.nan_to_num(127).to(torch.int8).cpu().contiguous()
    return xxhash.xxh3_128_hexdigest(codes.numpy().tobytes())
