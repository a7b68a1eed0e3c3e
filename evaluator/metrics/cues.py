"""Cues: what is true of some images and not of others, such as "red is present" or "the noise is above 0.1"."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

_QUANTILES = np.linspace(0.1, 0.9, 9)


@dataclass(frozen=True)
class Cue:
    name: str
    """A concept, a class, or an attribute of the image."""
    threshold: float | None = None
    """None for a concept or a class."""
    is_class: bool = False

    def holds(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        """For each image (n,), from the `values` of concepts and attributes by name."""
        return values[self.name] > (0.5 if self.threshold is None else self.threshold)

    def words(self, holds: bool = True) -> str:
        if self.is_class:
            return f"the class is {'' if holds else 'not '}{self.name}"
        if self.threshold is None:
            return f"{self.name} is {'present' if holds else 'absent'}"
        return f"{self.name} is {'above' if holds else 'below'} {self.threshold:.3g}"


def attribute_cues(attributes: Mapping[str, np.ndarray]) -> list[Cue]:
    """A cue at each decile of each attribute. Its threshold lies midway between two values that occur."""
    cues = []
    for name, values in attributes.items():
        distinct = np.unique(values)
        for place in np.unique(np.searchsorted(distinct, np.quantile(values, _QUANTILES, method="lower"))):
            if place + 1 < len(distinct):
                cues.append(Cue(name, float(distinct[place] + distinct[place + 1]) / 2))
    return cues


def cue_matrix(cues: list[Cue], values: Mapping[str, np.ndarray]) -> np.ndarray:
    """(n, cues) of 0 and 1."""
    return np.stack([cue.holds(values) for cue in cues], axis=1).astype(np.float32)
