"""The label diagnostic's figures, which reports of models share with `elements diagnose labels`."""

from torch import Tensor

from ..metrics.label_errors import LEVEL, ErrorCorrelations, error_kinds, family_wise_p
from ..metrics.undefined import Undefined
from .measurement import Measurement, rounded


def error_rate(truth: Tensor, errors: Tensor) -> Measurement:
    if errors.isnan().all():
        raise Undefined("No training row has a surrogate label.")
    misses, false_alarms = error_kinds(errors, truth)
    return Measurement(
        int((errors.abs() > 0).sum()) / int((~errors.isnan()).sum()),
        per_concept=errors.abs().nanmean(dim=0),
        more_per_concept={"misses": misses, "false_alarms": false_alarms},
    )


def rho(correlations: ErrorCorrelations) -> Measurement:
    _require_varying(correlations)
    peaks = correlations.peaks[:, 0]
    return Measurement(peaks.nan_to_num(0).max(), per_concept=peaks, detail={"rho": rounded(correlations.rho, 3)})


def rho_within(correlations: ErrorCorrelations) -> Measurement:
    _require_varying_within(correlations)
    peaks, matrix = correlations.within_peaks[:, 0], rounded(correlations.within, 3)
    return Measurement(peaks.nan_to_num(0).max(), per_concept=peaks, detail={"rho_within": matrix})


def rho_p(correlations: ErrorCorrelations) -> Measurement:
    _require_varying_within(correlations)
    p_value = family_wise_p(correlations.within_peaks)
    return Measurement(p_value, remarks={"systematic": p_value <= LEVEL})


def _require_varying(correlations: ErrorCorrelations) -> None:
    if correlations.peaks.isnan().all():
        raise Undefined("The label errors do not vary, so they correlate with nothing.")


def _require_varying_within(correlations: ErrorCorrelations) -> None:
    _require_varying(correlations)
    if correlations.within_peaks.isnan().all():
        raise Undefined(
            "Each error follows from the true label alone, as when a labeller always says absent. See error_rate."
        )
