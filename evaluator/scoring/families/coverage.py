"""Which of the dataset's concepts the model scores, and which of its columns are none of them."""

from ...reports.measurement import Measurement
from ...reports.records import Detail
from ...reports.verdict import some
from ...submissions.matching import suggest_aliases
from ..evaluation import Evaluation

_MOST_NAMES = 5


def coverage(evaluation: Evaluation) -> Measurement:
    missing, extra = evaluation.model.missing, evaluation.model.extra
    notes, detail = list(evaluation.model.notes), Detail()
    if missing:
        notes.append(f"The model does not score {some(missing, 20)}.")
    if extra:
        names = sorted(extra)[:_MOST_NAMES] + (["…"] if len(extra) > _MOST_NAMES else [])
        notes.append(f"{len(extra)} columns match no concept and count for h alone: {', '.join(names)}.")
    if aliases := suggest_aliases(extra, missing):
        detail["suggested_aliases"] = aliases
        pairs = ", ".join(f'"{column}": {concept}' for column, concept in aliases.items())
        notes.append(f"If these mean the same, pass each as --alias, or add to submission.yaml: aliases: {{{pairs}}}")
    share = 1 - len(missing) / len(evaluation.concepts)
    return Measurement(share, remarks={"missing": missing, "extra": len(extra)}, notes=notes, detail=detail)
