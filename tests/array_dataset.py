"""A dataset of arrays in memory, with activations in place of images, for planting any task."""

import hashlib
from types import SimpleNamespace

import numpy as np

from elements_gen import LabelSpace, RowDataset

SPLITS = ("train", "validation", "test", "reference")


class ArrayDataset(RowDataset):
    """The rows are dealt to the splits in turn, by `shares` of ten."""

    name, image_size, domains, has_images = "arrays", 16, ("task",), False

    def __init__(self, activations, concepts, classes, groups=(), class_rule=None, shares=(5, 1, 3, 1), names=None):
        self.arrays = SimpleNamespace(activations=activations.astype(np.float32), concepts=concepts, classes=classes)
        self.digest = hashlib.sha256(b"".join(array.tobytes() for array in vars(self.arrays).values())).hexdigest()
        concept_names = [f"c{number}" for number in range(concepts.shape[1])]
        class_names = names or [f"class {number}" for number in range(classes.max() + 1)]
        self.label_space = LabelSpace(concept_names, class_names, list(groups), class_rule)
        edges = np.cumsum([0, *shares]) * len(classes) // 10
        self.rows = {split: slice(edges[number], edges[number + 1]) for number, split in enumerate(SPLITS)}

    def has(self, domain, split):
        return domain == "task" and split in SPLITS

    def split(self, domain, split):
        return SimpleNamespace(rows=len(self.classes(domain, split)), pixel_digest=split[:2] + self.digest)

    def classes(self, domain, split):
        return self.arrays.classes[self.rows[split]]

    def concepts(self, domain, split, labels=None):
        return self.arrays.concepts[self.rows[split]]

    def stored_activations(self, domain, split):
        return self.arrays.activations[self.rows[split]]

    def images(self, domain, split, rows=None):
        raise AssertionError("This dataset has no images.")


def bird_like(rows, concept_count, class_count, width=512, unknown=0.1, seed=0):
    """Like CUB for each image: rare free concepts that follow the class loosely, and some that are unknown."""
    dice = np.random.default_rng(seed)
    classes = dice.integers(class_count, size=rows)
    chances = np.where(dice.random((class_count, concept_count)) < 0.12, 0.6, 0.03)
    concepts = (dice.random((rows, concept_count)) < chances[classes]).astype(np.int8)
    activations = (
        concepts @ dice.normal(size=(concept_count, width)) + 2 * dice.normal(size=(class_count, width))[classes]
    )
    activations = np.maximum(activations + 6 * dice.normal(size=(rows, width)), 0)
    return ArrayDataset(activations, np.where(dice.random(concepts.shape) < unknown, -1, concepts), classes)
