"""The rows of one split, as arrays or as an Arrow table."""

import numpy as np
import pyarrow as pa

from ..common.rng import Stream
from ..labels.multilabel import multilabels
from ..rendering import png
from ..rendering.rendering import Painting
from ..scenario.scenario import Scenario
from ..scenes.counterfactuals import counterfactuals
from ..scenes.scenes import Scenes
from .columns import image_column, list_column, objects_column, scene_column
from .digests import Digests, pixel_hash, row_id


class SplitRows:
    """Makes any rows of a split. The folder and the stream both come from here, so they cannot differ."""

    def __init__(self, scenario: Scenario, domain: str, split: str) -> None:
        self.scenario, self.domain, self.split = scenario, domain, split
        self.settings = scenario.domain(domain)
        self.label_sets = scenario.labels if domain == "task" else {}
        self.sample = scenario.sampler(domain, split)

    def labels(self, scenes: Scenes) -> tuple[dict[str, np.ndarray], Scenes | None]:
        """The columns that are neither id, image nor scene; and the counterfactual scenes, if asked for."""
        scenario = self.scenario
        columns: dict[str, np.ndarray] = {
            "label": scenes.label.astype(np.int64),
            "concepts": scenes.concepts.astype(np.int8),
        }
        if scenario.hidden:
            columns["hidden_concepts"] = scenes.hidden_concepts.astype(np.int8)
        for name, label_set in self.label_sets.items():
            corrupt = label_set.corrupter(scenes, Stream(scenario.seed, f"labels {name}", self.split))
            columns[f"concepts_{name}"] = corrupt(scenario.error_factors[name])
        if scenario.multilabel:
            columns["multilabel"] = multilabels(scenario.multilabel, scenes).astype(np.int8)
        if self.settings.probe:
            columns["probe"] = np.array(scenes.vocabulary.concepts)[scenes.probe]
        if not self.settings.counterfactuals:
            return columns, None
        changed, pairs = counterfactuals(scenes, self.sample.weights > 0, self.sample.stream)
        names = np.array([*scenes.vocabulary.all_concepts, ""])
        columns["counterfactual_from"], columns["counterfactual_to"] = names[pairs.T]
        columns["counterfactual_concepts"] = changed.concepts.astype(np.int8)
        return columns, changed

    def table(self, rows: range) -> tuple[pa.Table, Digests]:
        scenes = self.sample(rows)
        labels, changed = self.labels(scenes)
        paintings = {"image": Painting(scenes)}
        if changed:
            paintings["counterfactual_image"] = Painting(changed)
        files: dict[str, list[bytes]] = {}
        hashes: dict[str, list[bytes]] = {}

        def keep(name: str, images: np.ndarray, encoded: list[bytes]) -> None:
            files.setdefault(name, []).extend(encoded)
            hashes.setdefault(name, []).extend(map(pixel_hash, images))

        for part in paintings["image"].slices():
            for name, painting in paintings.items():
                pixels = painting.pixels(part)
                keep(name, pixels, png.encode(painting, part, pixels))
            if self.settings.masks:
                masks = paintings["image"].masks(part)
                keep("mask", masks, png.encode_planes(masks))

        ids = [row_id(self.domain, self.split, *row) for row in zip(rows, hashes["image"], strict=True)]
        columns = {"id": pa.array(ids), "image": image_column(files.pop("image"))}
        columns |= {
            name: list_column(values) if values.ndim == 2 else pa.array(values) for name, values in labels.items()
        }
        columns |= {"objects": objects_column(scenes), "scene": scene_column(scenes)}
        columns |= {name: image_column(encoded) for name, encoded in files.items()}
        return pa.table(columns), Digests.of(rows, hashes, labels)
