"""Every declared metric of one submission."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor

from elements_gen import ElementsError, Part
from elements_gen.common.errors import suggestion

from ..bench.bench import Bench
from ..reports.builder import ReportBuilder
from ..reports.built_in import Definition
from ..reports.measurement import Measurement
from ..reports.records import Provenance, Run
from ..reports.registry import definitions
from ..reports.report import Report
from ..runtime.devices import exact_fp32
from ..runtime.memory import free_memory
from ..submissions.submission import Submission
from ..submissions.template import parts_to_score
from .evaluation import Evaluation
from .judging import NEEDED, judged

TEST = Part("task", "test")
_LEAST_BYTES, _LEAST_BYTES_FOR_A_VERDICT = 30, 70
"""For each concept of each test row."""
_ALWAYS_FREE = 1 << 28


@dataclass(frozen=True)
class Metrics:
    """Which metrics a report is to hold."""

    definitions: Mapping[str, Definition]
    has_verdict: bool

    @classmethod
    def for_a_verdict(cls, *more: str) -> "Metrics":
        """The fewest that give one, and `more`."""
        return cls(cls.named([*NEEDED, *more]).definitions, has_verdict=True)

    @classmethod
    def named(cls, only: str | Iterable[str] | None = None) -> "Metrics":
        """Those that are named, with no verdict; or else all that are declared now."""
        if only is None:
            return cls(dict(definitions()), has_verdict=True)
        keys = [only] if isinstance(only, str) else list(only)
        for key in keys or ["An empty `only`"]:
            if key not in definitions():
                raise ElementsError(f"{key} names no metric. {suggestion(str(key), definitions())}")
        return cls({key: value for key, value in definitions().items() if key in keys}, has_verdict=False)


def scored_part(on: str, split: str) -> Part:
    return Part(on.strip().lower(), split.strip().lower())


@exact_fp32()
def score(submission: Submission, bench: Bench, test: Part = TEST, metrics: Metrics | None = None) -> Report:
    """The report of a submission on the split `test`, through the backbone that the submission names."""
    metrics = metrics or Metrics.named()
    _require_memory(bench, test, metrics)
    read = parts_to_score(bench.data, submission.about.trained_on, test)
    with submission.scorer.in_use():
        evaluation = Evaluation(submission, bench, test)
        evaluation.model.check(test, read if metrics.has_verdict else [test])
        builder = ReportBuilder(evaluation.concepts, metrics.definitions)
        for key, definition in metrics.definitions.items():
            builder.measure(key, partial(_measure, definition, evaluation))
        report = builder.report(submission.about.name, bench.device, _provenance(evaluation, bench.precision))
        return judged(evaluation, report) if metrics.has_verdict else report


def _require_memory(bench: Bench, test: Part, metrics: Metrics) -> None:
    """Refuse at once what would run out of memory after many minutes."""
    if not bench.data.has(*test) or bench.device.type != "cpu":
        return
    rows, concepts = bench.data.split(*test).rows, len(bench.vocabulary.concepts)
    needed = rows * concepts * (_LEAST_BYTES_FOR_A_VERDICT if metrics.has_verdict else _LEAST_BYTES)
    if needed > _ALWAYS_FREE and needed > (free := free_memory()):
        raise ElementsError(
            f"A report on {rows:,} rows of {concepts:,} concepts needs at least {needed / 2**30:,.1f} GB of memory, "
            f"and {free / 2**30:,.1f} GB are free. Score fewer rows, or name fewer metrics with `only`."
        )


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


def _provenance(evaluation: Evaluation, precision: str) -> Provenance:
    about, data, backbone = evaluation.model.about, evaluation.data, evaluation.view.spec
    provenance = Provenance(
        dataset=data.name,
        dataset_digest=data.digest,
        on=evaluation.test.domain,
        test_rows=len(evaluation.rows.ids),
        test_digest=data.split(*evaluation.test).pixel_digest,
        backbone=evaluation.model.scorer.own_backbone or (backbone.record() if backbone else None),
        precision=precision,
        method=about.method,
        seed=about.seed,
        scale=about.scale,
        trained_on=evaluation.training.declared_domain,
        labels=evaluation.training.label_set,
    )
    if evaluation.test.split != "test":
        provenance["split"] = evaluation.test.split
    if about.unlabelled:
        provenance["unlabelled"] = True
    if about.match:
        provenance["match"] = True
    if about.aliases:
        provenance["aliases"] = dict(about.aliases)
    if about.run:
        provenance["run"] = Run(method=about.method, options={}, seed=about.seed) | copy.deepcopy(about.run)
    steps = data.swept
    names = {"trained_on": provenance["trained_on"], "labels": provenance["labels"], "on": provenance["on"]}
    if swept := {role: steps[name] for role, name in names.items() if name in steps}:
        provenance["swept"] = swept
    return provenance
