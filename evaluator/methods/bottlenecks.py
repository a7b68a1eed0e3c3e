"""The CBMs of Koh et al. (2020) on a frozen backbone. They differ in what the head is trained on, and what it reads."""

from dataclasses import replace

from torch import Tensor

from ..fitting.heads import fit_head
from ..fitting.joint import CBM_HEAD_PENALTY, fit_joint
from ..fitting.probes import fit_probes
from ..metrics.decoding import likeliest
from ..submissions.projection import Projection


def with_head(
    projection: Projection, inputs: Tensor, classes: Tensor, class_names: list[str], reads: str
) -> Projection:
    """`projection` with a head that is fitted on `inputs` (n, K), and then `reads` its scores in that form."""
    head = fit_head(inputs[classes >= 0], classes[classes >= 0], len(class_names), CBM_HEAD_PENALTY)
    return replace(projection, head=head, classes=class_names, head_reads=reads)


def hard(activations: Tensor, labels: Tensor, classes: Tensor, class_names: list[str]) -> Projection:
    """The head is fitted on the labels, and reads decisions of 0 and 1."""
    probes = Projection(fit_probes(activations, labels))
    return with_head(probes, likeliest(labels, []), classes, class_names, "decisions")


def independent(activations: Tensor, labels: Tensor, classes: Tensor, class_names: list[str]) -> Projection:
    """The head is fitted on the labels, and reads probabilities."""
    return replace(hard(activations, labels, classes, class_names), head_reads="probabilities")


def sequential(activations: Tensor, labels: Tensor, classes: Tensor, class_names: list[str]) -> Projection:
    """The head is fitted on the logits that it then reads."""
    probes = Projection(fit_probes(activations, labels))
    return with_head(probes, probes(activations), classes, class_names, "scores")


def joint(
    activations: Tensor, labels: Tensor, classes: Tensor, class_names: list[str], concept_weight: float = 1.0
) -> Projection:
    """The concept layer and the head are fitted together, with `concept_weight` on the concepts' loss."""
    layer, head = fit_joint(activations, labels, classes, len(class_names), concept_weight)
    return Projection(layer, head=head, classes=class_names)
