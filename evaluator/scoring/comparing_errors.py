"""The causes that show in where a model errs: where ties part, away from its training domain, or more than probes."""

import math

import numpy as np
import torch
from torch import Tensor

from elements_gen import Part

from ..metrics.decoding import Groups, decode
from ..metrics.undefined import Undefined
from .case import Case, Finding
from .evaluation import Evaluation

LOOK_AT_THE_FIT = "Look at the method, its options and its training rows. `pcbm` on the task shows what is possible."
CLEARLY_WORSE = 0.01
"""In the share of wrong concepts, and besides by two standard errors."""
_FEWEST_PARTED, _FEWEST_USUAL = 5, 10


def _wrong_shares(case: Case, domain: str) -> np.ndarray:
    """For each test image (n,) of `domain`, the share of the concepts at fault that are wrong, or else NaN."""
    evaluation = case.evaluation
    part = evaluation.reader.require(domain, evaluation.test.split)
    scores, thresholds = evaluation.model.of(part), evaluation.thresholds.each
    decided = [decode(scores, evaluation.model.has, groups, thresholds) for groups in _ways_to_decode(evaluation)]
    return _wrong_among(case, decided, evaluation.reader.labels(part).masked_fill(thresholds.isnan(), torch.nan))


def _wrong_among(case: Case, decided: list[Tensor], labels: Tensor) -> np.ndarray:
    wrong = torch.stack([(concepts - labels).abs() for concepts in decided]).amax(dim=0)
    return wrong.cpu()[:, case.at_fault].nanmean(dim=1).numpy()


def _ways_to_decode(evaluation: Evaluation) -> list[Groups]:
    """With no groups, which is by threshold; by the top score of each group; or both."""
    if not _both_are_exclusive(evaluation):
        return [[]]
    return [evaluation.groups] if evaluation.model.about.scale == "unscaled" else [evaluation.groups, []]


def _both_are_exclusive(evaluation: Evaluation) -> bool:
    return all(map(evaluation.data.has_exclusive_groups, (evaluation.training.domain, evaluation.test.domain)))


def _what_is_counted(case: Case) -> str:
    """Words for `_wrong_shares`."""
    concepts = "the concepts" if case.at_fault.all() else "the failing concepts"
    if not _both_are_exclusive(case.evaluation):
        return f"{concepts} are wrong"
    if case.evaluation.model.about.scale == "unscaled":
        return f"{concepts} are wrong by their group's top score"
    return f"{concepts} are wrong by threshold or by top score"


def _is_clearly_worse(worse: np.ndarray, better: np.ndarray) -> bool:
    worse, better = worse[~np.isnan(worse)], better[~np.isnan(better)]
    if not len(worse) or not len(better):
        raise Undefined("Too few test images have known concepts to compare errors.")
    standard_error = math.sqrt(worse.var() / len(worse) + better.var() / len(better))
    gap = worse.mean() - better.mean()
    return bool(gap >= max(CLEARLY_WORSE, 2 * standard_error) and worse.mean() >= 1.5 * better.mean())


def tied(case: Case) -> Finding | None:
    evaluation, at_fault = case.evaluation, set(case.names(case.at_fault))
    ties = [tie for tie in evaluation.training.ties if {tie.concept, tie.other.name} & at_fault]
    if not ties:
        return None

    def where_they_part(part: Part) -> np.ndarray:
        """(ties, n)."""
        values = dict(zip(evaluation.concepts, evaluation.reader.rows(part).truth.T.cpu().numpy(), strict=True))
        values |= evaluation.reader.attributes(part)
        return np.array([tie.parts_in(values) for tie in ties])

    by_tie, wrong = where_they_part(evaluation.test), _wrong_shares(case, evaluation.test.domain)
    parted = by_tie.any(axis=0)
    if parted.sum() < _FEWEST_PARTED:
        return None
    usual = wrong[~parted]
    if len(usual) < _FEWEST_USUAL:  # then the training domain may stand for the images in which ties hold
        if where_they_part(evaluation.training.part("train")).any(axis=0).mean() > parted.mean() / 2:
            return None
        usual = _wrong_shares(case, evaluation.training.domain)
    if not _is_clearly_worse(wrong[parted], usual):
        return None
    worst = ties[int((by_tie @ np.nan_to_num(wrong)).argmax())]
    return Finding(
        f"In training, {worst.words()}. Where such ties part, {np.nanmean(wrong[parted]):.0%} of "
        f"{_what_is_counted(case)}, against {np.nanmean(usual):.0%} where they hold.",
        "If you can choose the training data, add the rare combinations.",
    )


def shift(case: Case) -> Finding | None:
    evaluation = case.evaluation
    if evaluation.training.declared_domain in ("none", evaluation.test.domain):
        return None
    home = evaluation.training.domain
    wrong, wrong_at_home = _wrong_shares(case, evaluation.test.domain), _wrong_shares(case, home)
    if not _is_clearly_worse(wrong, wrong_at_home):
        return None
    if step := evaluation.data.swept.get(home):
        home = f"{step['sweep']} at {step['setting']} {step['value']}"
    return Finding(
        f"The model is clearly better in {home}, where it was trained: {np.nanmean(wrong):.0%} of "
        f"{_what_is_counted(case)} here, and {np.nanmean(wrong_at_home):.0%} there.",
        "If you can choose the training data, take images nearer to the test's.",
    )


def weak_fit(case: Case) -> Finding | None:
    """With the reference probes' own activations and true labels, and no shift to blame, only the fit is left."""
    evaluation, training = case.evaluation, case.evaluation.training
    here = evaluation.test.domain
    if training.label_set:
        return None
    (scores, labels), has = case.reference(here), torch.ones_like(evaluation.model.has)
    by_probes = _wrong_among(case, [decode(scores, has, groups) for groups in _ways_to_decode(evaluation)], labels)
    wrong, wrong_at_home = _wrong_shares(case, here), _wrong_shares(case, training.domain)
    if not _is_clearly_worse(wrong, by_probes) or np.nanmean(wrong_at_home) < np.nanmean(wrong) / 1.5:
        return None
    at_home = "" if training.domain == here else f" It does little better in {training.domain}, where it was trained."
    return Finding(
        f"{np.nanmean(wrong):.1%} of {_what_is_counted(case)}, against {np.nanmean(by_probes):.1%} for plain probes "
        f"on the same activations.{at_home}",
        LOOK_AT_THE_FIT,
    )
