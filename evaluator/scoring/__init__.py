"""From a submission to its report. Each module fills in one family of metrics."""

from typing import Any

from elements_gen import ElementsError, suggestion

from ..bench.bench import Bench
from ..reports.builder import Sheet
from ..reports.report import Report
from ..reports.verdict import verdict
from ..runtime.devices import exact_fp32
from ..submissions.submission import Submission
from . import accuracy, causes, directions, interventions, own_head, responses
from .concept_scores import ConceptScores, suggest_aliases
from .trial import Trial

FAMILIES = (
    accuracy.true_rule,
    accuracy.heads,
    own_head.own_accuracy,
    accuracy.concepts,
    directions.similarity,
    causes.shift,
    causes.label_errors,
    causes.model_errors,
    responses.sensitivity,
    responses.invariance,
    interventions.intervention,
    interventions.leakage,
)


@exact_fp32()
def score(submission: Submission, bench: Bench, on: str = "task") -> Report:
    """Every metric of `submission` on the test split of the domain `on`. `bench` must hold its backbone."""
    about, data, on = submission.about, bench.data, on.strip().lower()
    if about.trained_on not in (None, "none", *data.domains):
        raise ElementsError(
            f"{about.name}: trained_on is {about.trained_on}, which is no domain of {data.path}. "
            + suggestion(about.trained_on or "", [*data.domains, "none"])
        )
    if about.labels and about.labels not in data.label_sets:
        raise ElementsError(
            f"{about.name}: {data.path} has no label set {about.labels}. {suggestion(about.labels, data.label_sets)}"
        )
    scores = ConceptScores(submission, bench)
    scores.require(on, "test")
    trial, sheet = Trial(scores, bench, on, submission.numbers_its_classes), Sheet(bench.vocabulary.concepts)
    _coverage(scores, sheet)
    for family in FAMILIES:
        family(trial, sheet)
    report = sheet.report(about.name, bench.device, _provenance(trial))
    return report.model_copy(update={"verdict": verdict(report)})


def _coverage(scores: ConceptScores, sheet: Sheet) -> None:
    aliases = suggest_aliases(scores.extra, scores.missing)
    sheet.put("coverage", 1 - len(scores.missing) / len(scores.has), missing=scores.missing, extra=len(scores.extra))
    sheet.notes += scores.notes
    if scores.missing:
        sheet.notes.append(f"The model does not score {', '.join(scores.missing)}.")
    if scores.extra:
        shown = ", ".join(sorted(scores.extra)[:5]) + (", …" if len(scores.extra) > 5 else "")
        sheet.notes.append(f"{len(scores.extra)} columns match no concept and count for h alone: {shown}.")
    if aliases:
        sheet.detail["suggested_aliases"] = aliases
        pairs = ", ".join(f'"{own}": {concept}' for own, concept in aliases.items())
        sheet.notes.append(f"If these mean the same, add to submission.yaml: aliases: {{{pairs}}}")


def _provenance(trial: Trial) -> dict[str, Any]:
    about, bench, live = trial.scores.about, trial.bench, trial.scores.live
    backbone = bench.backbone.spec.record() if bench.backbone and bench.backbone.spec else None
    if live and live.has_activations:
        backbone = {"source": "python", "name": "the model's own"}
        backbone |= {"layer": live.parts.layer} if live.parts.layer else {}
    return {
        "dataset": bench.data.manifest.name,
        "dataset_digest": bench.data.digest,
        "on": trial.on,
        "test_rows": len(trial.rows.ids),
        "test_digest": bench.data.split(trial.on, "test").pixel_digest,
        "backbone": backbone,
        "precision": bench.precision,
        **about.model_dump(include={"method", "seed", "scale"}),
        "trained_on": about.trained_on or ("task" if trial.scores.surrogate else None),
        "labels": about.labels or ("its own file" if trial.scores.surrogate else None),
    }
