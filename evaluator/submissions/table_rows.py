"""Finding a dataset's images among the ids of a table."""

import numpy as np

from elements_gen import ElementsError, Part, RowDataset, RowId


class RowIndex:
    """The row of each of a table's ids, whatever its letter case."""

    def __init__(self, source: str, ids: list[str]) -> None:
        self._source = source
        self._rows = {row_id.lower(): row for row, row_id in enumerate(ids)}
        if len(self._rows) < len(ids):
            raise ElementsError(f"{source} has an id twice, in two letter cases. Keep one.")

    def rows_of(self, ids: list[str]) -> np.ndarray:
        """The table's row for each of `ids`, or -1."""
        return np.array([self._rows.get(row_id.lower(), -1) for row_id in ids], dtype=np.int64)

    def require_whole(self, ids: list[str]) -> None:
        """Refuse a table that lacks any of the `ids` of a split."""
        gaps = np.flatnonzero(self.rows_of(ids) < 0)
        if len(gaps):
            first = RowId.parse(ids[gaps[0]])
            assert first is not None
            raise ElementsError(
                f"{self._source} has no row for {len(gaps):,} of {len(ids):,} {first.split} images of {first.domain} "
                f"(first: {first}). Score every image of the split."
            )

    def splits_reached(self, data: RowDataset) -> list[list[str]]:
        """The ids of each split of which the table has a row. An id that is not the dataset's is refused."""
        places = {row_id.rpartition("/")[0] for row_id in self._rows}
        parts = {part for place in places if data.has(*(part := Part(*place.partition("/")[::2])))}
        splits = [data.ids(*part) for part in sorted(parts)]
        known = {row_id.lower() for ids in splits for row_id in ids}
        foreign = [row_id for row_id in self._rows if row_id not in known]
        if not foreign:
            return splits
        first = RowId.parse(foreign[0])
        if first and first.part in parts and first.row < data.split(*first.part).rows:
            cause = "were made for another dataset: the pixels differ"
        else:
            cause = "are not ids of this dataset"
        raise ElementsError(
            f"{self._source}: {len(foreign):,} of its rows {cause} (first: {foreign[0] or 'an empty id'}). "
            f"Score the images of {data}, and copy their `id` column whole."
        )
