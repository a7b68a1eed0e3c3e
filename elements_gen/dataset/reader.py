"""A dataset folder's labels, scenes and images."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..common.errors import ElementsError, suggestion
from ..common.fields import rgb
from ..common.rng import Stream
from ..concepts.colors import is_dark
from ..labels.class_rules import NearestRow
from ..rendering.rendering import RENDERER_VERSION, Painting
from ..scenes.attributes import scene_attributes
from ..scenes.sampling import Sampler
from ..scenes.scenes import Scenes
from ..settings.domains import Domain
from .columns import matrix, read_scenes
from .decoding import decode_images
from .folder_files import FolderFiles
from .row_dataset import LabelSpace
from .rows import has_pixels

_STATISTICS = ("hold_out", "only", "correlations", "frequencies", "ties")


class Dataset(FolderFiles):
    """A complete dataset folder, as it was when it was opened.

    If the folder is regenerated meanwhile, a read gives the rows of the earlier manifest or raises `ElementsError`.

    Args:
        path: The folder that holds `manifest.json`.
    """

    def __init__(self, path: str | Path) -> None:
        super().__init__(path)
        self.vocabulary = self.manifest.vocabulary
        self.label_space = LabelSpace(
            self.vocabulary.concepts,
            self.vocabulary.classes,
            self.vocabulary.group_columns,
            NearestRow(self.vocabulary.carries),
        )

    def __repr__(self) -> str:
        return f"Dataset({str(self.path)!r})"

    @property
    def label_sets(self) -> list[str]:
        """The names of the scenario's label sets, and then of the added ones."""
        return [*self.manifest.error_rates, *self.added_labels]

    def concepts(self, domain: str, split: str, labels: str | None = None) -> np.ndarray:
        """Read a split's concept labels.

        Args:
            domain: `task`, or the name of an auxiliary domain.
            split: One of the domain's splits.
            labels: The name of a label set. Without one, the labels are the true ones.

        Returns:
            0 or 1 for each row and concept (n, K), and -1 in rows that an added set does not cover.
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
            Each image's class (n,), or -1 where it mixes object types.
        """
        return self.table(domain, split, ["label"])["label"].to_numpy()

    def scored_cells(self, domain: str, split: str) -> np.ndarray:
        """Which labels are fitted and scored. In a probe domain, each row is an example of one concept alone.

        Args:
            domain: `task`, or the name of an auxiliary domain.
            split: One of the domain's splits.

        Returns:
            True or False for each row and concept (n, K).
        """
        if not self.manifest.settings(domain)["probe"]:
            return super().scored_cells(domain, split)
        probed = np.array(self.table(domain, split, ["probe"])["probe"].to_pylist())
        return probed[:, None] == np.array(self.vocabulary.concepts)

    def subgroups(self, domain: str, split: str) -> list[str]:
        """Set rows apart by their background, where the split has both light and dark ones.

        Args:
            domain: `task`, or the name of an auxiliary domain.
            split: One of the domain's splits.

        Returns:
            Words for each row. They are empty if all backgrounds are of one kind.
        """
        colors = self.table(domain, split, ["scene"])["scene"].combine_chunks().field("background").to_pylist()
        dark = is_dark(np.array([rgb(color) for color in colors]))
        if dark.all() or not dark.any():
            return super().subgroups(domain, split)
        return np.where(dark, "on a dark ground", "on a light ground").tolist()

    def can_redraw(self, domain: str) -> bool:
        """Ask whether painting a domain's `scenes` gives its very images.

        Args:
            domain: `task`, or the name of an auxiliary domain.

        Returns:
            False if it stands on photos, or was drawn by another version of the renderer.
        """
        return self.manifest.renderer_version == RENDERER_VERSION and not self.manifest.stands_on_photos(domain)

    def has_exclusive_groups(self, domain: str) -> bool:
        settings = self.manifest.settings(domain)
        return not settings["mixed"] and not settings["probe"]

    def attributes(self, domain: str, split: str) -> dict[str, np.ndarray]:
        return scene_attributes(self.scenes(domain, split))

    def independent_scenes(self, count: int) -> Scenes | None:
        task = self.manifest.settings("task")
        if not self.can_redraw("task") or not any(task.get(key) for key in _STATISTICS):
            return None
        look = Domain.model_validate({key: value for key, value in task.items() if key not in _STATISTICS})
        stream = Stream(self.manifest.scenario["seed"], "task", "independent reference")
        return Sampler(look, self.vocabulary, self.image_size, stream)(range(count))

    def share_scenes(self, first: str, second: str) -> bool:
        first_stream = self.manifest.settings(first)["scenes_of"] or first
        second_stream = self.manifest.settings(second)["scenes_of"] or second
        return first_stream == second_stream

    def scenes(self, domain: str, split: str) -> Scenes:
        """Read a split's scenes. Raises `ElementsError` if any stands on a photo.

        Args:
            domain: `task`, or the name of an auxiliary domain.
            split: One of the domain's splits.

        Returns:
            One scene for each row.
        """
        return read_scenes(self.table(domain, split, ["objects", "scene"]), self.vocabulary, self.image_size)

    def images(
        self, domain: str, split: str, rows: np.ndarray | None = None, *, redraw: bool = True
    ) -> Iterator[np.ndarray]:
        """Read a split's images in order. Each is checked against the hash in its id.

        Args:
            domain: `task`, or the name of an auxiliary domain.
            split: One of the domain's splits.
            rows: Ascending indices of the rows that are wanted; all by default.
            redraw: Paint them again where that gives the same pixels, which is far quicker than decoding PNG.

        Yields:
            Batches (n, side, side, 3) of uint8.
        """
        redraw = redraw and self.can_redraw(domain)
        columns = ["id", "objects", "scene"] if redraw else ["id", "image"]
        batch_rows = 1000 if redraw else self._rows_to_decode_at_once
        end = 0
        for shard in self.shards(domain, split):
            for batch in shard.iter_batches(batch_rows, columns=columns, use_threads=False):
                table = pa.Table.from_batches([batch])
                start = end
                end += len(batch)
                if rows is not None:
                    table = table.take(rows[(rows >= start) & (rows < end)] - start)
                if len(table):
                    yield from self._checked_images(table, redraw)

    def _checked_images(self, table: pa.Table, redraw: bool) -> Iterator[np.ndarray]:
        ids = iter(table["id"].to_pylist())
        if redraw:
            painting = Painting(read_scenes(table, self.vocabulary, self.image_size))
            batches = map(painting.pixels, painting.slices())
        else:
            batches = map(decode_images, [table["image"]])
        for images in batches:
            for image, identifier in zip(images, ids, strict=False):
                if not has_pixels(identifier, image):
                    raise ElementsError(
                        f"{self.path}: the pixels of {identifier} do not match its id. Generate it again."
                    )
            yield images
