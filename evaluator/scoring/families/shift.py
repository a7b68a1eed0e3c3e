"""How far the training domain lies from the test's."""

from torch import Tensor

from ...metrics.divergence import error_bound
from ...metrics.undefined import Undefined
from ...reports.measurement import Measurement
from ...reports.registry import metric
from ..evaluation import Evaluation, shared
from .concepts import acc_aux


@metric("d discriminator", short_title="d disc.", better="lower", origin="paper", of_the_data=True)
def d_discriminator(evaluation: Evaluation) -> Measurement:
    """Shift by a linear discriminator, from 0 to 2."""
    return Measurement(evaluation.diagnostics.discriminator(evaluation.training.domain, evaluation.test.domain))


@shared
def _committee_gaps(evaluation: Evaluation) -> Tensor:
    training = evaluation.training
    return evaluation.diagnostics.committee(training.domain, evaluation.test.domain, training.labels)


@metric("d committee", short_title="d comm.", better="lower", tolerance=0.02, origin="ours", of_the_data=True)
def d_committee(evaluation: Evaluation) -> Measurement:
    """Shift by the disagreement of probes, from 0 to 2."""
    return Measurement.of_concepts(_committee_gaps(evaluation))


@metric(better="lower", tolerance=0.02, origin="paper, as we estimate it", of_the_data=True)
def bound(evaluation: Evaluation) -> Measurement:
    """Predicted ceiling on the concept error."""
    gaps = _committee_gaps(evaluation)
    if evaluation.training.label_set:
        raise Undefined("The bound does not hold for surrogate labels.")
    aux_accuracy = acc_aux(evaluation).value
    alone_in_a_group = {group[0] for group in evaluation.groups if len(group) == 1}
    for concept, name in enumerate(evaluation.concepts):
        if gaps[concept].isnan() and concept not in alone_in_a_group:
            raise Undefined(f"The training domain shows too little of {name}, present and absent, to bound its error.")
    return Measurement(error_bound(float(aux_accuracy), float(gaps.nanmean())))
