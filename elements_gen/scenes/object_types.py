"""Which types the objects of a scene have, and how many objects there are."""

import numpy as np

from ..common.rng import Stream, weighted
from ..concepts.vocabulary import Vocabulary
from ..settings.domains import Domain
from .frequencies import probed_concepts, type_weights
from .type_looks import TypeLooks


class TypeSampler:
    """The part of a `Sampler` that decides the concepts."""

    def __init__(self, domain: Domain, vocabulary: Vocabulary, looks: TypeLooks, stream: Stream) -> None:
        self._domain, self._vocabulary, self._looks, self._stream = domain, vocabulary, looks, stream
        self.weights = type_weights(domain, vocabulary)
        self.slots = int(looks.ranges["objects"].max()) if "objects" in looks.ranges else domain.most_objects

    def __call__(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each slot's type (n, slots), and each row's probed concept or -1."""
        if self._domain.probe:
            return self._probe_types(rows)
        unprobed = np.full(len(rows), -1)
        if self._domain.mixed:
            bits = self._stream.bits("type", rows, self.slots)
            leaders = weighted(self._stream.bits("leader", rows)[:, 0], self.weights)
            return self._alike(leaders, bits, self.weights), unprobed
        if self._domain.frequencies or self._domain.correlations:
            types = weighted(self._stream.bits("type", rows)[:, 0], self.weights)
        else:
            types = self._dealt(rows)
        return np.repeat(types[:, None], self.slots, axis=1), unprobed

    def within(self, name: str, rows: np.ndarray, types: np.ndarray, ends: tuple[int, int]) -> np.ndarray:
        """A whole number for each of `types` (n, m): in its type's range if a concept sets one, and else in `ends`."""
        if name not in self._looks.ranges:
            return self._stream.integers(name, rows, *ends, types.shape[1])
        low, high = np.moveaxis(self._looks.ranges[name][types], -1, 0)
        return low + (self._stream.bits(name, rows, types.shape[1]) * (high - low + 1) >> 32)

    def _alike(self, leaders: np.ndarray, bits: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Types (n, slots) by `weights`, among those that can be in one image with the row's leader.

        A leader is a type that settles the image's count and background. Where `weights` has no type to go with it,
        any will do.
        """
        kinds = self._looks.image_kind
        if not kinds.any():
            return weighted(bits, weights)
        types = np.zeros_like(bits)
        for kind in np.unique(kinds[leaders]):
            chosen, is_alike = kinds[leaders] == kind, kinds == kind
            types[chosen] = weighted(bits[chosen], is_alike * (weights if weights[is_alike].any() else self.weights))
        return types

    def _probe_types(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows come in pairs, a positive and then a negative, that take the concepts in turn."""
        concepts = probed_concepts(self.weights, self._vocabulary)
        probe = concepts[rows // 2 % len(concepts)]
        is_positive = rows % 2 == 0
        bits = self._stream.bits("type", rows, self.slots)
        with_concept, without_concept = np.zeros_like(bits), np.zeros_like(bits)
        leader_bits = self._stream.bits("leader", rows)[:, 0]
        for concept in np.unique(probe):
            examples = probe == concept
            carries = self._vocabulary.carries[:, concept]
            carriers, others = self.weights * carries, self.weights * ~carries
            leaders = np.zeros(examples.sum(), dtype=np.int64)
            if self._looks.image_kind.any():
                of_carriers, of_others = (weighted(leader_bits[examples], weights) for weights in (carriers, others))
                leaders = np.where(is_positive[examples], of_carriers, of_others)
            with_concept[examples] = self._alike(leaders, bits[examples], carriers)
            without_concept[examples] = self._alike(leaders, bits[examples], others)
        carrying = np.repeat(is_positive[:, None], self.slots, axis=1)
        if self._domain.probe == "exists":
            # Earlier slots are placed first and so more freely; the carriers start at a random one.
            counts = self.within("objects", rows, with_concept[:, :1], self._domain.objects)
            turn = (np.arange(self.slots) + self._stream.bits("first carrier", rows)) % counts
            carrying &= turn < self._stream.integers("carriers", rows, *self._domain.carriers)
        return np.where(carrying, with_concept, without_concept), probe

    def _dealt(self, rows: np.ndarray) -> np.ndarray:
        """Each block of rows is a permutation of the types that appear."""
        allowed = np.flatnonzero(self.weights)
        blocks, block = np.unique(rows // len(allowed), return_inverse=True)
        order = np.argsort(self._stream.bits("deal", blocks, len(allowed)), axis=1, kind="stable")
        return allowed[order[block, rows % len(allowed)]]
