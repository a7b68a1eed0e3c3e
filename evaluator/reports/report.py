"""A report: metrics with their intervals or the reason that they are null, the detail behind them, and provenance."""

import base64
import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from elements_gen import ElementsError
from elements_gen.common.files import require_replaceable, write_text
from elements_gen.common.lazy import DISPLAYS
from elements_gen.common.yaml_files import first_problem

from .built_in import BUILT_IN, Definition
from .metric_value import Metric as Metric
from .records import Detail, Provenance, StoredDefinition, Verdict
from .registry import PROTOCOL, definitions

FORMAT = 1
MAX_ROWS = 20_000_000
_OF_THE_RULE = ("h_star", "h_star_calibrated", "h_star_worst", "estimated_h_star", "ceiling", "excess")
"""Protocol 3 fits the rule on other rows, and matches unnamed columns by another measure."""
_IN_REPR = ("h_star", "h", "acc_task", "sim")


def pack(values: np.ndarray) -> str:
    """One figure for each image, as base64 of zlib of little-endian float32."""
    return base64.b64encode(zlib.compress(values.astype("<f4").tobytes())).decode()


def unpack(packed: str) -> np.ndarray:
    try:
        raw = zlib.decompressobj().decompress(base64.b64decode(packed), 4 * MAX_ROWS)
        return np.frombuffer(raw, dtype="<f4").astype(np.float64)
    except (ValueError, zlib.error):
        raise ElementsError("A report's per_image figures are damaged. Evaluate the submission again.") from None


class Report(BaseModel):
    """The result of scoring one model, or of a diagnostic. `report.h_star` is short for `report.metric("h_star")`.

    Args:
        name: What tables call the model.
        metrics: Each `Metric` by its key. `report.definition(key).meaning` says what one measures.
        verdict: Whether the model is faithful (`status`), and if not, the `cause` and an `explanation`.
        notes: Sentences to read beside the figures.
        concepts: Each concept's own figures, and its `status`.
        detail: Matrices, curves and examples behind the metrics.
        provenance: The data, backbone, method and seed that gave it, and the value of any `swept` setting.
    """

    format: int = FORMAT
    name: str
    metrics: dict[str, Metric]
    verdict: Verdict = Field(default_factory=Verdict)
    notes: list[str] = Field(default_factory=list)
    concepts: dict[str, dict[str, Any]] = Field(default_factory=dict)
    detail: Detail = Field(default_factory=Detail)
    per_image: dict[str, str] = Field(default_factory=dict, repr=False)
    provenance: Provenance = Field(default_factory=Provenance)
    user_metrics: dict[str, StoredDefinition] = Field(default_factory=dict)

    def __getattr__(self, key: str) -> Metric:
        if key in self.__dict__.get("metrics", ()) or (not key.startswith("_") and key in definitions()):
            return self.metric(key)
        raise AttributeError(f"A report has no metric {key}.")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.metrics]

    def __repr__(self) -> str:
        held = [key for key, metric in self.metrics.items() if metric.value is not None]
        shown = [key for key in _IN_REPR if key in held] if "h_star" in held else held[: len(_IN_REPR)]
        parts = [repr(self.name), *(f"{key}={self.metrics[key]}" for key in shown)]
        parts += [f"{len(held) - len(shown)} more metrics"] if len(held) > len(shown) else []
        return f"Report({', '.join(parts)})"

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return DISPLAYS["report"](self)

    def metric(self, key: str) -> Metric:
        """The metric `key`. It is null if the report was made without it."""
        return self.metrics.get(key, Metric(value=None, reason="The report was made without this metric."))

    def definition(self, key: str) -> Definition:
        """What the metric `key` is, also where it is a user's that is not declared in this process."""
        if key in self.user_metrics:
            stored = self.user_metrics[key]
            return Definition(key, stored["title"], stored["better"], meaning=stored["meaning"])
        return definitions().get(key) or Definition(key, key, columns={})

    def with_newer_metrics(self) -> "Report":
        """A model's report with a null for each built-in metric that it lacks. A diagnostic's stays as it is."""
        if "dataset_digest" not in self.provenance:
            return self
        built_in = {key: self.metric(key) for key in BUILT_IN}
        return self.model_copy(update={"metrics": built_in | self.metrics})

    @property
    def protocol(self) -> int:
        """The version of the metrics' definitions under which it was made."""
        return self.provenance.get("protocol", PROTOCOL)

    def is_outdated(self, key: str) -> bool:
        """Whether the metric `key` meant something else for this model under the report's protocol."""
        if self.protocol < self.definition(key).changed_in:
            return True
        was_matched, had_a_fitted_rule = self.dead_columns.value is not None, self.ceiling.remarks.get("fitted", False)
        return self.protocol < 3 and key in BUILT_IN and (was_matched or (had_a_fitted_rule and key in _OF_THE_RULE))

    @property
    def systematic(self) -> bool | None:
        """Whether the training labels' errors are systematic; None where that cannot be said."""
        return (
            True
            if self.metric("error_rate").remarks.get("outright")
            else self.metric("rho_p").remarks.get("systematic")
        )

    def images(self, key: str) -> np.ndarray:
        """The figure of each test image (n,), whose mean is the metric `key`."""
        if key not in self.per_image:
            reason = self.metric(key).reason or f"It has {list(self.per_image)}."
            raise ElementsError(f"{self.name} has no {key} for each image. {reason}")
        return unpack(self.per_image[key])

    def ranked_sets(self) -> list["Report"]:
        """Of a ranking of auxiliary sets, each set's own report under the set's name. Other reports have none."""
        return [Report.model_validate(stored | {"name": name}) for name, stored in self.detail.get("sets", {}).items()]

    def to_json(self) -> str:
        """The report as the one line of JSON that `save` writes."""
        return json.dumps(self.model_dump(), allow_nan=False)

    def save(self, path: str | Path) -> None:
        """Write the report as JSON.

        Args:
            path: A new file, or an earlier report.
        """
        require_replaceable(Path(path), "report", f'{{"format": {FORMAT}, "name": '.encode())
        write_text(Path(path), self.to_json() + "\n")

    @classmethod
    def load(cls, path: str | Path) -> "Report":
        """Read a report that `save` wrote or `--json` printed.

        Args:
            path: The JSON file.

        Returns:
            The report, in which metrics that are newer than it are null.
        """
        try:
            report = cls.model_validate_json(Path(path).read_bytes())
        except OSError as error:
            raise ElementsError(f"{path} cannot be read: {error.strerror}.") from None
        except ValidationError as error:
            raise ElementsError(f"{path} is not a report: {first_problem(error)}") from None
        if report.format > FORMAT:
            raise ElementsError(f"{path} has format {report.format}, which is newer than this release. Upgrade.")
        return report.with_newer_metrics()
