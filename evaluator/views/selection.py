"""What to show of reports that hold more than fits."""

from collections.abc import Sequence

from ..reports.report import Report
from .concept_tables import weakest_first


def weakest_concepts(report: Report, most: int) -> list[str]:
    """All concepts in their order; or if there are over `most`, that many of the weakest, weakest first."""
    return list(report.concepts) if len(report.concepts) <= most else weakest_first(report)[:most]


def telling_columns(reports: Sequence[Report], keys: Sequence[str], most: int) -> list[str]:
    """At most `most` of `keys`, none of which is null in all reports.

    Where the concepts do not settle the class, excess and intervention follow h*. Where a rule forgives errors,
    acc exact does.
    """
    added = [] if ceiling_below_one(reports[0]) is None else ["excess", "intervention"]
    if any(report.acc_exact.text() != report.h_star.text() for report in reports):
        added.append("acc_exact")
    after_h_star = keys.index("h_star") + 1
    columns = [*keys[:after_h_star], *added, *keys[after_h_star:]]
    columns = [key for key in columns if any(report.metric(key).value is not None for report in reports)]
    for key in ("d_discriminator", "acc_aux"):
        if len(columns) > most and key in columns:
            columns.remove(key)
    return columns


def ceiling_below_one(report: Report) -> float | None:
    """The ceiling, where it is worth showing."""
    ceiling = report.ceiling.value
    return ceiling if ceiling is not None and ceiling < 1 else None
