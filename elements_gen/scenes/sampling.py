"""From a domain's settings to scenes. A row depends only on the seed, the names, its index and those settings."""

import numpy as np

from ..common.fields import rgb
from ..common.photos import list_photos
from ..common.rng import Stream, weighted
from ..concepts.colors import thousandths
from ..concepts.vocabulary import Vocabulary
from ..settings.domains import Domain, Look
from .frequencies import probed_concepts, type_weights
from .placement import box_side, place
from .scenes import BACKGROUND, DIRECTIONS, OBJECT, Scenes


class Sampler:
    """Draws any rows of one split, in any order. `Scenario.sampler` makes one for a domain of a scenario.

    Args:
        domain: The settings to draw from. They are not checked here, as those of a `Scenario` are.
        vocabulary: The concepts.
        image_size: The side of an image in pixels.
        stream: The random numbers. Streams that differ in seed, name or split give independent scenes.
    """

    def __init__(self, domain: Domain, vocabulary: Vocabulary, image_size: int, stream: Stream) -> None:
        self.domain = domain
        self.vocabulary = vocabulary
        self.image_size = image_size
        self.stream = stream
        self.weights = type_weights(self.domain, self.vocabulary)
        self._looks = domain.looks
        self._slots = self.domain.most_objects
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
        counts = self.stream.integers("objects", rows, *self.domain.objects)
        types, probe = self._types(rows, counts)
        ties = self._ties(rows, types, counts)
        objects = np.zeros((len(rows), self._slots), dtype=OBJECT)
        backgrounds = np.zeros(len(rows), dtype=BACKGROUND)
        for taken in np.unique(ties):
            part = np.flatnonzero(ties == taken) if self.domain.ties else slice(None)
            objects[part] = self._objects(rows[part], types[part], self._looks[taken])
            backgrounds[part] = self._backgrounds(rows[part], self._looks[taken])
        return Scenes(self.vocabulary, self.image_size, rows, objects, backgrounds, probe, self.photos)

    def _types(self, rows: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each slot's type (n, slots), and each row's probed concept or -1."""
        if self.domain.probe:
            return self._probe_types(rows, counts)
        unprobed = np.full(len(rows), -1)
        if self.domain.mixed:
            return weighted(self.stream.bits("type", rows, self._slots), self.weights), unprobed
        if self.domain.frequencies or self.domain.correlations:
            types = weighted(self.stream.bits("type", rows)[:, 0], self.weights)
        else:
            types = self._dealt(rows)
        return np.repeat(types[:, None], self._slots, axis=1), unprobed

    def _probe_types(self, rows: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows come in pairs, a positive and then a negative, that take the concepts in turn."""
        concepts = probed_concepts(self.weights, self.vocabulary)
        probe = concepts[rows // 2 % len(concepts)]
        is_positive = rows % 2 == 0
        carrying = np.repeat(is_positive[:, None], self._slots, axis=1)
        if self.domain.probe == "exists":
            # Earlier slots are placed first and so more freely; the carriers start at a random one.
            turn = (np.arange(self._slots) + self.stream.bits("first carrier", rows)) % counts
            carrying &= turn < self.stream.integers("carriers", rows, *self.domain.carriers)
        bits = self.stream.bits("type", rows, self._slots)
        types = np.zeros_like(bits)
        for concept in np.unique(probe):
            examples = probe == concept
            carries = self.vocabulary.carries[:, concept]
            with_concept = weighted(bits[examples], np.where(carries, self.weights, 0))
            without_concept = weighted(bits[examples], np.where(carries, 0, self.weights))
            types[examples] = np.where(carrying[examples], with_concept, without_concept)
        return types, probe

    def _dealt(self, rows: np.ndarray) -> np.ndarray:
        """Each block of rows is a permutation of the types that appear."""
        allowed = np.flatnonzero(self.weights)
        blocks, block = np.unique(rows // len(allowed), return_inverse=True)
        order = np.argsort(self.stream.bits("deal", blocks, len(allowed)), axis=1, kind="stable")
        return allowed[order[block, rows % len(allowed)]]

    def _ties(self, rows: np.ndarray, types: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """One bit for each tie that the row takes."""
        taken = np.zeros(len(rows), dtype=np.int64)
        present = np.arange(self._slots) < counts
        for number, tie in enumerate(self.domain.ties):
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
        drawn = {name: self.stream.integers(name, rows, *ends, self._slots) for name, ends in ranges.items()}
        counts = self.stream.integers("objects", rows, *look.objects)
        left, top, right, bottom = look.position.pixels(self.image_size)
        boxes = box_side(drawn["body"], drawn["rotation"])
        seeds = self.stream.bits("place", rows, self._slots)
        corners = place(boxes, counts[:, 0], seeds, right - left, bottom - top)
        drawn |= {"size": boxes, "x": left + corners[..., 0], "y": top + corners[..., 1]}
        objects = np.empty(types.shape, dtype=OBJECT)
        objects["type"] = np.where(np.arange(self._slots) < counts, types, -1)
        for name, values in drawn.items():
            objects[name] = values
        return objects

    def _backgrounds(self, rows: np.ndarray, look: Look) -> np.ndarray:
        settings = look.background
        backgrounds = np.zeros(len(rows), dtype=BACKGROUND)
        colors = np.array([rgb(color) for color in settings.color])
        backgrounds["color"] = colors[self.stream.integers("ground", rows, 0, len(colors) - 1)[:, 0]]
        if settings.gradient:
            backgrounds["gradient"] = rgb(settings.gradient)
            backgrounds["direction"] = self.stream.integers("direction", rows, 1, len(DIRECTIONS) - 1)[:, 0]
        photos = self._photo_ranges[settings.photos] if settings.photos else (-1, -1)
        backgrounds["photo"] = self.stream.integers("photo", rows, *photos)[:, 0]
        backgrounds["clutter"] = settings.clutter
        backgrounds["seed"] = self.stream.bits("ground seed", rows)[:, 0]
        backgrounds["strength"] = thousandths(settings.strength)
        backgrounds["noise"] = thousandths(look.noise)
        backgrounds["blur"] = thousandths(look.blur)
        return backgrounds
