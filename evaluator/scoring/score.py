"""Every declared metric of one submission."""

from collections.abc import Iterable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor

from elements_gen import ElementsError

from ..bench.bench import Bench
from ..reports.builder import ReportBuilder
from ..reports.measurement import Measurement
from ..reports.records import Provenance
from ..reports.registry import Definition, definitions
from ..reports.report import Report
from ..runtime.devices import exact_fp32
from ..submissions.submission import Submission
from .causes import judge
from .evaluation import Evaluation


@exact_fp32()
def score(submission: Submission, bench: Bench, on: str = "task") -> Report:
    """Score a submission.

    Args:
        submission: The model.
        bench: The data. Its backbone is replaced by the one that the submission names.
        on: The domain whose test split is scored.

    Returns:
        The report.
    """
    evaluation = _evaluation(submission, bench, on)
    report = _report(evaluation, definitions())
    return report.model_copy(update={"verdict": judge(evaluation, report)})


@exact_fp32()
def score_only(keys: Iterable[str], submission: Submission, bench: Bench) -> Report:
    """The metrics `keys` on the task, with no verdict: for studies that score hundreds of models."""
    return _report(_evaluation(submission, bench, "task"), keys)


def _evaluation(submission: Submission, bench: Bench, on: str) -> Evaluation:
    return Evaluation(submission, bench.with_backbone(submission.about.backbone), on.strip().lower())


def _report(evaluation: Evaluation, keys: Iterable[str]) -> Report:
    builder = ReportBuilder(evaluation.concepts)
    for key in keys:
        builder.measure(key, partial(_measure, definitions()[key], evaluation))
    return builder.report(evaluation.model.about.name, evaluation.bench.device, _provenance(evaluation))


def _measure(definition: Definition, evaluation: Evaluation) -> Measurement:
    assert definition.function is not None
    return _as_measurement(definition.function(evaluation), definition.key, len(evaluation.rows.ids))


def _as_measurement(result: Any, key: str, image_count: int) -> Measurement:
    if isinstance(result, Measurement):
        return result
    if isinstance(result, Real):
        return Measurement(float(result))
    if isinstance(result, Tensor | np.ndarray):
        figures = torch.as_tensor(result)
        if figures.ndim == 0:
            return Measurement(float(figures))
        if figures.shape == (image_count,):
            return Measurement.of_images(figures)
        given = f"shape {tuple(figures.shape)}"
    else:
        given = f"a {type(result).__name__}"
    raise ElementsError(
        f"The metric {key} returns {given}. Return a number, a figure for each of the {image_count:,} test images, "
        "or a Measurement, such as Measurement.of_concepts(figures)."
    )


def _provenance(evaluation: Evaluation) -> Provenance:
    about, bench = evaluation.model.about, evaluation.bench
    named_backbone = bench.backbone_spec.record() if bench.backbone_spec else None
    provenance = Provenance(
        dataset=bench.data.name,
        dataset_digest=bench.data.digest,
        on=evaluation.test.domain,
        test_rows=len(evaluation.rows.ids),
        test_digest=bench.data.split(*evaluation.test).pixel_digest,
        backbone=evaluation.model.scorer.own_backbone or named_backbone,
        precision=bench.precision,
        method=about.method,
        seed=about.seed,
        scale=about.scale,
        trained_on=evaluation.training.declared_domain,
        labels=evaluation.training.label_set,
    )
    steps = bench.data.swept
    names = {"trained_on": provenance["trained_on"], "labels": provenance["labels"], "on": provenance["on"]}
    if swept := {role: steps[name] for role, name in names.items() if name in steps}:
        provenance["swept"] = swept
    return provenance
