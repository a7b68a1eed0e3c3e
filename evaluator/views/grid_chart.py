"""A metric against a swept value or a domain, with a line for each method."""

import math
import textwrap
from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from elements_gen import ElementsError

from ..reports.report import Report
from ..reports.report_list import as_reports
from .charts import GREY, canvas, literal, style
from .names import Role, by_value, differing_settings, method_name, training_role
from .paper_tables import checked_keys, metric_title
from .seed_means import SeedGroup, grouped

_AXIS_TITLES = {"trained_on": "trained on", "labels": "trained with the labels", "on": "tested on"}

_LINES = ("-", ":", "-.", (0, (5, 1, 1, 1, 1, 1)))
_LEVELS = ("--", (0, (8, 4)), (0, (2, 4)), (0, (8, 2, 1, 2)))

Points = list[tuple[float | None, SeedGroup]]
"""Each group at its place on the horizontal axis. One that has none is drawn as a level."""


def plot_grid(
    reports: Report | Iterable[Report], metric: str = "h_star", *, against: Literal["trained_on", "on"] | None = None
) -> Figure:
    """Draw a metric against the swept value, or else the domain, with a line for each method.

    A point is a mean over seeds, and its bar is one sample standard deviation either way. Reports that have no place
    on the axis, such as the oracle's or the task's beside a sweep, are dashed levels.

    Args:
        reports: Such as `run_grid` or `benchmark` returns.
        metric: The metric's key.
        against: `trained_on` for the training domain or label set, or `on` for the domain of the test. By default,
            the one that takes more values.

    Returns:
        The figure. Its `savefig` writes PDF, SVG or PNG.
    """
    listed = as_reports(reports)
    if against not in (None, "trained_on", "on"):
        raise ElementsError(f"`against` must be trained_on or on, not {against!r}.")
    if not listed:
        raise ElementsError("There are no reports to draw.")
    [key], groups = checked_keys(listed, metric), grouped(listed)
    if all(group.mean(key).value is None for group in groups):
        raise ElementsError(f"{key} is null in these reports. {groups[0].mean(key).reason}")
    firsts = [group.first for group in groups]
    is_of_tests = against == "on" if against else len(set(map(_test, firsts))) > len(set(map(_training, firsts)))
    roles: list[Role] = ["on" if is_of_tests else training_role(report) for report in firsts]

    figure, axes = canvas(7, 3.8)
    places, sweeps = _lay_out_axis(axes, firsts, roles)
    lines: dict[str, Points] = {}
    for label, place, group in zip(_line_labels(firsts, sweeps, is_of_tests), places, groups, strict=True):
        lines.setdefault(label, []).append((place, group))
    handles = [_draw_line(axes, lines[label], key, look) for label, look in _looks(lines).items()]
    axes.set_ylabel(literal(metric_title(listed, key)))
    labels = [literal(textwrap.fill(label, 28)) for label in lines]
    figure.legend(handles, labels, loc="outside right center", frameon=False, fontsize=9)
    axes.set_title(_caption(groups, key), size=9, color=GREY, loc="left")
    return figure


def _test(report: Report) -> str:
    return by_value(report, "on")


def _training(report: Report) -> str:
    words = by_value(report, training_role(report))
    if report.provenance.get("labels") and report.provenance.get("trained_on") != "task":
        return f"{words} of {by_value(report, 'trained_on')}"
    return words


def _lay_out_axis(axes: Axes, reports: list[Report], roles: list[Role]) -> tuple[list[float | None], list[str]]:
    """Label the horizontal axis. Gives each report's place, and the name that its line takes from its domain."""
    pairs = list(zip(reports, roles, strict=True))
    names = [_test(report) if role == "on" else _training(report) for report, role in pairs]
    steps = [report.provenance.get("swept", {}).get(role) for report, role in pairs]
    swept = {(role, step["setting"]) for role, step in zip(roles, steps, strict=True) if step}
    values = [step["value"] if step else None for step in steps]
    if len(swept) == 1:
        [(role, setting)] = swept
        axes.set_xlabel(literal(f"{setting} of the {'test' if role == 'on' else 'training'} data"))
        has_several = len({step["sweep"] for step in steps if step}) > 1
        sweeps = [step["sweep"] * has_several if step else name for step, name in zip(steps, names, strict=True)]
        if not any(isinstance(value, str) for value in values):
            return [None if value is None else float(value) for value in values], sweeps
        ticks = [None if value is None else str(value) for value in values]
    else:
        axes.set_xlabel(_AXIS_TITLES[roles[0]] if len(set(roles)) == 1 else "training domain or labels")
        ticks, sweeps = [None if name == "none" else name for name in names], [""] * len(names)
    order = list(dict.fromkeys(tick for tick in ticks if tick is not None))
    slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if sum(map(len, order)) > 40 else {}
    axes.set_xticks(range(len(order)), list(map(literal, order)), **slant)
    return [None if tick is None else order.index(tick) for tick in ticks], sweeps


def _line_labels(reports: list[Report], sweeps: list[str], is_of_tests: bool) -> list[str]:
    """The method, and whatever else differs between the reports that the axis does not show."""
    others = [f"trained on {_training(run)}" if is_of_tests else f"tested on {_test(run)}" for run in reports]
    columns = [list(map(method_name, reports)), sweeps, *differing_settings(reports).values()]
    if len(set(others)) > 1 and any(_training(report) != _test(report) for report in reports):
        columns.append(others)
    return [", ".join(word for word in words if word not in ("", "none")) for words in zip(*columns, strict=True)]


def _looks(lines: dict[str, Points]) -> dict[str, dict[str, Any]]:
    """A colour for each method and setting of its options, and a kind of line for whatever else differs."""
    firsts = [points[0][1].first for points in lines.values()]
    options = differing_settings(firsts).get("options", [""] * len(firsts))
    methods = [(method_name(report), words) for report, words in zip(firsts, options, strict=True)]
    numbers = {method: number for number, method in enumerate(dict.fromkeys(methods))}
    drawn, looks = Counter[Any](), {}
    for (label, points), method in zip(lines.items(), methods, strict=True):
        is_level = all(place is None for place, _ in points)
        kinds = _LEVELS if is_level else _LINES
        number = drawn[method, is_level]
        drawn[method, is_level] += 1
        looks[label] = style(numbers[method]) | {"linestyle": kinds[number % len(kinds)]}
        if number and not is_level:
            looks[label] |= {"marker": style(numbers[method] + number)["marker"], "markerfacecolor": "white"}
    return looks


def _draw_line(axes: Axes, points: Points, key: str, look: dict[str, Any]) -> Any:
    """Gives the line's handle for the legend. A null leaves a gap."""
    handle: Any = None
    drawn = []
    for place, group in points:
        mean, reach = group.mean(key), group.deviation(key) or 0
        value = math.nan if mean.value is None else mean.value
        if place is None:
            handle = axes.axhline(value, color=look["color"], linestyle=look["linestyle"], linewidth=1)
            if reach:
                axes.axhspan(value - reach, value + reach, color=look["color"], alpha=0.12, linewidth=0)
        else:
            drawn.append((place, value, reach))
        if mean.limit:
            where: dict[str, Any] = {"xycoords": axes.get_yaxis_transform() if place is None else "data"}
            axes.annotate(mean.limit, (place or 0, value), (5, 4), textcoords="offset points", **where)
    if drawn:
        places, values, reaches = zip(*sorted(drawn, key=lambda point: point[0]), strict=True)
        look = look if len(set(places)) == len(places) else look | {"linestyle": "none"}
        handle = axes.errorbar(places, values, reaches if any(reaches) else None, capsize=3, **look)
    return handle


def _caption(groups: list[SeedGroup], key: str) -> str:
    counts = sorted({len(group.runs) for group in groups if group.first.provenance.get("method") != "oracle"} or {1})
    seeds = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
    caption = "Single runs." if counts == [1] else f"Mean ± standard deviation over {seeds} seeds."
    nulls = sum(group.mean(key).value is None for group in groups)
    return caption + (f" Left out as null: {nulls} of {len(groups)}." if nulls else "")
