"""How often each object type appears: hold-outs, frequencies and correlations as one table of weights."""

from typing import NamedTuple

import numpy as np

from ..common.errors import SettingError, within_setting
from ..concepts.vocabulary import Vocabulary
from ..settings.domains import Domain
from ..settings.patterns import matching

_TOTAL = 2.0**44
_ROUNDS = 2000
_TOLERANCE = 1e-3


class _Demand(NamedTuple):
    """Of the objects whose type is `counted` or `rest` (T,), `share` must be `counted`."""

    setting: tuple[str, str | int]
    counted: np.ndarray
    rest: np.ndarray
    share: float


def type_weights(domain: Domain, vocabulary: Vocabulary) -> np.ndarray:
    """Whole-number weights (T,), as near to uniform as the settings allow.

    Whole numbers make every sum exact, whichever order a machine adds them in.
    """
    allowed = _allowed_types(domain, vocabulary)
    demands = _demands(domain, vocabulary)
    weights = _fitted_weights(allowed, demands) if demands else allowed
    return weights.astype(np.int64)


def _allowed_types(domain: Domain, vocabulary: Vocabulary) -> np.ndarray:
    allowed = np.full(len(vocabulary.parts), not domain.only)
    for number, pattern in enumerate(domain.only):
        allowed |= matching(pattern, vocabulary, "only", number)
    for number, pattern in enumerate(domain.hold_out):
        allowed &= ~matching(pattern, vocabulary, "hold_out", number)
    if not allowed.any():
        raise SettingError("leaves no object type to draw. Hold out less.", "hold_out")
    return allowed


def _demands(domain: Domain, vocabulary: Vocabulary) -> list[_Demand]:
    demands = []
    for concept, share in sorted(domain.frequencies.items()):
        with within_setting("frequencies", concept):
            carriers = vocabulary.carriers(concept)
        demands.append(_Demand(("frequencies", concept), carriers, ~carriers, share))
    for number, correlation in enumerate(domain.correlations):
        given = matching(correlation.given, vocabulary, "correlations", number, "given")
        then = matching(correlation.then, vocabulary, "correlations", number, "then")
        demands.append(_Demand(("correlations", number), given & then, given & ~then, correlation.rate))
    return demands


def _fitted_weights(allowed: np.ndarray, demands: list[_Demand]) -> np.ndarray:
    """Iterative proportional fitting: meet each demand in turn, until meeting one no longer upsets another."""
    weights = np.floor(allowed * (_TOTAL / allowed.sum()))
    for _ in range(_ROUNDS):
        misses = []
        for demand in demands:
            misses.append(_miss(weights, demand))
            _rescale(weights, demand)
        if max(misses) < 1e-7:
            break
    if max(misses) > _TOLERANCE:
        worst = demands[int(np.argmax(misses))]
        raise SettingError(
            "cannot hold together with the domain's other frequencies, correlations and hold-outs. Loosen one.",
            *worst.setting,
        )
    return weights


def _miss(weights: np.ndarray, demand: _Demand) -> float:
    """How far the share is from the demand. It is 1 if the types concerned have all but vanished."""
    counted = weights[demand.counted].sum()
    total = counted + weights[demand.rest].sum()
    return abs(counted / total - demand.share) if total > _TOTAL * 1e-6 else 1.0


def _rescale(weights: np.ndarray, demand: _Demand) -> None:
    total = weights[demand.counted | demand.rest].sum()
    for types, share in ((demand.counted, demand.share), (demand.rest, 1 - demand.share)):
        current = weights[types].sum()
        if current:
            weights[types] = np.floor(weights[types] * (share * total / current))


def probed_concepts(weights: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
    """The given concepts that have both positives and negatives among the types that appear."""
    carries = vocabulary.carries[weights > 0]
    return np.flatnonzero(carries.any(axis=0) & ~carries.all(axis=0))
