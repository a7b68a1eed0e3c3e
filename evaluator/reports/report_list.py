"""Several reports, as our functions return them."""

from collections.abc import Iterable
from typing import Any

from elements_gen import ElementsError
from elements_gen.common.lazy import DISPLAYS

from .report import Report

_MOST_NAMED = 4


class Reports(list[Report]):
    """A list of reports. Jupyter shows it as a table of means over seeds, and a figure."""

    def __repr__(self) -> str:
        names = list(dict.fromkeys(report.name for report in self))
        more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        return f"Reports({len(self)} of {', '.join(names[:_MOST_NAMED])}{more})" if self else "Reports()"

    def _repr_html_(self) -> str | None:
        return DISPLAYS["reports"](self) if self else None

    def __add__(self, other: Any) -> Any:
        return Reports(super().__add__(other))

    def __getitem__(self, place: Any) -> Any:
        found = super().__getitem__(place)
        return Reports(found) if isinstance(place, slice) else found


def as_reports(reports: Report | Iterable[Report]) -> Reports:
    """One report, or several, or lists of them, as one list."""
    if isinstance(reports, Report):
        return Reports([reports])
    if isinstance(reports, str | bytes) or not isinstance(reports, Iterable):
        raise ElementsError(f"A {type(reports).__name__} is no report. Pass reports, such as `evaluate` returns.")
    return Reports(report for item in reports for report in as_reports(item))
