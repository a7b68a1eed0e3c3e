"""Whether scores can be on the scale that is declared for them."""

import numpy as np

from elements_gen import ElementsError

_ROUNDING = 1e-4
_TAIL = 0.01
_SHARE_OF_COLUMNS = 0.3


def check_probabilities(source: str, values: np.ndarray) -> None:
    low, high = float(values.min()), float(values.max())
    if low < -1e-5 or high > 1 + 1e-5:
        raise ElementsError(
            f"{source} is declared as probabilities, but its scores run from {low:.3g} to {high:.3g}. "
            "If they are logits, set scale to logit. If they are percentages, divide them by 100."
        )


def check_logits(source: str, values: np.ndarray) -> None:
    """Refuse `values` (n, K) that are probabilities, log-probabilities or percentages.

    Those have a bound, and pile up against it without ever crossing. Logits have none, so those of a model that calls
    everything absent, or present, either keep away from 0 or stray across it.
    """
    low, high = float(values.min()), float(values.max())
    if low == high:
        return
    if low >= 0 and high <= 1:
        raise ElementsError(
            f"{source} is declared as logits, but all its scores lie between 0 and 1. "
            "Set scale to probability, or to unscaled if 0.5 is no threshold."
        )
    if high <= _ROUNDING and _are_log_probabilities(values):
        raise ElementsError(
            f"{source} is declared as logits, but its scores look like log-probabilities: they reach up to 0 and "
            "never cross it. Give the logits, or take exp and set scale to probability, or set scale to unscaled."
        )
    if low >= 0 and high <= 100 + _ROUNDING and _are_percentages(values):
        raise ElementsError(
            f"{source} is declared as logits, but its scores look like percentages: they pile up against 0 or 100. "
            "Divide them by 100 and set scale to probability, or set scale to unscaled."
        )


def _are_log_probabilities(values: np.ndarray) -> bool:
    lows, highs = np.quantile(values, [_TAIL, 1 - _TAIL], axis=0)
    piles_up = (highs > np.log(0.85)) & (lows < np.log(0.5))
    return _enough(piles_up) or _are_shares(np.exp(values))


def _are_percentages(values: np.ndarray) -> bool:
    lows, highs = np.quantile(values, [_TAIL, 1 - _TAIL], axis=0)
    nears_both_bounds = (lows < 15) & (highs > 85)
    piles_up_at_0 = (lows < 1) & (highs > 50)
    piles_up_at_100 = (highs > 99) & (lows < 90)
    return _enough(nears_both_bounds | piles_up_at_0 | piles_up_at_100) or _are_shares(values / 100)


def _enough(columns: np.ndarray) -> bool:
    return bool(columns.mean() >= _SHARE_OF_COLUMNS)


def _are_shares(values: np.ndarray) -> bool:
    """Whether every row adds up to one whole number, as softmaxes over groups do however unsure the model is."""
    totals = values.sum(axis=1)
    whole = round(float(totals[0]))
    varies = values.std(axis=0).max() > 10 * np.abs(totals - whole).max()
    return bool(whole >= 1 and varies and np.abs(totals - whole).max() < 1e-3)
