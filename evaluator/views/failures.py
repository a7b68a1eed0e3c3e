"""The concepts that stand between a model and `faithful`, and the most wrong images that show each."""

import re
from typing import NamedTuple

from ..reports.records import WrongImage
from ..reports.report import Report
from ..reports.verdict import OF_EACH_CONCEPT, some
from .concept_tables import READINGS, concept_figures, weakest_first
from .verdict_words import fails

_FAILING = "Failing concepts"
_MOST_ERRING = 3
_OFTEN_LOSES = 0.95
_NOT_OF_CONCEPTS = {
    "excess": "The fault is leakage: the head gets the class from something other than the concepts.",
    "own head": "The fault is in the model's own head, which makes the wrong class of them.",
}


class Failures(NamedTuple):
    title: str
    words: str
    concepts: list[str]
    """Worst first."""


def failures(report: Report) -> Failures | None:
    """Those that fail; or else why none does, with the undecided or the most wrong. None without a verdict."""
    if not report.verdict or "dataset_digest" not in report.provenance:
        return None
    rows, names, status = concept_figures(report), weakest_first(report), report.verdict.get("status")
    failing = [name for name in names if rows[name].get("status") in ("missing", "unfaithful")]
    undecided = [name for name in names if rows[name].get("status") == "unknown"]
    also = f" Undecided: {len(undecided):,}." if undecided else ""
    if failing:
        return Failures(
            _FAILING, f"Failing: {len(failing):,} of {len(rows):,} concepts.{also} {_lines(report)}", failing
        )
    if status == "unfaithful":
        failed = fails(report)
        faults = [words for title, words in _NOT_OF_CONCEPTS.items() if title in failed]
        if faults and len(faults) == len(failed):
            return Failures(_FAILING, " ".join([f"No concept fails.{also}", *faults]), [])
        erring = [name for name in names if any(rows[name].get(key) not in (None, 1) for key in READINGS)]
        summed = " and ".join(title for title in failed if title not in _NOT_OF_CONCEPTS) or "a mean"
        words = (
            f"No concept fails alone, but together their errors fail {summed}.{also} Those with most errors come first."
        )
        return Failures("Concepts with most errors", " ".join([words, *faults]), erring[:_MOST_ERRING])
    if undecided:
        more = report.verdict.get("more_images")
        need = f" About {more:,} more labelled images may settle the verdict." if more else ""
        words = f"Undecided: {len(undecided):,} of {len(rows):,} concepts.{need} {_lines(report)}"
        return Failures("Undecided concepts", words, undecided)
    return Failures(_FAILING, "No concept fails." if report.protocol < 3 else "Every concept holds.", [])


def _lines(report: Report) -> str:
    lines = [
        f"{terms.title} {terms.line}" for key, terms in OF_EACH_CONCEPT.items() if key != "f1" or report.protocol > 2
    ]
    unjudged = " Protocol 1 did not yet ask that." if report.protocol < 2 else ""
    return f"Each should reach {', '.join(lines[:-1])} and {lines[-1]}.{unjudged}"


def images_wrong_on(concept: str, report: Report) -> list[WrongImage]:
    return [image for image in report.detail.get("worst_images", []) if _is_wrong_on(concept, image)]


def _is_wrong_on(concept: str, image: WrongImage) -> bool:
    """With many concepts, an image's `predicted` names only the wrong ones, after "without" and "with"."""
    word = re.compile(rf"(?<![^\s|]){re.escape(concept)}(?![^\s|,;])")
    is_read = bool(word.search(image["predicted"]))
    if image["predicted"].startswith(("without ", "with ")):
        return is_read
    return is_read != bool(word.search(image["true"].partition(" (")[0]))


def confusions(report: Report, most: int = 5) -> str:
    """The largest in words, and the concepts that suffer from them though their own figures hold."""
    names, matrix = list(report.concepts), report.detail.get("confusion", [])
    cells = [
        (share, true, decoded)
        for true, row in enumerate(matrix)
        for decoded, share in enumerate(row)
        if true != decoded and share and share >= 0.01
    ]
    words = [f"{names[true]} as {names[read]} {share:.0%}" for share, true, read in sorted(cells, reverse=True)[:most]]
    losers = [
        f"{name} ({1 - wins:.0%} of its images)"
        for name, row in report.concepts.items()
        if row.get("status") == "faithful" and (wins := row.get("wins_its_group")) is not None and wins < _OFTEN_LOSES
    ]
    lost = f" These pass by threshold, yet are outscored by a rival: {some(losers)}." if losers else ""
    return f"By each group's top score, it reads {', '.join(words)}.{lost}" if words else ""
