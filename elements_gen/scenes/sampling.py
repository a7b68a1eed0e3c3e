"""From a domain's settings to scenes. A row depends only on the seed, the names, its index and those settings."""

import numpy as np

from ..common.photos import list_photos
from ..common.rng import Stream
from ..concepts.colors import thousandths
from ..concepts.vocabulary import Vocabulary
from ..settings.domains import Domain, Look
from .arrays import BACKGROUND, OBJECT, with_background
from .object_types import TypeSampler
from .placement import box_side, place
from .regions import place_in_regions
from .scenes import Classifier, Scenes
from .type_looks import type_looks


class Sampler:
    """Draws any rows of one split, in any order. `Scenario.sampler` makes one for a domain of a scenario.

    Args:
        domain: The settings to draw from. They are not checked here, as those of a `Scenario` are.
        vocabulary: The concepts.
        image_size: The side of an image in pixels.
        stream: The random numbers. Streams that differ in seed, name or split give independent scenes.
        classifier: What gives the scenes their classes. Without one, a class is a type.
    """

    def __init__(
        self,
        domain: Domain,
        vocabulary: Vocabulary,
        image_size: int,
        stream: Stream,
        classifier: Classifier | None = None,
    ) -> None:
        self.domain = domain
        self.vocabulary = vocabulary
        self.image_size = image_size
        self.stream = stream
        self.classifier = classifier
        self._type_looks = type_looks(vocabulary, image_size)
        self._types = TypeSampler(domain, vocabulary, self._type_looks, stream)
        self.weights = self._types.weights
        self._looks = domain.looks
        self._region = domain.region(image_size)
        self.photos: tuple[str, ...] = ()
        self._photo_ranges = {}
        for folder in dict.fromkeys(look.background.photos for look in self._looks):
            if folder:
                first = len(self.photos)
                self.photos += list_photos(folder)
                self._photo_ranges[folder] = (first, len(self.photos) - 1)

    def __call__(self, rows: np.ndarray | range) -> Scenes:
        """Draw scenes.

        Args:
            rows: Their indices in the split.

        Returns:
            One scene for each index.
        """
        rows = np.asarray(rows, dtype=np.int64)
        types, probe = self._types(rows)
        ties = self._ties(rows, types)
        objects = np.zeros(types.shape, dtype=OBJECT)
        backgrounds = np.zeros(len(rows), dtype=BACKGROUND)
        for taken in np.unique(ties):
            part = np.flatnonzero(ties == taken) if self.domain.ties else slice(None)
            objects[part] = self._objects(rows[part], types[part], self._looks[taken])
            backgrounds[part] = self._backgrounds(rows[part], types[part], self._looks[taken])
        return Scenes(
            self.vocabulary,
            self.image_size,
            rows,
            objects,
            backgrounds,
            probe,
            self.photos,
            self.classifier,
            self._region,
        )

    def _ties(self, rows: np.ndarray, types: np.ndarray) -> np.ndarray:
        """One bit for each tie that the row takes."""
        taken = np.zeros(len(rows), dtype=np.int64)
        for number, tie in enumerate(self.domain.ties):
            present = self._present(rows, types, self.domain)
            matches = (tie.when.types(self.vocabulary)[types] & present).any(axis=1)
            rates = np.where(matches, tie.rate, tie.otherwise)[:, None]
            takes_tie = self.stream.chance(f"tie {number}", rows, rates)[:, 0]
            taken[takes_tie] |= 1 << number
        return taken

    def _objects(self, rows: np.ndarray, types: np.ndarray, look: Look) -> np.ndarray:
        ranges = {"body": look.sides(self.image_size), "rotation": look.rotation, "hue_drift": look.hue_drift}
        ranges |= {"phase_x": (0, 999), "phase_y": (0, 999)}
        for name in ("brightness", "color_contrast", "texture_scale", "texture_contrast"):
            low, high = getattr(look, name)
            ranges[name] = (thousandths(low), thousandths(high))
        drawn = {name: self._types.within(name, rows, types, ends) for name, ends in ranges.items()}
        present = self._present(rows, types, look)
        boxes = box_side(drawn["body"], drawn["rotation"])
        if self._type_looks.room is None:
            corners = self._corners(rows, types, boxes, present, look)
        else:
            rooms = box_side(self._type_looks.room[types], drawn["rotation"])
            corners = self._corners(rows, types, rooms, present, look) + (rooms // 2 - boxes // 2)[..., None]
        drawn |= {"size": boxes, "x": corners[..., 0], "y": corners[..., 1]}
        objects = np.empty(types.shape, dtype=OBJECT)
        objects["type"] = np.where(present, types, -1)
        for name, values in drawn.items():
            objects[name] = values
        return objects

    def _present(self, rows: np.ndarray, types: np.ndarray, look: Look) -> np.ndarray:
        """Whether each slot holds an object: (n, slots)."""
        return np.arange(types.shape[1]) < self._types.within("objects", rows, types[:, :1], look.objects)

    def _corners(
        self, rows: np.ndarray, types: np.ndarray, boxes: np.ndarray, present: np.ndarray, look: Look
    ) -> np.ndarray:
        seeds = self.stream.bits("place", rows, types.shape[1])
        if self._type_looks.regions is not None:
            return place_in_regions(boxes, present, self._type_looks.regions[types], seeds)
        left, top, right, bottom = look.position.pixels(self.image_size)
        return place(boxes, present.sum(axis=1), seeds, right - left, bottom - top) + np.array([left, top])

    def _backgrounds(self, rows: np.ndarray, types: np.ndarray, look: Look) -> np.ndarray:
        settings = look.background
        backgrounds = with_background(np.zeros(len(rows), dtype=BACKGROUND), settings, self.stream, rows)
        for number, background in enumerate(self._type_looks.backgrounds):
            has_it = self._type_looks.concept_of("background")[types[:, 0]] == number
            backgrounds[has_it] = with_background(backgrounds[has_it], background, self.stream, rows[has_it])
        photos = self._photo_ranges[settings.photos] if settings.photos else (-1, -1)
        backgrounds["photo"] = self.stream.integers("photo", rows, *photos)[:, 0]
        backgrounds["seed"] = self.stream.bits("ground seed", rows)[:, 0]
        backgrounds["noise"] = thousandths(look.noise)
        backgrounds["blur"] = thousandths(look.blur)
        return backgrounds
