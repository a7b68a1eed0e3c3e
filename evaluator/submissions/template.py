"""A submission folder to fill in."""

import csv
from pathlib import Path

from elements_gen import Dataset, ElementsError, Part, RowDataset
from elements_gen.common.files import is_desktop_litter, write_text
from elements_gen.tables.names import check_concept_names

from .schema import FILE

_TEXT = """\
name: my-cbm
scores: scores.csv    # fill in a score for each image and concept; add a column predicted_class if you have one
scale:                # logit, probability or unscaled

# Each of these adds metrics:
# trained_on: task    # the domain that the model was fitted on: {domains}
# labels: NAME        # the label set that it was fitted with, if not the true labels: {label_sets}
# backbone: timm/resnet18.a1_in1k
# aliases: {{"a round object": circle}}
"""


def parts_to_score(data: RowDataset, trained_on: str | None, test: Part) -> list[Part]:
    """The splits whose scores the metrics of `test` read."""
    data.split(*test)
    wanted = [("task", "train"), ("task", "validation"), test, ((trained_on or "task").lower(), test.split)]
    return [Part(*part) for part in dict.fromkeys(wanted) if data.has(*part)]


def write_template(data: Dataset, parts: list[Part], folder: Path) -> None:
    """Only into a new or empty folder: once filled in, the files are the user's."""
    is_empty = folder.is_dir() and all(is_desktop_litter(path.name) for path in folder.iterdir())
    if folder.exists() and not is_empty:
        raise ElementsError(f"{folder} is not empty. Choose a new or empty folder.")
    check_concept_names(str(data.path), data.label_space.concepts)
    label_sets = ", ".join(data.label_sets) or "this dataset has none"
    write_text(folder / FILE, _TEXT.format(domains=", ".join([*data.domains, "none"]), label_sets=label_sets))
    with (folder / "scores.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", *data.label_space.concepts])
        for part in parts:
            blanks = [""] * len(data.label_space.concepts)
            writer.writerows([identifier, *blanks] for identifier in data.ids(*part))
