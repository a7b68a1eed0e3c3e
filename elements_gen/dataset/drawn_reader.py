"""The scenes and images of a dataset folder that was drawn from a scenario."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from PIL import Image

from ..common.errors import ElementsError
from ..common.fields import rgb
from ..common.rng import Stream
from ..concepts.colors import is_dark
from ..labels.multilabel import MultilabelClass, multilabels
from ..labels.stated_rules import stated_rule
from ..rendering.rendering import RENDERER_VERSION, Painting
from ..scenario.swept_settings import SweptSetting, swept_settings
from ..scenes.attributes import scene_attributes
from ..scenes.sampling import Sampler
from ..scenes.scenes import Scenes
from ..scenes.type_looks import type_looks
from ..settings.domains import Domain
from .columns import matrix, read_scenes
from .decoding import decode_images
from .digests import has_pixels
from .drawn_manifest import DrawnManifest
from .manifest_file import edited_manifest_error
from .preview import captions, sample_rows
from .reader import Dataset
from .row_dataset import FreshLabels, LabelSpace
from .unsealed import recipe_fits, rows_fit

_STATISTICS = ("hold_out", "only", "correlations", "frequencies", "ties")


class DrawnDataset(Dataset):
    """What `Dataset` gives for a folder that `generate` wrote.

    Args:
        path: The folder that holds `manifest.json`.
    """

    manifest: DrawnManifest

    def __init__(self, path: str | Path) -> None:
        super().__init__(path)
        if self.manifest.seal is None and not self._unsealed_scenario_fits():
            raise edited_manifest_error(self.path)
        self.vocabulary = self.manifest.vocabulary
        self._classifier = self.manifest.classifier
        # Only classes of one's own depend on the domains' settings.
        domains = [self._domain(name) for name in ("task", *self.manifest.scenario["domains"]) if self._has_own_classes]
        self.label_space = LabelSpace(
            self.vocabulary.concepts,
            self.vocabulary.classes,
            self.vocabulary.group_columns,
            stated_rule(self._classifier, self.vocabulary, domains, self.image_size),
            self.vocabulary.phrases,
            self.manifest.multilabel_classes,
            self._partly_hidden_groups(),
        )

    @property
    def swept(self) -> dict[str, SweptSetting]:
        return swept_settings(self.manifest.scenario)

    def _partly_hidden_groups(self) -> list[list[int]]:
        given = self.vocabulary.concepts
        columns = [[given.index(name) for name in group if name in given] for group in self.vocabulary.groups]
        return [group for group in columns if len(group) > 1 and group not in self.vocabulary.group_columns]

    @property
    def _has_own_classes(self) -> bool:
        return bool(self.vocabulary.own_classes)

    def _domain(self, name: str) -> Domain:
        return Domain.model_validate(self.manifest.settings(name))

    def _unsealed_scenario_fits(self) -> bool:
        try:
            if not self.manifest.has_photos:
                return recipe_fits(self.manifest)
            for domain in self.manifest.splits:
                with self._open(self.manifest.first_shard(domain)) as shard:
                    if not rows_fit(self.manifest, domain, shard.read_row_group(0, use_threads=False)):
                        return False
        except ElementsError:
            raise
        except (KeyError, TypeError, ValueError, AttributeError):
            return False
        return True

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
        """Set rows apart by their background, where the split has light and dark ones, or several that are concepts.

        Args:
            domain: `task`, or the name of an auxiliary domain.
            split: One of the domain's splits.

        Returns:
            Words for each row. They are empty if all backgrounds are of one kind, or the class names the kind.
        """
        if group := self.vocabulary.defined_looks.get("background"):
            types = self.scenes(domain, split).objects["type"][:, 0]
            grounds = type_looks(self.vocabulary, self.image_size).concept_of("background")[types]
            if not self._has_own_classes or (grounds == grounds[0]).all():
                return super().subgroups(domain, split)
            return [f"with the {group.name} {group.concepts[number]}" for number in grounds]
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

    def has_classes(self, domain: str) -> bool:
        return self._has_own_classes or self.has_exclusive_groups(domain)

    def hidden_concepts(self, domain: str, split: str) -> np.ndarray:
        """Read the true labels of the concepts that no model is given.

        Args:
            domain: `task`, or the name of an auxiliary domain.
            split: One of the domain's splits.

        Returns:
            0 or 1 for each row and each of `vocabulary.hidden_concepts` (n, H).
        """
        if not self.vocabulary.hidden:
            return np.zeros((self.split(domain, split).rows, 0), dtype=np.int8)
        return matrix(self.table(domain, split, ["hidden_concepts"])["hidden_concepts"])

    def multilabels(self, domain: str, split: str) -> np.ndarray:
        return matrix(self.table(domain, split, ["multilabel"])["multilabel"])

    def samples(self, domain: str, count: int) -> list[tuple[Image.Image, str]]:
        split = next(iter(self.manifest.splits[domain]))
        rows = sample_rows(count, self.split(domain, split).rows, bool(self.manifest.settings(domain)["probe"]))
        return list(zip(self.pictures(domain, split, rows), captions(self.scenes(domain, split)[rows]), strict=True))

    def attributes(self, domain: str, split: str) -> dict[str, np.ndarray]:
        return scene_attributes(self.scenes(domain, split))

    def independent_scenes(self, count: int) -> Scenes | None:
        task = self.manifest.settings("task")
        if not self.can_redraw("task") or not any(task.get(key) for key in _STATISTICS):
            return None
        look = Domain.model_validate({key: value for key, value in task.items() if key not in _STATISTICS})
        stream = Stream(self.manifest.scenario["seed"], "task", "independent reference")
        return Sampler(look, self.vocabulary, self.image_size, stream, self._classifier)(range(count))

    def fresh_labels(self, domain: str, count: int) -> FreshLabels | None:
        if self.manifest.stands_on_photos(domain):  # the folder of photos need not be here
            return None
        stream = Stream(self.manifest.scenario["seed"], domain, "fresh labels")
        scenes = Sampler(self._domain(domain), self.vocabulary, self.image_size, stream, self._classifier)(range(count))
        classes = tuple(map(MultilabelClass.model_validate, self.manifest.scenario.get("multilabel", ())))
        held = multilabels(classes, scenes) if classes else np.zeros((count, 0), dtype=bool)
        return FreshLabels(scenes.concepts, scenes.label, held)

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
        scenes = read_scenes(self.table(domain, split, ["objects", "scene"]), self.vocabulary, self.image_size)
        region = self._domain(domain).region(self.image_size) if self.vocabulary.own_groups else None
        return replace(scenes, classifier=self._classifier, region=region)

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
