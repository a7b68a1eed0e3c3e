"""The metrics of unnamed columns. Wide dictionaries match by luck, so a random one stands beside them."""

import torch
from torch import Tensor

from elements_gen import Part

from ...metrics.concepts import auroc_by_concept, best_thresholds
from ...metrics.decoding import decode, free_concepts
from ...metrics.pairing import MOST_COLUMNS, columns_needed, pair_columns
from ...metrics.undefined import Undefined
from ...reports.measurement import Measurement, rounded
from ...reports.records import MatchedColumn, Remarks
from ..concept_scores import Match
from ..evaluation import Evaluation, shared

_MOST_SHOWN_COLUMNS = 48


def _match(evaluation: Evaluation) -> Match:
    if evaluation.model.match is None:
        raise Undefined("The model's columns are named, and were not matched.")
    return evaluation.model.match


def dead_columns(evaluation: Evaluation) -> Measurement:
    match, model = _match(evaluation), evaluation.model
    matched_on, test = model.outputs(match.part).scores, model.outputs(evaluation.test).scores
    is_dead = (matched_on == test[0]).all(dim=0) & (test == test[0]).all(dim=0)
    areas, paired = match.pairing.areas, [column for column in model.matched if column >= 0]
    strongest = (areas - 0.5).abs().amax(dim=1).argsort(descending=True, stable=True)[:_MOST_SHOWN_COLUMNS].tolist()
    shown = list(dict.fromkeys([*paired, *strongest]))[: max(len(paired), _MOST_SHOWN_COLUMNS)]
    pairs = {
        name: MatchedColumn(column=model.columns[column], mirrored=bool(match.pairing.slopes[concept] < 0))
        for concept, (name, column) in enumerate(zip(evaluation.concepts, model.matched, strict=True))
        if column >= 0
    }
    return Measurement(
        is_dead.float().mean(),
        remarks={"columns": len(model.columns), "matched_on": str(match.part)},
        detail={"match": pairs, "match_matrix": {model.columns[column]: rounded(areas[column], 3) for column in shown}},
    )


def columns_per_concept(evaluation: Evaluation) -> Measurement:
    match, model = _match(evaluation), evaluation.model
    test = model.outputs(evaluation.test).scores, evaluation.rows.only_scored(evaluation.truth)
    needed = columns_needed(model.outputs(match.part).scores, match.labels, *test)
    beyond = int((needed > MOST_COLUMNS).sum())
    return Measurement.of_concepts(needed, remarks={"floor": f"{beyond} need over {MOST_COLUMNS}"} if beyond else {})


@shared
def _random_dictionary(evaluation: Evaluation) -> tuple[Tensor, Tensor, Tensor]:
    """Its paired scores (n, K) on the rows matched on and on the test rows, and which concepts have one."""
    match, width = _match(evaluation), len(evaluation.model.columns)

    def scores_of(part: Part) -> Tensor:
        try:
            activations = evaluation.diagnostics.activations(part)
        except Undefined:  # with nothing to project, the columns are noise
            generator = torch.Generator().manual_seed(int(part == evaluation.test))
            noise = torch.randn(len(evaluation.reader.rows(part).ids), width, generator=generator)
            return noise.to(evaluation.device)
        weight = torch.randn(activations.shape[1], width, generator=torch.Generator().manual_seed(0))
        return activations @ weight.to(activations.device)

    matched_on = scores_of(match.part)
    pairing = pair_columns(matched_on, match.labels, "unscaled")
    has = torch.tensor(pairing.columns, device=matched_on.device) >= 0
    first, test = (
        pairing.oriented(scores[:, pairing.columns]) * has for scores in (matched_on, scores_of(evaluation.test))
    )
    return first, test, has


def _source(evaluation: Evaluation) -> Remarks:
    has_activations = evaluation.view.backbone or evaluation.model.scorer.own_backbone
    return {"covers": "random directions" if has_activations else "noise, for want of a backbone"}


def h_star_random(evaluation: Evaluation) -> Measurement:
    matched_on, scores, has = _random_dictionary(evaluation)
    groups = evaluation.test_groups
    thresholds = best_thresholds(matched_on, _match(evaluation).labels) if free_concepts(groups, len(has)) else 0.0
    right = evaluation.task.through_rule(decode(scores, has, groups, thresholds))
    return Measurement.of_accuracy(right, remarks=_source(evaluation))


def auroc_random(evaluation: Evaluation) -> Measurement:
    _, scores, _ = _random_dictionary(evaluation)
    areas = auroc_by_concept(scores, evaluation.rows.only_scored(evaluation.truth))
    return Measurement.of_concepts(areas, remarks=_source(evaluation))
