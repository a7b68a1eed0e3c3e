"""Random numbers addressed by row, so that a row never depends on which other rows are drawn.

Everything is integer arithmetic of our own: NumPy promises no stable stream for its distributions.
"""

import hashlib
import json
from dataclasses import dataclass

import numpy as np

_STEP = np.uint64(0x9E3779B97F4A7C15)


def _mix(state: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@dataclass(frozen=True)
class Stream:
    """Draws for one split of the domain or label set `name`.

    Each method gives `slots` draws for each of the row indices `rows`: (n, slots). Each `purpose` gets independent
    numbers.
    """

    seed: int
    name: str
    split: str

    def bits(self, purpose: str, rows: np.ndarray, slots: int = 1) -> np.ndarray:
        """32 random bits each, as int64."""
        address = json.dumps([self.seed, self.name, self.split, purpose]).encode()
        key = np.frombuffer(hashlib.blake2b(address, digest_size=16).digest(), dtype="<u8")
        state = _mix(rows.astype(np.uint64) * _STEP + key[0]) ^ key[1]
        slot_states = state[:, None] + np.arange(slots, dtype=np.uint64) * _STEP
        return (_mix(slot_states) >> np.uint64(32)).astype(np.int64)

    def integers(self, purpose: str, rows: np.ndarray, low: int, high: int, slots: int = 1) -> np.ndarray:
        """Uniform whole numbers from `low` to `high`, both included. Another range gives the same quantiles."""
        if low == high:
            return np.full((len(rows), slots), low, dtype=np.int64)
        return low + (self.bits(purpose, rows, slots) * (high - low + 1) >> 32)

    def chance(self, purpose: str, rows: np.ndarray, rate: float | np.ndarray, slots: int = 1) -> np.ndarray:
        """True with the chance `rate`, which is one number, or one for each row (n, 1)."""
        return self.bits(purpose, rows, slots) < rate * 2.0**32


def weighted(bits: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Turn `bits` into indices, with chances in proportion to whole-number `weights`."""
    ends = np.cumsum(weights)
    return np.searchsorted(ends / ends[-1] * 2.0**32, bits, side="right")
