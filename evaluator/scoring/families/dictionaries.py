"""The metrics of unnamed columns. Wide dictionaries match by luck, so a random one stands beside them."""

import zlib

import torch
from torch import Tensor

from elements_gen import Part

from ...fitting.linear import only_top
from ...metrics.concepts import best_thresholds
from ...metrics.decoding import decode, free_concepts
from ...metrics.detection import areas
from ...metrics.pairing import MOST_COLUMNS, columns_needed, pair_columns
from ...metrics.undefined import Undefined
from ...reports.measurement import Measurement, rounded
from ...reports.records import MatchedColumn, Remarks
from ..concept_scores import Match
from ..evaluation import Evaluation, shared

_MOST_SHOWN_COLUMNS = 48
_DENSE = 0.9
"""A model is sparse if a smaller share of its columns is active."""


def _match(evaluation: Evaluation) -> Match:
    if evaluation.model.match is None:
        raise Undefined("The model's columns are named, and were not matched.")
    return evaluation.model.match


def dead_columns(evaluation: Evaluation) -> Measurement:
    match, model = _match(evaluation), evaluation.model
    matched_on, test = match.scores, model.outputs(evaluation.test).scores
    is_dead = (matched_on == test[0]).all(dim=0) & (test == test[0]).all(dim=0)
    of_columns, paired = match.pairing.areas, [column for column in model.matched if column >= 0]
    strongest = (
        (of_columns - 0.5).abs().amax(dim=1).argsort(descending=True, stable=True)[:_MOST_SHOWN_COLUMNS].tolist()
    )
    shown = list(dict.fromkeys([*paired, *strongest]))[: max(len(paired), _MOST_SHOWN_COLUMNS)]
    pairs = {
        name: MatchedColumn(column=model.columns[column], mirrored=bool(match.pairing.slopes[concept] < 0))
        for concept, (name, column) in enumerate(zip(evaluation.concepts, model.matched, strict=True))
        if column >= 0
    }
    return Measurement(
        is_dead.float().mean(),
        remarks={"columns": len(model.columns), "matched_on": ", ".join(map(str, match.parts))},
        detail={
            "match": pairs,
            "match_matrix": {model.columns[column]: rounded(of_columns[column], 3) for column in shown},
        },
    )


def columns_per_concept(evaluation: Evaluation) -> Measurement:
    match, model = _match(evaluation), evaluation.model
    test = model.outputs(evaluation.test).scores, evaluation.ranked_truth
    needed = columns_needed(match.scores, match.labels, *test)
    beyond = int((needed > MOST_COLUMNS).sum())
    return Measurement.of_concepts(needed, remarks={"floor": f"{beyond} need over {MOST_COLUMNS}"} if beyond else {})


def _active_columns(match: Match) -> int:
    """How many of the model's columns are not 0 for an image, on average."""
    return max(1, round(float((match.scores != 0).sum(dim=1).float().mean())))


@shared
def _random_dictionary(evaluation: Evaluation) -> tuple[Tensor, Tensor, Tensor]:
    """Its paired scores (n, K) on the rows matched on and on the test rows, and which concepts have one."""
    match, width = _match(evaluation), len(evaluation.model.columns)

    def directions_of(part: Part) -> Tensor:
        try:
            activations = evaluation.diagnostics.activations(part)
        except Undefined:  # with nothing to project, the columns are noise
            generator = torch.Generator().manual_seed(zlib.crc32(str(part).encode()))
            noise = torch.randn(len(evaluation.reader.rows(part).ids), width, generator=generator)
            return noise.to(evaluation.device)
        weight = torch.randn(activations.shape[1], width, generator=torch.Generator().manual_seed(0))
        return activations @ weight.to(activations.device)

    matched_on, on_test = torch.cat(list(map(directions_of, match.parts))), directions_of(evaluation.test)
    if (active := _active_columns(match)) < _DENSE * width:
        centre = matched_on.mean(dim=0)
        matched_on, on_test = only_top(matched_on - centre, active), only_top(on_test - centre, active)
    pairing = pair_columns(matched_on, match.labels, "unscaled")
    has = torch.tensor(pairing.columns, device=matched_on.device) >= 0
    first, test = (pairing.oriented(scores[:, pairing.columns]) * has for scores in (matched_on, on_test))
    return first, test, has


def _source(evaluation: Evaluation) -> Remarks:
    has_activations = evaluation.view.backbone or evaluation.model.scorer.own_backbone
    return {"covers": "random directions" if has_activations else "noise, for want of a backbone"}


def h_star_random(evaluation: Evaluation) -> Measurement:
    matched_on, scores, has = _random_dictionary(evaluation)
    evaluation.decoded(evaluation.test)  # where the model's own figure is undefined, so is this
    groups = evaluation.test_groups
    thresholds = best_thresholds(matched_on, _match(evaluation).labels) if free_concepts(groups, len(has)) else 0.0
    right = evaluation.task.through_rule(decode(scores, has, groups, thresholds))
    return Measurement.of_accuracy(right, remarks=_source(evaluation))


def auroc_random(evaluation: Evaluation) -> Measurement:
    _, scores, _ = _random_dictionary(evaluation)
    return Measurement.by_concept(areas(scores, evaluation.ranked_truth), remarks=_source(evaluation))
