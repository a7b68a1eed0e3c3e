"""The diagnostics: shift between the training and test domains, and errors in the training labels."""

from ..metrics import Undefined
from ..metrics.label_errors import correlations
from ..reports.builder import Sheet
from ..reports.label_measurements import RHO_KEYS, put_correlations, put_error_rate
from .trial import Trial


def shift(trial: Trial, sheet: Sheet) -> None:
    bench = trial.bench
    with sheet.measuring("d_discriminator", "d_committee", "bound"):
        sheet.put("d_discriminator", bench.discriminator(trial.training_domain, trial.on))
        gaps = bench.committee(trial.training_domain, trial.on, trial.scores.training_labels)
        sheet.put_concepts("d_committee", gaps)
        sheet.put("d_committee", gaps.nanmean())
        if trial.scores.surrogate:
            raise Undefined("The bound does not hold for surrogate labels.")
        if (aux := sheet.metrics["acc_aux"]).value is None:
            raise Undefined(aux.reason)
        vocabulary = bench.vocabulary
        for name in (name for group in vocabulary.groups if len(group) > 1 for name in group):
            if gaps[vocabulary.column(name)].isnan():
                raise Undefined(
                    f"The training domain shows too little of {name}, present and absent, to bound its error."
                )
        sheet.put("bound", 1 - aux.value + float(gaps.nanmean()) / 2)


def label_errors(trial: Trial, sheet: Sheet) -> None:
    with sheet.measuring("error_rate", *RHO_KEYS):
        part = trial.bench.require(trial.training_domain, "train")
        truth = trial.bench.rows(*part).truth
        errors = trial.scores.training_labels(part) - truth
        put_error_rate(sheet, truth, errors)
        if not trial.scores.surrogate:
            raise Undefined("The model was trained with true labels.")
        put_correlations(sheet, trial.bench.error_correlations(part, errors))


def model_errors(trial: Trial, sheet: Sheet) -> None:
    with sheet.measuring("rho_model"):
        activations, truth = trial.bench.activations(*trial.test), trial.rows.truth
        errors = trial.only_scored(((trial.values > trial.thresholds) & trial.scores.has).float() - truth)
        peaks = correlations(activations, errors, truth)[1][:, 0]
        if peaks.isnan().all():
            raise Undefined("The model makes no concept error, or none that differs between images.")
        sheet.put_concepts("rho_model", peaks)
        sheet.put("rho_model", peaks.nan_to_num(0).max())
