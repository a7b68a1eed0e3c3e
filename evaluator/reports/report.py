"""A report: metrics with their intervals or the reason that they are null, the detail behind them, and provenance."""

import base64
import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_serializer

from elements_gen import ElementsError, first_problem, write_text

from ..runtime.output_files import require_replaceable

FORMAT = 1
PROTOCOL = 1
"""Raised with any change to what a metric means."""
MAX_ROWS = 20_000_000


@dataclass(frozen=True)
class Definition:
    title: str
    origin: str
    """Who defined the metric: the paper, we, or another source."""
    meaning: str


METRICS = {
    "h_star": Definition("h*", "paper", "Accuracy of the true rule: the top score in each group names the class"),
    "h_star_calibrated": Definition("h* calibrated", "ours", "h* after refitting each score's scale and offset"),
    "h_star_worst": Definition("h* worst group", "ours", "h* on the class, and ground, where it is lowest"),
    "h": Definition("h", "paper", "Accuracy of a linear head fitted on the scores"),
    "h_mlp": Definition("h MLP", "paper", "The same with one hidden layer"),
    "h_own": Definition("h own", "ours", "Accuracy of the model's own class predictions"),
    "coverage": Definition("coverage", "ours", "Share of the dataset's concepts that the model scores"),
    "sim": Definition("sim∢", "paper, as we define it", "Mean cosine to the reference directions"),
    "sim_scores": Definition("sim scores", "ours", "Mean correlation with the reference scores"),
    "acc_task": Definition("acc task", "paper", "Mean concept accuracy on the test rows"),
    "acc_task_worst": Definition("acc worst concept", "ours", "The lowest of those accuracies"),
    "acc_aux": Definition("acc aux", "paper", "The same in the training domain, on the labels trained with"),
    "auroc": Definition("AUROC", "ours", "Mean concept AUROC on the test rows"),
    "d_discriminator": Definition("d discriminator", "paper", "Shift by a linear discriminator, from 0 to 2"),
    "d_committee": Definition("d committee", "ours", "Shift by the disagreement of probes, from 0 to 2"),
    "bound": Definition("bound", "paper, as we estimate it", "Predicted ceiling on the concept error"),
    "error_rate": Definition("label errors", "paper", "Share of training labels that are wrong"),
    "rho": Definition("ρ", "paper", "Largest correlation of label errors with an activation"),
    "rho_within": Definition("ρ within", "ours", "The same within each true value of the concept"),
    "rho_p": Definition("ρ p-value", "ours", "Errors are called systematic at 0.01 or below"),
    "rho_model": Definition("ρ model", "ours", "ρ within, of the model's own test errors"),
    "sensitivity": Definition("sensitivity", "ours", "How far a score follows a change of its concept; best 1"),
    "cross_talk": Definition("cross-talk", "ours", "How far other groups' scores move meanwhile; best 0"),
    "invariance_position": Definition("drift: position", "ours", "How far scores move with position; best 0"),
    "invariance_size": Definition("drift: size", "ours", "How far scores move with size; best 0"),
    "invariance_background": Definition("drift: background", "ours", "How far scores move with the ground; best 0"),
    "intervention": Definition("intervention", "Koh et al.", "Mean class accuracy as 0 to K concepts are corrected"),
    "leakage": Definition("leakage", "Parisini et al.", "Class information beyond the concept's own; best 0"),
    "impurity": Definition("impurity", "Espinosa Zarlenga et al.", "Information about other concepts; best 0"),
}


class Metric(BaseModel):
    """A value, perhaps with a 95% interval and notes of its own (such as `ties`); or null, with the reason."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False, frozen=True)

    value: float | None
    low: float | None = None
    high: float | None = None
    reason: str | None = None

    @model_serializer(mode="wrap")
    def _only_what_is_set(self, dump: Any) -> dict[str, Any]:
        return {key: value for key, value in dump(self).items() if value is not None or key == "value"}

    def note(self, key: str, default: Any = None) -> Any:
        return (self.model_extra or {}).get(key, default)

    def text(self, digits: int = 3) -> str:
        return "–" if self.value is None else f"{round(self.value, digits) + 0.0:.{digits}f}"

    def interval_text(self) -> str:
        return "" if self.low is None else f"{self.low:.3f} to {self.high:.3f}"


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
    """`report.h_star` is short for `report.metrics["h_star"]`."""

    format: int = FORMAT
    name: str
    metrics: dict[str, Metric]
    verdict: dict[str, str] = Field(default_factory=dict)
    """`cause` (shift, systematic labels, offsets only or none found) and its `explanation`."""
    notes: list[str] = Field(default_factory=list)
    concepts: dict[str, dict[str, float | None]] = Field(default_factory=dict)
    detail: dict[str, Any] = Field(default_factory=dict)
    per_image: dict[str, str] = Field(default_factory=dict, repr=False)
    provenance: dict[str, Any] = Field(default_factory=dict)

    def __getattr__(self, key: str) -> Metric:
        if key in self.__dict__.get("metrics", ()):
            return self.metrics[key]
        raise AttributeError(f"A report has no metric {key}.")

    def __repr__(self) -> str:
        shown = ", ".join(f"{key}={one.text()}" for key, one in self.metrics.items() if one.value is not None)
        return f"Report({self.name!r}, {shown})"

    __str__ = __repr__

    @property
    def systematic(self) -> bool | None:
        """Whether the training labels' errors are systematic; None where that cannot be said."""
        return self.metrics["rho_p"].note("systematic")

    def images(self, key: str) -> np.ndarray:
        """The figure of each test image (n,), whose mean is the metric."""
        if key not in self.per_image:
            why = self.metrics[key].reason if key in self.metrics and self.metrics[key].reason else None
            raise ElementsError(f"{self.name} has no {key} for each image. {why or f'It has {list(self.per_image)}.'}")
        return unpack(self.per_image[key])

    def to_json(self) -> str:
        return json.dumps(self.model_dump(), allow_nan=False)

    def save(self, path: str | Path) -> None:
        """Write the report as JSON, to a new file or over an earlier report."""
        require_replaceable(Path(path), "report", f'{{"format": {FORMAT}, "name": '.encode())
        write_text(Path(path), self.to_json() + "\n")

    @classmethod
    def load(cls, path: str | Path) -> "Report":
        try:
            report = cls.model_validate_json(Path(path).read_bytes())
        except OSError as error:
            raise ElementsError(f"{path} cannot be read: {error.strerror}.") from None
        except ValidationError as error:
            raise ElementsError(f"{path} is not a report: {first_problem(error)}") from None
        if report.format > FORMAT:
            raise ElementsError(f"{path} has format {report.format}, which is newer than this release. Upgrade.")
        return report
