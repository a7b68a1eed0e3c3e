"""Animals with Attributes 2."""

import os
from pathlib import Path

import numpy as np

from ...common.errors import ElementsError, SettingError
from ...common.images import list_images
from ..annotations import Annotations, Classes, Concepts
from ..concept_columns import spoken
from ..image_files import MAX_IMAGES
from ..originals import Originals, files_in
from .lists import read_pairs, read_wholes, required

CREDIT = (
    'Animals with Attributes 2, by Xian, Lampert, Schiele and Akata, "Zero-Shot Learning: A Comprehensive Evaluation '
    'of the Good, the Bad and the Ugly" (2018), with attributes by Osherson et al. (1991) and Kemp et al. (2006). Each '
    "image has its own licence, which comes with the download."
)


def read_awa2(folder: Path) -> tuple[Originals, Annotations]:
    """Each image has the attributes of its class. The download's own split is by class, so none is taken from it."""
    name = "predicate-matrix-binary.txt"
    path = required(folder, [name, f"Animals_with_Attributes2/{name}"], "AwA2")
    root, matrix = path.parent, read_wholes(path)
    animals, predicates = (list(read_pairs(root / file).values()) for file in ("classes.txt", "predicates.txt"))
    if matrix.shape != (len(animals), len(predicates)) or not np.isin(matrix, (0, 1)).all():
        raise ElementsError(
            f"{path} must hold 0 or 1 for each of {len(animals)} classes and {len(predicates)} predicates. "
            "Download it again."
        )
    images = root / "JPEGImages"
    files, labels = [], []
    for label, animal in enumerate(animals):
        try:
            found = list_images(images / animal, MAX_IMAGES)
        except SettingError:
            raise ElementsError(f"{images / animal} is missing or has no images. Unpack AwA2-data.zip again.") from None
        files += [os.path.relpath(file, images) for file in found]
        labels += [label] * len(found)
    phrases = {predicate: f"an animal: {spoken(predicate)}" for predicate in predicates}
    concepts = Concepts(predicates, matrix.astype(np.int8)[labels], phrases)
    rows = Annotations(concepts, Classes(animals, np.array(labels), matrix == 1), credit=CREDIT)
    return files_in(images, files, str(root / "classes.txt")), rows
