"""How far the training domain lies from the test's."""

import math

import torch

from ...bench.diagnostics import Divergence
from ...metrics.divergence import error_bound
from ...metrics.half_samples import HALF_SAMPLES, Halved
from ...metrics.intervals import Z
from ...metrics.limits import by_student
from ...metrics.undefined import Undefined
from ...reports.measurement import Measurement
from ..evaluation import Evaluation, shared
from .concepts import acc_aux
from .estimates import estimated_error


def d_discriminator(evaluation: Evaluation) -> Measurement:
    value, in_halves, least_error = evaluation.diagnostics.discriminator(
        evaluation.training.domain, evaluation.test.domain
    )
    return Measurement.of_half_samples(Halved(value, in_halves, (0, 2), least_error))


@shared
def _committee(evaluation: Evaluation) -> Divergence:
    training = evaluation.training
    return evaluation.diagnostics.committee(training.domain, evaluation.test.domain, training.labels)


def d_committee(evaluation: Evaluation) -> Measurement:
    gaps, in_halves, least_error = _committee(evaluation)
    return Measurement.of_half_samples(Halved(gaps.nanmean(), in_halves, (0, 2), least_error), per_concept=gaps)


def bound(evaluation: Evaluation) -> Measurement:
    gaps, in_halves, least_error = _committee(evaluation)
    if evaluation.training.label_set:
        raise Undefined("The bound does not hold for surrogate labels.")
    aux_accuracy = acc_aux(evaluation)
    alone_in_a_group = {group[0] for group in evaluation.groups if len(group) == 1}
    for concept, name in enumerate(evaluation.concepts):
        if gaps[concept].isnan() and concept not in alone_in_a_group:
            raise Undefined(f"The training domain shows too little of {name}, present and absent, to bound its error.")
    if ties := evaluation.ties_that_may_part:  # every member takes the same shortcut, so they agree where all are wrong
        domain = evaluation.training.domain
        raise Undefined(f"The bound does not hold for tied concepts: in {domain}, {ties[0].words()}.")

    figures = aux_accuracy.value, gaps.nanmean(), estimated_error(evaluation).value
    value = error_bound(*(torch.tensor(float(figure)) for figure in figures))
    accuracy_error = ((aux_accuracy.high or 0) - (aux_accuracy.low or 0)) / (2 * Z)
    standard_error = math.hypot(accuracy_error, float(in_halves.nan_to_num(2).std()) / 2, least_error / 2)
    figure = by_student(value, standard_error, HALF_SAMPLES - 1).widened(within=(0, 1))
    return Measurement.with_error(figure, standard_error, HALF_SAMPLES - 1)
