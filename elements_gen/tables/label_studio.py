"""What Label Studio adds to the labels that it exports."""

import numpy as np

from ..common.errors import ElementsError
from .raw_table import Column, RawTable

_ALWAYS = {"annotation_id", "annotator", "created_at", "updated_at", "lead_time"}
_AT_TIMES = {"id", "agreement", "was_cancelled"}


def bookkeeping(raw: RawTable) -> list[Column]:
    """The columns that are about the annotating, if the table is such an export. Rows without one are refused."""
    columns = {column.heading: column for column in raw.columns if column.heading in _ALWAYS | _AT_TIMES}
    if not columns.keys() >= _ALWAYS:
        return []
    is_skipped = np.isnan(raw.numbers_of(columns["annotation_id"]))
    if "was_cancelled" in columns:
        is_skipped |= raw.numbers_of(columns["was_cancelled"]) == 1
    if is_skipped.any():
        raise ElementsError(
            f"{raw.source}: {is_skipped.sum():,} of its tasks were skipped or never annotated, first in row "
            f"{is_skipped.argmax() + 1}. Remove those rows, or export only the tasks that were done."
        )
    return list(columns.values())
