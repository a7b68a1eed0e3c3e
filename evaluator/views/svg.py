"""Charts as inline SVG, in a millisecond each. Text takes the page's colour, and is black in a saved file."""

import math
from collections.abc import Sequence

from markupsafe import Markup, escape

from .chart_kinds import BLUE, COLORS, GREY, ORANGE, Chart, Curves, Dots, HeatMap, Series

_LETTER = 6.8
"""The mean width of a letter, in pixels."""
_LINE = 17
_PLOT = 290
_SHAPES = (
    "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0",
    "m-5-5h10v10h-10z",
    "m0-6.5l6.5 6.5l-6.5 6.5l-6.5-6.5z",
)
_MIDDLE, _END = 'text-anchor="middle"', 'text-anchor="end"'
_FAINT = 'stroke="currentColor" stroke-opacity=".15"'
_DASHED = f'stroke="{GREY}" stroke-dasharray="4 3"'


def _text(x: float, y: float, words: str, options: str = "", turn: int = 0) -> str:
    turned = f' transform="rotate({turn} {x:.1f} {y:.1f})"' if turn else ""
    return f'<text x="{x:.1f}" y="{y:.1f}" dy=".35em" {options}{turned}>{escape(words)}</text>'


def _line(x: float, y: float, to_x: float, to_y: float, options: str) -> str:
    return f'<path d="M{x:.1f} {y:.1f}L{to_x:.1f} {to_y:.1f}" {options}/>'


def _box(x: float, y: float, width: float, height: float, options: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" {options}/>'


def _marker(x: float, y: float, number: int) -> str:
    """Only the first series is filled, so that points in one place all show."""
    color = COLORS[number]
    return f'<path d="M{x:.1f} {y:.1f}{_SHAPES[number]}" stroke="{color}" fill="{"none" if number else color}"/>'


def _width(names: Sequence[str]) -> float:
    return _LETTER * max(map(len, names), default=0)


def _ticks(low: float, high: float, least_step: float = 0) -> list[float]:
    unit = 10 ** math.floor(math.log10((high - low) / 5))
    step = max(least_step, next(unit * size for size in (1, 2, 5, 10) if (high - low) / (unit * size) <= 6))
    return [step * number for number in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]


def _legend(series: Sequence[Series], ceiling: float | None) -> tuple[list[str], float]:
    """One line for each series, and the height at which the plot may start."""
    parts = []
    for number, one in enumerate(series):
        parts += [_marker(32, 10 + _LINE * number, number), _text(46, 10 + _LINE * number, one.label)]
    y = 10 + _LINE * len(series)
    if ceiling is not None:
        parts += [_line(23, y, 41, y, _DASHED), _text(46, y, "ceiling: what the concepts allow")]
        y += _LINE
    return parts, y


def _axis_labels(chart: Chart, x: float, below: float, y: float) -> list[str]:
    return [_text(x, below, chart.x_label, _MIDDLE), _text(8, y, chart.y_label, _MIDDLE, turn=-90)]


def _dots(chart: Dots) -> tuple[list[str], float, float]:
    parts, top = _legend(chart.series, chart.ceiling)
    left, bottom, (low, high) = 34 + _width(chart.rows), top + 20 * len(chart.rows), chart.limits

    def x(value: float) -> float:
        return left + _PLOT * (value - low) / (high - low)

    for tick in _ticks(low, high):
        parts += [_line(x(tick), top, x(tick), bottom, _FAINT), _text(x(tick), bottom + 10, f"{tick:g}", _MIDDLE)]
    rows = [top + 10 + 20 * row for row in range(len(chart.rows))]
    for y, name in zip(rows, chart.rows, strict=True):
        parts += [_text(left - 10, y, name, _END), _line(left, y, left + _PLOT, y, _FAINT)]
    if chart.ceiling is not None:
        parts.append(_line(x(chart.ceiling), top, x(chart.ceiling), bottom, _DASHED))
    for number, series in enumerate(chart.series):
        stroke = f'stroke="{COLORS[number]}" stroke-width="2"'
        parts += [_line(x(start), rows[row], x(end), rows[row], stroke) for row, start, end in series.whiskers()]
        parts += [_marker(x(value), rows[row], number) for row, value in series.points()]
    parts += _axis_labels(chart, left + _PLOT / 2, bottom + 28, (top + bottom) / 2)
    return parts, left + _PLOT + 14, bottom + 40


def _curves(chart: Curves) -> tuple[list[str], float, float]:
    parts, top = _legend(chart.series, chart.ceiling)
    left, width, height = 50, 340, 190
    bottom = top + 6 + height

    def at(step: float, value: float) -> tuple[float, float]:
        return left + width * step / chart.steps, bottom - height * value

    for tick in _ticks(0, 1):
        parts += [_line(*at(0, tick), *at(chart.steps, tick), _FAINT), _text(42, at(0, tick)[1], f"{tick:g}", _END)]
    parts += [_text(at(tick, 0)[0], bottom + 12, f"{tick:g}", _MIDDLE) for tick in _ticks(0, chart.steps, 1)]
    if chart.ceiling is not None:
        parts.append(_line(*at(0, chart.ceiling), *at(chart.steps, chart.ceiling), _DASHED))
    for number, series in enumerate(chart.series):
        points = [at(*point) for point in series.points()]
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        parts.append(f'<polyline points="{path}" fill="none" stroke="{COLORS[number]}" stroke-width="1.5"/>')
        parts += [_marker(*point, number) for point in points[:: max(1, chart.steps // 16)]]
    parts += _axis_labels(chart, left + width / 2, bottom + 30, bottom - height / 2)
    return parts, left + width + 14, bottom + 42


def _fill(strength: float) -> str:
    return f'fill="{BLUE if strength > 0 else ORANGE}" fill-opacity="{abs(strength):.2f}"'


def _colour_bar(chart: HeatMap, left: float, top: float) -> list[str]:
    width, reach = 240, chart.high - chart.low
    shades = [_fill(chart.strength(chart.low + reach * (step + 0.5) / 24)) for step in range(24)]
    parts = [_box(left + 10 * step, top, 10, 10, shade) for step, shade in enumerate(shades)]
    parts.append(_box(left, top, width, 10, f'fill="none" stroke="{GREY}"'))
    for tick in _ticks(chart.low, chart.high):
        parts.append(_text(left + width * (tick - chart.low) / reach, top + 20, f"{tick:g}", _MIDDLE))
    return [*parts, _text(left + width / 2, top + 36, chart.bar_label, _MIDDLE)]


def _heat_map(chart: HeatMap) -> tuple[list[str], float, float]:
    cell_width = 28 if chart.has_figures or len(chart.columns) <= 12 else 12
    cell_height = 22 if chart.has_figures else 16
    left, width, height = 30 + _width(chart.rows), cell_width * len(chart.columns), cell_height * len(chart.rows)
    top = max(2, (_LETTER * len(chart.y_label) - height) / 2)
    parts = [_box(left, top, width, height, f'fill="none" {_FAINT}')]
    for row, values in enumerate(chart.values.tolist()):
        y = top + cell_height * row
        parts.append(_text(left - 6, y + cell_height / 2, chart.rows[row], _END))
        for column, value in enumerate(values):
            x, strength = left + cell_width * column, 0 if math.isnan(value) else chart.strength(value)
            if abs(strength) >= 0.005:
                parts.append(_box(x, y, cell_width, cell_height, _fill(strength)))
            if words := chart.cell_text(value):
                options = f'{_MIDDLE} font-size="10"' + (' fill="#fff"' if strength > 0.7 else "")
                parts.append(_text(x + cell_width / 2, y + cell_height / 2, words, options))
    for row, column in chart.marked:
        corner = left + cell_width * column, top + cell_height * row
        parts.append(_box(*corner, cell_width, cell_height, 'fill="none" stroke="currentColor" stroke-width="2"'))
    for column, name in enumerate(chart.columns):
        parts.append(_text(left + cell_width * (column + 0.5), top + height + 6, name, _END, turn=-90))
    below = top + height + _width(chart.columns) + 18
    middle = left + max(width, 240) / 2
    parts += [*_axis_labels(chart, middle, below, top + height / 2), *_colour_bar(chart, middle - 120, below + 16)]
    return parts, left + max(width, 240) + 18, below + 64


def svg(chart: Chart) -> Markup:
    """The chart as an `<svg>` element, which is also a whole SVG file."""
    if isinstance(chart, HeatMap):
        parts, width, height = _heat_map(chart)
    elif isinstance(chart, Curves):
        parts, width, height = _curves(chart)
    else:
        assert isinstance(chart, Dots)
        parts, width, height = _dots(chart)
    for sentence in chart.left_out:
        parts.append(_text(2, height + 6, sentence, 'opacity=".75"'))
        height += _LINE
    width = max(width, _width(chart.left_out))
    return Markup(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="0 0 {width:.0f} {height:.0f}" style="min-width:{0.68 * width:.0f}px" role="img" '
        f'font-family="Arial, Helvetica, sans-serif" font-size="12" fill="currentColor">'
        f"<title>{escape(chart.title)}</title>{''.join(parts)}</svg>"
    )
