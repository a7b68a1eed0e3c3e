"""A dataset seen through a backbone: everything that scoring needs and no submission changes, worked out once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from elements_gen import Dataset, DataSource, open_dataset

from ..backbones.loading import BackboneName, load_backbone
from ..backbones.network import Backbone
from ..backbones.spec import DEFAULT_BACKBONE, BackboneSpec
from ..fitting.linear import Linear
from ..fitting.probes import fit_probes
from ..metrics import Undefined, divergence
from ..reports import label_measurements as diagnostics
from ..reports.report import PROTOCOL
from ..runtime.cache import cache_key, cached
from ..runtime.devices import checked_precision, choose_device, exact_fp32

T = TypeVar("T")
Part = tuple[str, str]
"""A domain and a split."""

FIT_VERSION = 2
"""Part of the cache key of references and diagnostics. Raise it with any change to how they are worked out."""


@dataclass(frozen=True)
class Rows:
    """The ids and labels of a split."""

    ids: list[str]
    truth: Tensor
    """(n, K) of 0 and 1."""
    classes: Tensor
    """(n,); -1 where types are mixed."""
    scored: Tensor
    """(n, K): the cells that are fitted and scored. In a probe domain, each row has one."""


def _identity(spec: BackboneSpec | None) -> str:
    """Equal for specs that must give equal activations. Once the checksum is known, the file's place is no matter."""
    if spec is None:
        return "no backbone"
    return repr(spec.record() if spec.sha256 else spec)


class Bench:
    """Hold one to score many submissions on the same data and backbone without loading either again."""

    @exact_fp32()
    def __init__(
        self,
        data: DataSource,
        backbone: BackboneName | Backbone | None = DEFAULT_BACKBONE,
        *,
        device: str | torch.device = "auto",
        precision: str = "fp32",
    ) -> None:
        self.data: Dataset = open_dataset(data)
        self.device, self.precision = choose_device(device), checked_precision(precision)
        self.vocabulary = self.data.vocabulary
        if backbone is not None and not hasattr(backbone, "on_scenes"):
            backbone = load_backbone(backbone, self.data, self.device, precision)
        self.backbone: Backbone | None = backbone  # type: ignore[assignment]
        self._memo: dict[Any, Any] = {}

    def once(self, key: Any, compute: Callable[[], T]) -> T:
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]

    def with_backbone(self, spec: BackboneSpec | None) -> "Bench":
        """A bench on the same data with the backbone `spec`: this one if it fits, or one made before."""
        if _identity(spec) == _identity(self.backbone.spec if self.backbone else None):
            return self
        load = partial(Bench, self.data, spec, device=self.device, precision=self.precision)
        # A local file may have been overwritten since it was last read.
        local = spec and not spec.sha256 and (spec.weights or Path(spec.name).is_dir())
        other = load() if local else self.once(_identity(spec), load)
        return self.once(_identity(other.backbone.spec if other.backbone else None), lambda: other)

    def require(self, domain: str, split: str) -> Part:
        if not self.data.has(domain, split):
            raise Undefined(f"The dataset has no {split} split in {domain}.")
        return domain, split

    def rows(self, domain: str, split: str) -> Rows:
        return self.once(("rows", domain, split), lambda: self._read_rows(domain, split))

    @exact_fp32()
    def _read_rows(self, domain: str, split: str) -> Rows:
        truth = torch.tensor(self.data.concepts(domain, split), dtype=torch.float32, device=self.device)
        probed = self.data.manifest.settings(domain)["probe"]
        table = self.data.table(domain, split, ["id", "label", *(["probe"] if probed else [])])
        scored = np.ones(truth.shape, dtype=bool)
        if probed:
            scored = np.array(table["probe"].to_pylist())[:, None] == np.array(self.vocabulary.concepts)
        classes = torch.tensor(table["label"].to_numpy(), device=self.device)
        return Rows(table["id"].to_pylist(), truth, classes, torch.tensor(scored, device=self.device))

    @exact_fp32()
    def labels(self, domain: str, split: str, label_set: str | None = None) -> Tensor:
        """What a model is trained with (n, K): true or surrogate labels, NaN where there is none."""
        rows = self.rows(domain, split)
        labels = rows.truth if label_set is None else torch.tensor(self.data.concepts(domain, split, label_set))
        labels = labels.to(rows.truth)
        return labels.masked_fill(~rows.scored | (labels < 0), torch.nan)

    @exact_fp32()
    def activations(self, domain: str, split: str) -> Tensor:
        """(n, d). A copy, which the caller may change."""
        if (backbone := self.backbone) is None:
            raise Undefined("The submission names no backbone.")
        return self.once(("activations", domain, split), lambda: backbone.activations(self.data, domain, split)).clone()

    @exact_fp32()
    def _stored(
        self, kind: str, parts: list[Part], labels: Tensor | None, compute: Callable[[], dict[str, Tensor]]
    ) -> dict[str, Tensor]:
        """A result that follows from the activations of `parts` and from `labels`, through memory and the cache."""
        self.activations(*parts[0])
        assert self.backbone
        marks = None if labels is None else labels.nan_to_num(-1).to(torch.int8).cpu().numpy().tobytes().hex()
        pixels = [self.data.split(*part).pixel_digest for part in parts]
        inputs = [PROTOCOL, FIT_VERSION, kind, self.backbone.key, parts, pixels, marks]
        fetch = compute if self.backbone.key is None else lambda: cached("fits", inputs, compute)
        return {name: values.to(self.device) for name, values in self.once(cache_key(inputs), fetch).items()}

    @cached_property
    def reference(self) -> Linear:
        """Probes fitted on the task's reference split with true labels."""
        part = self.require("task", "reference")
        labels = self.labels(*part)
        return Linear(
            **self._stored("reference", [part], labels, lambda: fit_probes(self.activations(*part), labels)._asdict())
        )

    def _halves(self, aux: str, target: str) -> list[tuple[Part, slice]]:
        """Rows to fit on and rows to hold out, for `aux` and then for `target`. No row is in two of the four."""
        halves: list[tuple[Part, slice]] = []
        for side, domain in enumerate((aux, target)):
            there = [split for split in ("train", "test") if self.data.has(domain, split)]
            if not there:
                raise Undefined(f"The domain {domain} has neither a train nor a test split.")
            for turn, split in enumerate((there[0], there[-1])):
                # Cut into runs, not every other row: in a probe domain those are all the positives.
                rows, pieces = self.data.split(domain, split).rows, (1 + (aux == target)) * (3 - len(there))
                piece = (side if aux == target else 0) * (3 - len(there)) + (turn if len(there) == 1 else 0)
                if rows < 2 * pieces:
                    raise Undefined(f"The domain {domain} has too few rows to hold some out.")
                halves.append(((domain, split), slice(rows * piece // pieces, rows * (piece + 1) // pieces)))
        return halves

    def discriminator(self, aux: str, target: str) -> Tensor:
        halves = self._halves(aux, target)

        def compute() -> dict[str, Tensor]:
            fit_aux, held_aux, fit_target, held_target = (self.activations(*part)[rows] for part, rows in halves)
            return {"d": divergence.discriminator(fit_aux, fit_target, held_aux, held_target)}

        return self._stored("discriminator", [part for part, _ in halves], None, compute)["d"]

    def committee(self, aux: str, target: str, labels: Callable[[Part], Tensor]) -> Tensor:
        """Each concept's divergence (K,). Only the auxiliary domain's `labels` are read."""
        (fit, fit_rows), (held, held_rows), _, (task, task_rows) = self._halves(aux, target)
        fit_labels, known = labels(fit)[fit_rows], self.rows(*held).scored[held_rows]

        def compute() -> dict[str, Tensor]:
            fitting, held_out = self.activations(*fit)[fit_rows], self.activations(*held)[held_rows]
            on_task = self.activations(*task)[task_rows]
            return {"d": diagnostics.committee_divergence(fitting, fit_labels, held_out, known, on_task)}

        return self._stored(
            f"committee {held_rows} {task_rows}", [fit, held, task], torch.cat([fit_labels, known]), compute
        )["d"]

    def error_correlations(self, part: Part, errors: Tensor) -> dict[str, Tensor]:
        truth = self.rows(*part).truth
        return self._stored(
            "errors",
            [part],
            torch.cat([truth, errors + 2]),
            lambda: diagnostics.error_correlations(self.activations(*part), truth, errors),
        )
