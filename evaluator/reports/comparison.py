"""Paired differences between models that were scored on the same images."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from elements_gen import ElementsError

from ..metrics.intervals import combined, difference, over_seeds
from .report import METRICS, Report

Runs = Report | Sequence[Report]
"""One report, or one for each seed of a method."""
OF_THE_DATA = ("d_discriminator", "d_committee", "bound", "error_rate", "rho", "rho_within", "rho_p")
"""These rest on the whole training split, whichever rows a seed drew from it."""


def listed(runs: Runs) -> list[Report]:
    reports = [runs] if isinstance(runs, Report) else list(runs)
    if not reports or len({report.provenance.get("test_digest") for report in reports}) > 1:
        raise ElementsError("The seeds of one method must be at least one report, all on the same test images.")
    return reports


def same_images(first: Runs, second: Runs) -> bool:
    return listed(first)[0].provenance.get("test_digest") == listed(second)[0].provenance.get("test_digest")


def per_image(runs: Runs, key: str) -> np.ndarray:
    """(seeds, n)."""
    return np.stack([report.images(key) for report in listed(runs)])


def compare(first: Runs, second: Runs) -> dict[str, dict[str, Any]]:
    """For each metric that both have: `first`, `second`, their difference as `value`, and its `low` and `high`.

    `over` says what the interval allows for. A metric with no figure for each image has one only if both sides
    have several seeds.
    """
    if not same_images(first, second):
        raise ElementsError("These reports are on different test images. Score both on one dataset and domain.")
    sides = listed(first), listed(second)
    several = min(map(len, sides)) > 1
    found: dict[str, dict[str, Any]] = {}
    for key in METRICS:
        values = [[getattr(report.metrics.get(key), "value", None) for report in side] for side in sides]
        if None in values[0] + values[1]:
            continue
        one, other = (float(np.mean(np.array(side))) for side in values)
        found[key] = {"first": one, "second": other, "value": one - other}
        if all(key in report.per_image for side in sides for report in side):
            _, low, high = difference(per_image(first, key), per_image(second, key)).interval()
            found[key] |= {"low": low, "high": high, "over": "images and seeds" if several else "images"}
        elif several and key not in OF_THE_DATA:
            _, low, high = combined(one, other, over_seeds(*map(np.array, values))).interval()
            found[key] |= {"low": low, "high": high, "over": "seeds"}
    return found
