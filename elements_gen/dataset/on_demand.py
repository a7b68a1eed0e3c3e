"""A split as a map-style dataset that draws its rows on demand."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from ..common.errors import ElementsError, suggestion
from ..rendering.rendering import Painting, render
from ..scenario.loading import ScenarioSource, load_scenario
from .digests import pixel_hash, row_id
from .rows import SplitRows


class SceneDataset:
    """The rows that `generate` would write, with nothing on disk. Hand it to a PyTorch DataLoader as it is.

    An item holds the folder's columns but `objects` and `scene` (see `scenes`). An image is a uint8 array
    (side, side, 3), or whatever `transform` makes of it as a PIL image.

    Args:
        scenario: A file, a built-in name, a mapping with the keys of a file, or a `Scenario`.
        domain: `task`, or the name of an auxiliary domain.
        split: One of the domain's splits.
        transform: Applied to each image and counterfactual image, but not to masks.
    """

    def __init__(
        self,
        scenario: ScenarioSource,
        domain: str = "task",
        split: str = "train",
        transform: Callable[[Image.Image], Any] | None = None,
    ) -> None:
        self.scenario = load_scenario(scenario)
        self.transform = transform
        self._rows = SplitRows(self.scenario, domain.lower(), split.lower())
        splits = self._rows.settings.splits
        if self._rows.split not in splits:
            raise ElementsError(f"The domain {domain} has no split {split}. {suggestion(split, splits)}")
        self.scenes = self._rows.sample
        """A function from row indices to their `Scenes`."""

    def __len__(self) -> int:
        return self._rows.settings.splits[self._rows.split]

    def __getitem__(self, index: int) -> dict[str, Any]:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[dict[str, Any]]:
        """A DataLoader fetches a whole batch through this."""
        all_rows = range(len(self))
        rows = [all_rows[index] for index in indices]
        scenes = self.scenes(np.array(rows))
        labels, changed = self._rows.labels(scenes)
        painting = Painting(scenes)
        images = {"image": painting.pixels()}
        if changed:
            images["counterfactual_image"] = render(changed)
        if self._rows.settings.masks:
            labels["mask"] = painting.masks()
        items = []
        for place, row in enumerate(rows):
            hashed = pixel_hash(images["image"][place])
            item: dict[str, Any] = {"id": row_id(self._rows.domain, self._rows.split, row, hashed)}
            for name, pixels in images.items():
                item[name] = self.transform(Image.fromarray(pixels[place])) if self.transform else pixels[place]
            for name, values in labels.items():
                item[name] = values[place] if values.ndim > 1 else values[place].item()
            items.append(item)
        return items
