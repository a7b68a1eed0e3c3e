"""Label sets with deliberate errors, for one's own images."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from ..common.errors import ElementsError, SettingError
from ..common.rng import Stream
from ..labels.table_errors import table_labels
from ..scenario.label_files import read_label_sets
from .annotations import Annotations


def injected_errors(path: Path, rows: Annotations, seed: int, taken: Collection[str]) -> dict[str, np.ndarray]:
    """The label sets of the file `path`, each (n, K). Only the task's rows have labels, and count for `error_rate`."""
    concepts, in_task = rows.concepts, np.flatnonzero(rows.domain_of_row == 0)
    label_sets = read_label_sets(path, concepts.names, concepts.groups)
    if clashes := label_sets.keys() & {*rows.domain_names, *taken}:
        raise ElementsError(f"{path}: {min(clashes)} is the name of a domain or of another label set. Rename it.")
    truth, stream = concepts.values[in_task], Stream(seed, "labels", "task")
    try:
        of_the_task = table_labels(label_sets, truth, concepts.names, concepts.groups, in_task, stream)
    except SettingError as error:
        raise ElementsError(f"{path}: {error}") from None
    labels = {name: np.full_like(concepts.values, -1) for name in label_sets}
    for name, values in of_the_task.items():
        labels[name][in_task] = values
    return labels
