"""The site's CSV, and the data that its script loads on demand. A page at file:// can load only scripts."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from elements_gen.common.files import write_text

from ..metrics.intervals import student_quantile
from ..reports.built_in import BUILT_IN
from ..views.text_tables import write_csv
from .ranking import Standing

FOLDER = "data"
_QUANTILE_STEPS = 1000


def _record(row: Standing) -> dict[str, Any]:
    entry, outdated = row.entry, row.entry.outdated_metrics
    return {
        "track": entry.track,
        "tier": entry.tier,
        "rank_open": row.rank.get("open"),
        "rank_in_backbone": row.rank.get("backbone"),
        "name": entry.name,
        "backbone": row.exact_backbone,
        "control": entry.control,
        "seeds": len(entry.reports),
        "ranked_by": entry.ranked_by,
        "low": row.figure.low,
        "high": row.figure.high,
        "h_star_low": row.mean.h_star.low,
        "h_star_high": row.mean.h_star.high,
        "status": entry.status,
        "protocol": entry.protocol,
    } | {key: None if key in outdated else row.mean.metric(key).value for key in BUILT_IN}


def _write(out: Path, name: str, value: Any) -> None:
    write_text(out / FOLDER / f"{name}.js", f"loaded[{json.dumps(name)}] = {json.dumps(value)};\n")


def write_data(rows: list[Standing], out: Path, csv: str) -> None:
    write_csv(out / f"{csv}.csv", [_record(row) for row in rows])
    table = (out / f"{csv}.csv").read_bytes().decode()
    _write(out, csv, {"text": table, "keys": [row.key for row in rows]})
    # Student's 95% quantile at even steps of 1 / freedom, in which it is so smooth that straight lines join them.
    inverses = np.linspace(1e-12, 1, _QUANTILE_STEPS + 1)
    _write(out, "quantiles", [student_quantile(0.95, 1 / inverse) for inverse in inverses])
    for row in rows:
        seeds = [report.per_image[row.entry.ranked_by] for report in row.entry.reports]
        _write(out, row.key, {"test": row.mean.provenance.get("test_digest"), "seeds": seeds})
