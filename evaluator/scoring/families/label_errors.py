"""Errors in the training labels, and the model's own."""

import numpy as np
import torch
from torch import Tensor

from elements_gen import Part

from ...metrics.half_samples import Halve, over_half_samples
from ...metrics.label_errors import ErrorCorrelations, correlations, largest_correlation
from ...metrics.undefined import Undefined
from ...reports import label_measurements
from ...reports.label_measurements import LabelledRows
from ...reports.measurement import Measurement
from ..evaluation import Evaluation, shared


def _labelled_rows(evaluation: Evaluation, parts: list[Part]) -> LabelledRows:
    reader = evaluation.reader
    truth = torch.cat([reader.rows(part).truth for part in parts])
    errors = torch.cat([evaluation.training.labels(part) for part in parts]) - truth
    ids = [row_id for part in parts for row_id in reader.rows(part).ids]
    by_part = [reader.attributes(part) for part in parts] if errors.nan_to_num(0).any() else [{}]
    attributes = {name: np.concatenate([values[name] for values in by_part]) for name in by_part[0]}
    classes = np.concatenate([reader.rows(part).classes_on_host for part in parts])
    return LabelledRows(evaluation.concepts, truth, errors, ids, attributes, (evaluation.space.classes, classes))


def error_rate(evaluation: Evaluation) -> Measurement:
    return label_measurements.error_rate(_labelled_rows(evaluation, [evaluation.training.part("train")]))


@shared
def _tested_parts(evaluation: Evaluation) -> list[Part]:
    """A network that was trained on the labels has memorised even their random errors, but only in its train split."""
    training = evaluation.training
    train = training.part("train")
    if not training.label_set:
        raise Undefined("The model was trained with true labels.")
    if training.labels(train).isnan().all():
        raise Undefined("No training row has a surrogate label.")
    if not evaluation.diagnostics.may_know_the_labels:
        return [train]
    splits = ("validation", "test", "reference") if evaluation.test.split == "test" else ("validation", "reference")
    others = [Part(train.domain, split) for split in splits]
    others = [part for part in others if evaluation.data.has(*part) and not training.labels(part).isnan().all()]
    if not others:
        raise Undefined(
            "These activations may have been trained on the labels, so the test needs surrogate labels for rows "
            "outside the train split. Label the validation or test split too."
        )
    return others


@shared
def _tested_rows(evaluation: Evaluation) -> LabelledRows:
    return _labelled_rows(evaluation, _tested_parts(evaluation))


@shared
def _correlations(evaluation: Evaluation) -> ErrorCorrelations:
    rows = _tested_rows(evaluation)
    return evaluation.diagnostics.error_correlations(_tested_parts(evaluation), rows.truth, rows.errors)


def rho(evaluation: Evaluation) -> Measurement:
    return label_measurements.rho(_correlations(evaluation), _tested_rows(evaluation))


def rho_within(evaluation: Evaluation) -> Measurement:
    return label_measurements.rho_within(_correlations(evaluation), _tested_rows(evaluation))


def rho_p(evaluation: Evaluation) -> Measurement:
    error_correlations = _correlations(evaluation)
    activations = torch.cat([evaluation.diagnostics.activations(part) for part in _tested_parts(evaluation)])
    return label_measurements.rho_p(error_correlations, _tested_rows(evaluation), activations)


def rho_model(evaluation: Evaluation) -> Measurement:
    activations, truth = evaluation.activations, evaluation.truth
    if evaluation.model.missing:
        raise Undefined("The model lacks concepts, and leaving those out could lower it.")
    errors = evaluation.decisions.float() - evaluation.decided_truth
    _, peaks = correlations(activations, errors, truth)
    if peaks.isnan().all():
        raise Undefined("The model makes no concept error, or none that differs between images.")

    def in_half(halve: Halve, _seed: int) -> Tensor:
        rows = halve(len(truth))
        return correlations(activations[rows], errors[rows], truth[rows])[1].nan_to_num(0).max()

    largest = largest_correlation(peaks[:, 0], over_half_samples(in_half, evaluation.device), errors)
    return Measurement.of_half_samples(largest, per_concept=peaks[:, 0])
