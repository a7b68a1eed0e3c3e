"""Errors in the training labels, and the model's own."""

from torch import Tensor

from ...metrics.label_errors import ErrorCorrelations, correlations
from ...metrics.undefined import Undefined
from ...reports import label_measurements
from ...reports.measurement import Measurement
from ...reports.registry import metric
from ..evaluation import Evaluation, shared


def _truth_and_errors(evaluation: Evaluation) -> tuple[Tensor, Tensor]:
    part = evaluation.training.part("train")
    truth = evaluation.bench.rows(*part).truth
    return truth, evaluation.training.labels(part) - truth


@metric(
    "label errors",
    short_title="label err.",
    better="lower",
    origin="paper",
    of_the_data=True,
    concept_columns={"misses": "misses", "false_alarms": "false alarms"},
)
def error_rate(evaluation: Evaluation) -> Measurement:
    """Share of training labels that are wrong."""
    return label_measurements.error_rate(*_truth_and_errors(evaluation))


@shared
def _correlations(evaluation: Evaluation) -> ErrorCorrelations:
    _, errors = _truth_and_errors(evaluation)
    if not evaluation.training.label_set:
        raise Undefined("The model was trained with true labels.")
    if errors.isnan().all():
        raise Undefined("No training row has a surrogate label.")
    return evaluation.diagnostics.error_correlations(evaluation.training.part("train"), errors)


@metric("ρ", better="lower", origin="paper", of_the_data=True)
def rho(evaluation: Evaluation) -> Measurement:
    """Largest correlation of label errors with an activation."""
    return label_measurements.rho(_correlations(evaluation))


@metric("ρ within", better="lower", origin="ours", of_the_data=True)
def rho_within(evaluation: Evaluation) -> Measurement:
    """The same within each true value of the concept."""
    return label_measurements.rho_within(_correlations(evaluation))


@metric("ρ p-value", tolerance=0.02, origin="ours", of_the_data=True)
def rho_p(evaluation: Evaluation) -> Measurement:
    """Errors are called systematic at 0.01 or below."""
    return label_measurements.rho_p(_correlations(evaluation))


@metric("ρ model", better="lower", tolerance=0.1, origin="ours", concept_columns={})
def rho_model(evaluation: Evaluation) -> Measurement:
    """ρ within, of the model's own test errors."""
    activations, truth = evaluation.activations, evaluation.truth
    errors = evaluation.rows.only_scored(evaluation.decisions.float() - truth)
    _, peaks = correlations(activations, errors, truth)
    if peaks.isnan().all():
        raise Undefined("The model makes no concept error, or none that differs between images.")
    return Measurement(peaks.nan_to_num(0).max(), per_concept=peaks[:, 0])
