"""The concepts that a model fails on, and the most wrong images that show each."""

import re
from typing import NamedTuple

from ..reports.records import WrongImage
from ..reports.report import Report


class Failure(NamedTuple):
    concept: str
    is_missing: bool
    images: list[WrongImage]


def _is_wrong_on(concept: str, image: WrongImage) -> bool:
    """With many concepts, an image's `predicted` names only the wrong ones, after "without" and "with"."""
    word = re.compile(rf"(?<![^\s|]){re.escape(concept)}(?![^\s|,;])")
    is_read = bool(word.search(image["predicted"]))
    if image["predicted"].startswith(("without ", "with ")):
        return is_read
    return is_read != bool(word.search(image["true"].partition(" (")[0]))


def failures(report: Report) -> list[Failure]:
    """The concepts that are missing or below the verdict's limits, worst first."""
    missing = report.coverage.remarks.get("missing", [])
    weak = [name for name, row in report.concepts.items() if row.get("status") == "unfaithful" and name not in missing]
    weakest_first = sorted(dict.fromkeys(weak), key=lambda name: report.concepts[name].get("balanced_accuracy") or 0)
    images = report.detail.get("worst_images", [])
    return [
        Failure(name, name in missing, [image for image in images if _is_wrong_on(name, image)])
        for name in (*missing, *weakest_first)
    ]
