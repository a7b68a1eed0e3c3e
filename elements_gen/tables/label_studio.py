"""What Label Studio adds to the labels that it exports."""

import numpy as np

from ..common.errors import ElementsError
from .names import loose_name
from .raw_table import Column, RawTable

_ALWAYS = {"annotationid", "annotator", "createdat", "updatedat", "leadtime"}
_AT_TIMES = {"id", "agreement", "wascancelled"}


def bookkeeping(raw: RawTable) -> list[Column]:
    """The columns that are about the annotating, if the table is such an export. Rows without one are refused."""
    columns = {name: column for column in raw.columns if (name := loose_name(column.heading)) in _ALWAYS | _AT_TIMES}
    if not columns.keys() >= _ALWAYS:
        return []
    is_skipped = np.isnan(raw.numbers_of(columns["annotationid"]))
    if "wascancelled" in columns:
        is_skipped |= raw.numbers_of(columns["wascancelled"]) == 1
    if is_skipped.any():
        raise ElementsError(
            f"{raw.source}: {is_skipped.sum():,} of its tasks were skipped or never annotated, first in row "
            f"{is_skipped.argmax() + 1}. Remove those rows, or export only the tasks that were done."
        )
    return list(columns.values())
