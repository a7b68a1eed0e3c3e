"""What follows from activations and labels alone, whichever model is scored. It is kept in memory and in the cache."""

from collections.abc import Callable
from typing import Any, Protocol

import torch
import xxhash
from torch import Tensor

from elements_gen import Part

from ..fitting.linear import Linear
from ..fitting.probes import fit_probes
from ..metrics import divergence
from ..metrics.label_errors import ErrorCorrelations, error_correlations
from ..reports.registry import PROTOCOL
from ..runtime.cache import cache_key, cached
from ..runtime.devices import exact_fp32
from ..runtime.memo import Memo
from .held_out import RowRange, holdouts
from .rows import RowReader

FIT_VERSION = 3
"""Part of the cache key of references and diagnostics. Raise it with any change to how they are worked out."""

Tensors = dict[str, Tensor]


class Activations(Protocol):
    """A named backbone's activations, or a model's own."""

    @property
    def activations_key(self) -> dict[str, Any] | None:
        """All that they depend on beside the pixels. None if nothing that follows from them may be stored."""

    def activations_of(self, part: Part) -> Tensor:
        """(n, d). The caller must not change them."""


class Diagnostics:
    def __init__(self, reader: RowReader, source: Activations) -> None:
        self._reader, self._source = reader, source
        self._memo = Memo()

    def activations(self, part: Part) -> Tensor:
        return self._source.activations_of(part)

    def _in_range(self, row_range: RowRange) -> Tensor:
        return self.activations(row_range.part)[row_range.rows]

    @exact_fp32()
    def _stored(self, what: str, parts: list[Part], labels: Tensor | None, compute: Callable[[], Tensors]) -> Tensors:
        """The result of `compute`, which may read the activations of `parts`, and `labels`."""
        activations_key = self._source.activations_key
        pixel_digests = [self._reader.data.split(*part).pixel_digest for part in parts]
        inputs = [PROTOCOL, FIT_VERSION, what, activations_key, parts, pixel_digests, _digest(labels)]
        fetch = compute if activations_key is None else lambda: cached("fits", inputs, compute)
        results = self._memo.once(cache_key(inputs), fetch)
        return {name: values.to(self._reader.device) for name, values in results.items()}

    def reference(self) -> Linear:
        """Probes fitted on the task's reference split with true labels."""
        part = self._reader.require("task", "reference")
        labels = self._reader.labels(part)

        def compute() -> Tensors:
            return fit_probes(self.activations(part), labels)._asdict()

        return Linear(**self._stored("reference", [part], labels, compute))

    def discriminator(self, aux: str, target: str) -> Tensor:
        aux_rows, target_rows = holdouts(self._reader.data, aux, target)
        ranges = [aux_rows.fitted, target_rows.fitted, aux_rows.held_out, target_rows.held_out]

        def compute() -> Tensors:
            return {"divergence": divergence.discriminator(*map(self._in_range, ranges))}

        parts = [row_range.part for row_range in ranges]
        return self._stored(f"discriminator {ranges}", parts, None, compute)["divergence"]

    def committee(self, aux: str, target: str, labels_of: Callable[[Part], Tensor]) -> Tensor:
        """Each concept's divergence (K,). `labels_of` is asked only for the auxiliary domain's labels."""
        aux_rows, target_rows = holdouts(self._reader.data, aux, target)
        ranges = [aux_rows.fitted, aux_rows.held_out, target_rows.held_out]
        labels = labels_of(aux_rows.fitted.part)[aux_rows.fitted.rows]
        scored = self._reader.rows(aux_rows.held_out.part).scored[aux_rows.held_out.rows]

        def compute() -> Tensors:
            fitted, held_out, on_target = map(self._in_range, ranges)
            return {"divergence": divergence.committee_divergence(fitted, labels, held_out, scored, on_target)}

        parts = [row_range.part for row_range in ranges]
        return self._stored(f"committee {ranges}", parts, torch.cat([labels, scored]), compute)["divergence"]

    def error_correlations(self, part: Part, errors: Tensor) -> ErrorCorrelations:
        truth = self._reader.rows(part).truth

        def compute() -> Tensors:
            return error_correlations(self.activations(part), truth, errors)._asdict()

        return ErrorCorrelations(**self._stored("errors", [part], torch.cat([truth, errors]), compute))


def _digest(labels: Tensor | None) -> str | None:
    """Of small whole numbers and NaN."""
    if labels is None:
        return None
    codes = labels.nan_to_num(127).to(torch.int8).cpu().contiguous()
    return xxhash.xxh3_128_hexdigest(codes.numpy().tobytes())
