"""A dataset folder's ids and labels, wherever its rows came from."""

from collections.abc import Iterator
from pathlib import Path
from typing import Self, cast

import numpy as np

from ..common.errors import ElementsError, suggestion
from ..common.lazy import DISPLAYS
from . import READERS
from .columns import matrix
from .folder_files import FolderFiles
from .manifest_file import read_manifest


class Dataset(FolderFiles):
    """A complete dataset folder, as it was when it was opened.

    If the folder is regenerated meanwhile, a read gives the rows of the earlier manifest or raises `ElementsError`.

    Args:
        path: The folder that holds `manifest.json`.
    """

    def __new__(cls, path: str | Path | None = None) -> Self:
        """As with `pathlib.Path`, the result is of the subclass that suits the folder."""
        if cls is not Dataset or path is None:
            return object.__new__(cls)
        subclass = READERS[read_manifest(Path(path)).command].load()
        return object.__new__(cast(type[Self], subclass))

    def images(self, domain: str, split: str, rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
        raise NotImplementedError("Each kind of folder reads its images in its own way.")

    def __repr__(self) -> str:
        return f"Dataset({str(self.path)!r})"

    def _repr_html_(self) -> str:
        return DISPLAYS["dataset"](self)

    @property
    def label_sets(self) -> list[str]:
        """The names of the label sets in the shards, and then of the added ones."""
        return [*self.manifest.error_rates, *self.added_labels]

    def concepts(self, domain: str, split: str, labels: str | None = None) -> np.ndarray:
        """Read a split's concept labels.

        Args:
            domain: `task`, or the name of an auxiliary domain.
            split: One of the domain's splits.
            labels: The name of a label set. Without one, the labels are the true ones.

        Returns:
            0 or 1 for each row and concept (n, K), and -1 where it is unknown or an added set lacks the row.
        """
        if labels is not None and labels not in self.manifest.error_rates:
            added = self.added_labels.get(labels)
            if added is None:
                self._check_manifest()
                raise ElementsError(f"{self.path} has no label set {labels}. {suggestion(labels, self.label_sets)}")
            return added.concepts(self.ids(domain, split))
        if labels is not None and domain != "task":
            raise ElementsError(f"The label set {labels} belongs to the task domain, not to {domain}.")
        column = "concepts" if labels is None else f"concepts_{labels}"
        return matrix(self.table(domain, split, [column])[column])

    def label_scores(self, domain: str, split: str, labels: str) -> np.ndarray | None:
        """Read the raw scores behind an added label set.

        Args:
            domain: `task`, or the name of an auxiliary domain.
            split: One of the domain's splits.
            labels: The name of the label set.

        Returns:
            (n, K), with NaN in rows that the set does not cover. None if no set of that name was added.
        """
        added = self.added_labels.get(labels)
        return None if added is None else added.scores(self.ids(domain, split))

    def ids(self, domain: str, split: str) -> list[str]:
        """Read a split's row ids.

        Args:
            domain: `task`, or the name of an auxiliary domain.
            split: One of the domain's splits.

        Returns:
            The ids in order, such as `task/test/17-0123abcd`.
        """
        return self.table(domain, split, ["id"])["id"].to_pylist()

    def classes(self, domain: str, split: str) -> np.ndarray:
        """Read a split's classes.

        Args:
            domain: `task`, or the name of an auxiliary domain.
            split: One of the domain's splits.

        Returns:
            Each image's class (n,), or -1 where it is unknown or the image has none.
        """
        return self.table(domain, split, ["label"])["label"].to_numpy()
