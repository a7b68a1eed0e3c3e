"""Reports as rows of plain data, for a data frame or a CSV file."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ..reports.report import Report
from ..reports.report_list import as_reports
from .names import ROLES, backbone_name
from .paper_tables import checked_keys

if TYPE_CHECKING:
    import pandas as pd

_IDENTITY = ("method", "seed", *ROLES)
_SETTING = ("status", "cause", "dataset", "dataset_digest", "split", "code", "backbone", "precision", "protocol")
LIMIT_WORDS = {"≥": "at least", "≤": "at most"}

Columns = dict[str, list[Any]]


def to_frame(
    reports: Report | Iterable[Report], metrics: str | Iterable[str] | None = None, *, intervals: bool = False
) -> "pd.DataFrame":
    """A data frame with one row for each report, and one column for each metric.

    Args:
        reports: One report or several.
        metrics: The keys of the metrics that are wanted; all by default.
        intervals: Add `<key>.low` and `<key>.high` for each metric that has a 95% interval.

    Returns:
        The columns `name`, `method`, `seed`, `trained_on`, `labels` and `on`; the value of each swept setting; the
        metrics, with NaN where null; the verdict, dataset, backbone and protocol; and each option, as `options.<name>`.
        A metric that is only a limit in some row has `<key>.limit` beside it. A setting whose name is taken says where
        it was swept, as in `on.noise` and `labels.error_rate`.
    """
    import pandas as pd

    listed = as_reports(reports)
    keys = _all_keys(listed) if metrics is None else checked_keys(listed, metrics)
    figures = {name: float for key in keys for name in (_column_of(key), f"{key}.low", f"{key}.high")}
    types: dict[str, Any] = figures | {"seed": "Int64"}
    columns = _columns(listed, keys, intervals)
    return pd.DataFrame({name: pd.Series(cells, dtype=types.get(name)) for name, cells in columns.items()})


def report_rows(reports: list[Report]) -> list[dict[str, Any]]:
    """The rows of `to_frame` with its intervals, and None where null."""
    columns = _columns(reports, _all_keys(reports), intervals=True)
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def _all_keys(reports: list[Report]) -> list[str]:
    return list(dict.fromkeys(key for report in reports for key in report.metrics))


def _column_of(key: str) -> str:
    return f"metrics.{key}" if key in (*_IDENTITY, *_SETTING) else key


def _columns(reports: list[Report], keys: list[str], intervals: bool) -> Columns:
    facts = [
        {"split": "test", **report.provenance, **report.verdict, "code": report.provenance.get("run", {}).get("code")}
        | {"backbone": backbone_name(report), "protocol": report.protocol}
        for report in reports
    ]
    columns: Columns = {"name": [report.name for report in reports]}
    columns |= {name: [row.get(name) for row in facts] for name in _IDENTITY}
    columns |= _swept_columns(reports, taken={*columns, *_SETTING, *keys, *_all_keys(reports)})
    for key in keys:
        metrics = [report.metric(key) for report in reports]
        columns[_column_of(key)] = [metric.value for metric in metrics]
        if any(metric.limit for metric in metrics):
            columns[f"{key}.limit"] = [LIMIT_WORDS.get(metric.limit) for metric in metrics]
        if intervals and any(metric.low is not None for metric in metrics):
            columns[f"{key}.low"] = [metric.low for metric in metrics]
            columns[f"{key}.high"] = [metric.high for metric in metrics]
    return columns | {name: [row.get(name) for row in facts] for name in _SETTING} | _option_columns(reports)


def _option_columns(reports: list[Report]) -> Columns:
    """A searched option has its candidates under `search`, and the choice under `options`."""
    columns: Columns = {}
    for row, report in enumerate(reports):
        run = report.provenance.get("run", {})
        kinds: dict[str, dict[str, Any]] = {
            "options": run.get("options", {}),
            "search": run.get("search", {}).get("candidates", {}),
        }
        for kind, values in kinds.items():
            for name, value in values.items():
                cells = columns.setdefault(f"{kind}.{name}", [None] * len(reports))
                cells[row] = json.dumps(value) if isinstance(value, list | dict) else value
    return columns


def _swept_columns(reports: list[Report], taken: set[str]) -> Columns:
    columns: Columns = {}
    for role in ROLES:
        steps = [report.provenance.get("swept", {}).get(role) for report in reports]
        for setting in dict.fromkeys(step["setting"] for step in steps if step):
            name = f"{role}.{setting}" if setting in taken or setting in columns else setting
            columns[name] = [step["value"] if step and step["setting"] == setting else None for step in steps]
    return columns
