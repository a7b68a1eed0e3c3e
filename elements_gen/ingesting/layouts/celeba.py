"""CelebFaces Attributes, as its authors, torchvision and the CSV copy lay it out."""

import itertools
from pathlib import Path

import numpy as np

from ...common.errors import ElementsError
from ...tables.keys import named_column
from ...tables.reading import read_raw_table
from ..annotations import Annotations, Classes, Concepts
from ..concept_columns import spoken
from ..originals import Originals, files_in
from .lists import first_of, look_up, required

CREDIT = (
    'CelebA, by Liu, Luo, Wang and Tang, "Deep Learning Face Attributes in the Wild" (2015). It is for non-commercial '
    "research only, and its terms forbid passing it on."
)
_ROOTS = ("", "celeba/", "CelebA/")
_IMAGES = ("img_align_celeba/img_align_celeba", "img_align_celeba", "Img/img_align_celeba")


def _list_places(name: str) -> list[str]:
    return list(map("".join, itertools.product(_ROOTS, ("", "Anno/", "Eval/"), [name], (".txt", ".csv"))))


def read_celeba(folder: Path, class_attribute: str | None) -> tuple[Originals, Annotations]:
    """`class_attribute` becomes the class, and is no concept. The images of one person stay in one split."""
    raw = read_raw_table(required(folder, _list_places("list_attr_celeba"), "CelebA"))
    files, attributes = raw.columns[0].cells(), raw.columns[1:]
    class_column = None if class_attribute is None else named_column(raw, class_attribute)
    signs = raw.take_numbers(attributes, files)
    if not files or not (np.abs(signs) == 1).all() or class_column is raw.columns[0]:
        raise ElementsError(f"{raw.source} must hold a file and then -1 or 1 for each attribute, such as the class.")
    present = (signs == 1).astype(np.int8)

    classes, notes = Classes([], np.full(len(files), -1)), []
    if class_column:
        names = [f"not {class_column.name}", class_column.name]
        classes = Classes(names, present[:, attributes.index(class_column)].astype(np.int64))
    else:
        notes.append("CelebA has no classes of its own. To score them, make an attribute the class: --class Smiling.")
    kept = [place for place, column in enumerate(attributes) if column is not class_column]
    phrases = {attributes[place].name: f"a face: {spoken(attributes[place].name)}" for place in kept}
    splits = look_up(required(folder, _list_places("list_eval_partition"), "CelebA"), files, ["0", "1", "2"])
    identities = first_of(folder, _list_places("identity_CelebA"))
    together = look_up(identities, files) if identities else None
    concepts = Concepts(list(phrases), present[:, kept], phrases)
    places = [root + place for root in _ROOTS for place in _IMAGES]
    images = first_of(folder, places) or folder / "img_align_celeba"
    rows = Annotations(concepts, classes, splits, together, credit=CREDIT, notes=notes)
    return files_in(images, files, raw.source), rows
