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
from .scenes import DIRECTIONS, GROUND, OBJECT, Scenes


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
        self._looks = [self.domain.look(ties) for ties in range(1 << len(self.domain.ties))]
        self._slots = self.domain.most_objects
        self.photos: tuple[str, ...] = ()
        self._photo_ranges = {}
        for folder in dict.fromkeys(look.background.photos for look in self._looks):
            if folder:
                first = len(self.photos)
                self.photos += list_photos(folder)
                self._photo_ranges[folder] = (first, len(self.photos) - 1)

    def __call__(self, rows: np.ndarray | range) -> Scenes:
        rows = np.asarray(rows, dtype=np.int64)
        counts = self.stream.integers("objects", rows, *self.domain.objects)
        types, probe = self._types(rows, counts)
        ties = self._ties(rows, types, counts)
        objects = np.zeros((len(rows), self._slots), dtype=OBJECT)
        ground = np.zeros(len(rows), dtype=GROUND)
        for taken in np.unique(ties):
            part = np.flatnonzero(ties == taken) if self.domain.ties else slice(None)
            objects[part] = self._objects(rows[part], types[part], self._looks[taken])
            ground[part] = self._ground(rows[part], self._looks[taken])
        return Scenes(self.vocabulary, self.image_size, rows, objects, ground, probe, self.photos)

    def _types(self, rows: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each slot's type (n, slots), and each row's probed concept."""
        domain, unprobed = self.domain, np.full(len(rows), -1)
        if domain.one_type:
            skewed = domain.frequencies or domain.correlations
            types = weighted(self.stream.bits("type", rows)[:, 0], self.weights) if skewed else self._dealt(rows)
            return np.repeat(types[:, None], self._slots, axis=1), unprobed
        bits = self.stream.bits("type", rows, self._slots)
        if domain.probe is None:
            return weighted(bits, self.weights), unprobed

        probed = probed_concepts(self.weights, self.vocabulary)
        probe = probed[rows // 2 % len(probed)]
        carrying = np.repeat((rows % 2 == 0)[:, None], self._slots, axis=1)
        if domain.probe == "exists":
            # Earlier slots are placed first and so more freely; the carriers start at a random one.
            turn = (np.arange(self._slots) + self.stream.bits("first carrier", rows)) % counts
            carrying &= turn < self.stream.integers("carriers", rows, *domain.carriers)
        types = np.zeros_like(bits)
        for concept in np.unique(probe):
            carries, own = self.vocabulary.carries[:, concept], probe == concept
            positive, negative = (weighted(bits[own], self.weights * side) for side in (carries, ~carries))
            types[own] = np.where(carrying[own], positive, negative)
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
        for number, tie in enumerate(self.domain.ties):
            matches = (tie.when.types(self.vocabulary)[types] & (np.arange(self._slots) < counts)).any(axis=1)
            rates = np.where(matches, tie.rate, tie.otherwise)[:, None]
            taken |= self.stream.chance(f"tie {number}", rows, rates)[:, 0].astype(np.int64) << number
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
        corners = place(boxes, counts[:, 0], self.stream.bits("place", rows, self._slots), right - left, bottom - top)
        drawn |= {"size": boxes, "x": left + corners[..., 0], "y": top + corners[..., 1]}
        objects = np.empty(types.shape, dtype=OBJECT)
        objects["type"] = np.where(np.arange(self._slots) < counts, types, -1)
        for name, values in drawn.items():
            objects[name] = values
        return objects

    def _ground(self, rows: np.ndarray, look: Look) -> np.ndarray:
        background = look.background
        ground = np.zeros(len(rows), dtype=GROUND)
        colors = np.array([rgb(color) for color in background.color])
        ground["color"] = colors[self.stream.integers("ground", rows, 0, len(colors) - 1)[:, 0]]
        if background.gradient:
            ground["gradient"] = rgb(background.gradient)
            ground["direction"] = self.stream.integers("direction", rows, 1, len(DIRECTIONS) - 1)[:, 0]
        photos = self._photo_ranges[background.photos] if background.photos else (-1, -1)
        ground["photo"] = self.stream.integers("photo", rows, *photos)[:, 0]
        ground["clutter"] = background.clutter
        ground["seed"] = self.stream.bits("ground seed", rows)[:, 0]
        ground["strength"] = thousandths(background.strength)
        ground["noise"], ground["blur"] = thousandths(look.noise), thousandths(look.blur)
        return ground
