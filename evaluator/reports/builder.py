"""A report in the making."""

import math
from collections.abc import Callable, Mapping

import torch

from elements_gen import ElementsError

from ..metrics.limits import Uncertain
from ..metrics.undefined import Undefined
from ..runtime.devices import on_cpu
from ..runtime.versions import DISTRIBUTION, library_versions, version
from .built_in import BUILT_IN, Definition
from .measurement import Measurement, rounded
from .records import Detail, Provenance, StoredDefinition
from .registry import PROTOCOL, definitions
from .report import Metric, Report, pack

_LIBRARIES = ("torch", "timm", "numpy")


class ReportBuilder:
    """Gathers measurements, in any order.

    Args:
        concepts: The names of the concepts that figures for each concept refer to.
        metrics: The definitions by key. By default, all that are declared.
    """

    def __init__(self, concepts: list[str], metrics: Mapping[str, Definition] | None = None) -> None:
        self._definitions = definitions() if metrics is None else metrics
        self.detail = Detail()
        self.notes: list[str] = []
        self._metrics: dict[str, Metric] = {}
        self._concepts = concepts
        self._columns: dict[str, torch.Tensor] = {}
        self._per_image: dict[str, str] = {}

    def measure(self, key: str, function: Callable[[], Measurement]) -> None:
        """Add what `function` measures, or a null with the reason if it finds the metric undefined."""
        try:
            self.add(key, function())
        except Undefined as reason:
            self.add_null(key, str(reason))

    def add_null(self, key: str, reason: str) -> None:
        self._metrics[key] = Metric(value=None, reason=reason)

    def add(self, key: str, measurement: Measurement) -> None:
        value = float(measurement.value)
        if not math.isfinite(value):
            too_few = "These rows hold too few distinct concepts or classes to define it."
            self.add_null(key, too_few if key in BUILT_IN else f"Its function returned {value}.")
            return
        stored: dict[str, object] = {"value": value, "low": measurement.low, "high": measurement.high}
        self._metrics[key] = Metric.model_validate(stored | dict(measurement.remarks))
        if measurement.per_image is not None:
            self._per_image[key] = pack(measurement.per_image)
        columns = {} if measurement.per_concept is None else {key: measurement.per_concept}
        for column, figures in (columns | measurement.more_per_concept).items():
            if isinstance(figures, Uncertain):
                ends = zip(("", "_low", "_high"), (figures.value, *figures.limits()), strict=True)
                self._columns |= {column + end: torch.tensor(values) for end, values in ends}
                continue
            if tuple(figures.shape) != (len(self._concepts),):
                raise ElementsError(f"{column} has shape {tuple(figures.shape)}. Give one figure for each concept.")
            self._columns[column] = torch.as_tensor(figures).detach().clone()
        self.detail.update(measurement.detail)
        self.notes += measurement.notes

    def _figures_by_concept(self) -> dict[str, dict[str, float | None]]:
        lists = dict(zip(self._columns, map(rounded, on_cpu(*self._columns.values())), strict=True))
        return {name: {key: lists[key][row] for key in lists} for row, name in enumerate(self._concepts)}

    def report(self, name: str, device: torch.device, provenance: Provenance) -> Report:
        declared = [definition for key, definition in self._definitions.items() if key in self._metrics]
        setting = Provenance(
            protocol=PROTOCOL,
            device=device.type,
            versions={DISTRIBUTION: version()} | {name: library_versions()[name] for name in _LIBRARIES},
            defined_by={definition.key: definition.origin for definition in declared},
        )
        return Report(
            name=name,
            metrics={definition.key: self._metrics[definition.key] for definition in declared},
            notes=self.notes,
            concepts=self._figures_by_concept(),
            detail=self.detail,
            per_image=self._per_image,
            provenance=provenance | setting,
            user_metrics={
                definition.key: StoredDefinition(
                    title=definition.title, meaning=definition.meaning, better=definition.better
                )
                for definition in declared
                if not definition.is_built_in
            },
        )
