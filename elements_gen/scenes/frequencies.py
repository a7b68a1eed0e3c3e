"""How often each object type appears: hold-outs, frequencies and correlations as one table of weights."""

import numpy as np

from ..common.errors import SettingError
from ..concepts.vocabulary import Vocabulary
from ..settings.domains import Domain
from ..settings.patterns import matching

_TOTAL = 2.0**44
_ROUNDS = 2000
_TOLERANCE = 1e-3


def type_weights(domain: Domain, vocabulary: Vocabulary) -> np.ndarray:
    """Whole-number weights (C,), as near to uniform as the settings allow (iterative proportional fitting).

    Whole numbers make every sum exact, whichever order a machine adds them in.
    """
    allowed = np.full(len(vocabulary.classes), not domain.only)
    for number, pattern in enumerate(domain.only):
        allowed |= matching(pattern, vocabulary, "only", number)
    for number, pattern in enumerate(domain.hold_out):
        allowed &= ~matching(pattern, vocabulary, "hold_out", number)
    if not allowed.any():
        raise SettingError("leaves no object type to draw. Hold out less.", "hold_out")

    demands: list[tuple[tuple[str, str | int], np.ndarray, np.ndarray, float]] = []
    for concept, share in sorted(domain.frequencies.items()):
        try:
            carriers = vocabulary.carries[:, vocabulary.column(concept)]
        except SettingError as error:
            raise error.under("frequencies", concept) from None
        demands.append((("frequencies", concept), carriers, ~carriers, share))
    for number, correlation in enumerate(domain.correlations):
        given = matching(correlation.given, vocabulary, "correlations", number, "given")
        then = matching(correlation.then, vocabulary, "correlations", number, "then")
        demands.append((("correlations", number), given & then, given & ~then, correlation.rate))
    if not demands:
        return allowed.astype(np.int64)

    weights = np.floor(allowed * (_TOTAL / allowed.sum()))
    for _ in range(_ROUNDS):
        misses = []
        for _path, yes, no, share in demands:
            has, lacks = weights[yes].sum(), weights[no].sum()
            misses.append(abs(has / (has + lacks) - share) if has + lacks > _TOTAL * 1e-6 else 1.0)
            for side, now, wanted in ((yes, has, share), (no, lacks, 1 - share)):
                if now:
                    weights[side] = np.floor(weights[side] * (wanted * (has + lacks) / now))
        if max(misses) < 1e-7:
            break
    if max(misses) > _TOLERANCE:
        raise SettingError(
            "cannot hold together with the domain's other frequencies, correlations and hold-outs. Loosen one.",
            *demands[int(np.argmax(misses))][0],
        )
    return weights.astype(np.int64)


def probed_concepts(weights: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
    """The concepts that have both positives and negatives among the types that appear."""
    carries = vocabulary.carries[weights > 0]
    return np.flatnonzero(carries.any(axis=0) & ~carries.all(axis=0))
