"""Caltech-UCSD Birds-200-2011."""

from pathlib import Path

import numpy as np

from ...common.errors import ElementsError
from ..annotations import TEST, TRAIN, Annotations, Classes, Concepts
from ..concept_columns import spoken
from ..originals import Originals, files_in
from .lists import look_up, read_pairs, read_wholes, required

CREDIT = (
    "Caltech-UCSD Birds-200-2011, by Wah, Branson, Welinder, Perona and Belongie (2011). The images belong to their "
    "photographers, and are for non-commercial research and education."
)
MAJORITY_CREDIT = 'The labels by class follow Koh et al., "Concept Bottleneck Models" (2020).'
NOT_VISIBLE = 1
FEWEST_CLASSES = 10
FULL_SHAPE = (200, 312)
CUB_112 = (
    *(1, 4, 6, 7, 10, 14, 15, 20, 21, 23, 25, 29, 30, 35, 36, 38, 40, 44, 45, 50, 51, 53, 54, 56, 57, 59, 63, 64),
    *(69, 70, 72, 75, 80, 84, 90, 91, 93, 99, 101, 106, 110, 111, 116, 117, 119, 125, 126, 131, 132, 134, 145, 149),
    *(151, 152, 153, 157, 158, 163, 164, 168, 172, 178, 179, 181, 183, 187, 188, 193, 194, 196, 198, 202, 203, 208),
    *(209, 211, 212, 213, 218, 220, 221, 225, 235, 236, 238, 239, 240, 242, 243, 244, 249, 253, 254, 259, 260, 262),
    *(268, 274, 277, 283, 289, 292, 293, 294, 298, 299, 304, 305, 308, 309, 310, 311),
)
"""The attributes that Koh et al. kept, counted from 0. Their vote was on a random part of train."""


def read_cub(folder: Path, majority: bool) -> tuple[Originals, Annotations]:
    """Labels as each image got them, with "not visible" as unknown; or those of its class's `majority`."""
    listing = required(folder, ["images.txt", "CUB_200_2011/images.txt"], "CUB")
    root = listing.parent
    files, species = read_pairs(listing), read_pairs(root / "classes.txt")
    attributes = read_pairs(required(root, ["attributes.txt", "attributes/attributes.txt", "../attributes.txt"], "CUB"))
    classes = look_up(root / "image_class_labels.txt", files, list(species))
    splits = np.where(look_up(root / "train_test_split.txt", files, ["0", "1"]), TRAIN, TEST)
    present, is_visible = _answers(root / "attributes" / "image_attribute_labels.txt", list(files), list(attributes))

    names, rule = list(attributes.values()), None
    if majority:
        votes = np.where(present, 1, np.where(is_visible, -1, 0))[splits == TRAIN]
        rule, kept = _class_majorities(votes, classes[splits == TRAIN], len(species))
        names, values = [names[column] for column in kept], rule[classes]
    else:
        values = np.where(is_visible, present, -1)
    phrases = {name: f"a bird with {spoken(name.removeprefix('has_').replace('::', ': '))}" for name in names}
    rows = Annotations(
        Concepts(names, values.astype(np.int8), phrases),
        Classes(list(species.values()), classes, rule),
        splits,
        credit=f"{CREDIT} {MAJORITY_CREDIT}" if majority else CREDIT,
    )
    return files_in(root / "images", list(files.values()), str(listing)), rows


def _answers(path: Path, images: list[str], attributes: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Whether each attribute is present in each image, and whether it could be seen. Some lines have an extra cell."""
    image_ids, attribute_ids, answers, certainties = read_wholes(path, range(4)).T
    if not np.isin(answers, (0, 1)).all():
        raise ElementsError(f"{path} is damaged: its third column is not all 0 and 1. Download the file again.")
    rows, columns = _places(image_ids, images), _places(attribute_ids, attributes)
    is_listed = (rows >= 0) & (columns >= 0)
    cells = rows[is_listed], columns[is_listed]
    present, is_visible, is_answered = np.zeros((3, len(images), len(attributes)), bool)
    present[cells], is_visible[cells] = answers[is_listed], certainties[is_listed] != NOT_VISIBLE
    is_answered[cells] = True
    if not is_answered.all():
        row, column = np.argwhere(~is_answered)[0]
        raise ElementsError(
            f"{path} has no line for image {images[row]} and attribute {attributes[column]}. Download the file again."
        )
    return present, is_visible


def _places(ids: np.ndarray, listed_ids: list[str]) -> np.ndarray:
    place_of = {key: place for place, key in enumerate(listed_ids)}
    distinct = np.unique(ids)
    return np.array([place_of.get(str(key), -1) for key in distinct], np.int32)[np.searchsorted(distinct, ids)]


def _class_majorities(votes: np.ndarray, classes: np.ndarray, class_count: int) -> tuple[np.ndarray, list[int]]:
    """The kept attributes of each class, and their columns. `votes` are 1, -1 or 0, and a tie is present."""
    margins = np.zeros((class_count, votes.shape[1]), np.int64)
    np.add.at(margins, classes, votes)
    present = margins >= 0
    counts = present[np.unique(classes)].sum(axis=0)
    kept = list(CUB_112) if present.shape == FULL_SHAPE else np.flatnonzero(counts >= FEWEST_CLASSES).tolist()
    if not kept:
        raise ElementsError(f"No attribute is present in {FEWEST_CLASSES} classes, so --majority would keep none.")
    return present[:, kept], kept
