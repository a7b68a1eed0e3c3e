"""`ingest`: from one's own images and labels to a dataset folder."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..common.deep_images import checked_range
from ..common.errors import ElementsError
from ..dataset.ingested_manifest import MAX_SIDE, MIN_SIDE
from ..dataset.ingested_reader import IngestedDataset
from .from_python import checked_label_sets
from .from_table import Roles
from .injected_errors import injected_errors
from .layouts import read_layout
from .sources import read_source
from .writing import Job, write_folder


def ingest(
    images: Any = None,
    out: str | Path | None = None,
    *,
    table: Any = None,
    layout: str | None = None,
    majority: bool = False,
    activations: Any = None,
    file: str | None = None,
    concepts: Any = None,
    concept_names: Sequence[str] | None = None,
    classes: Any = None,
    split: Any = None,
    together: Any = None,
    domain: Any = None,
    task: object = None,
    unknown: object = None,
    blank: str | None = None,
    separators: Mapping[str, str] | None = None,
    labels: str | Path | None = None,
    label_sets: Mapping[str, Any] | None = None,
    size: int | None = None,
    pixel_range: Sequence[float] | str | None = None,
    find_copies: bool = True,
    seed: int = 0,
    name: str | None = None,
    credit: str | None = None,
    workers: int | None = None,
) -> IngestedDataset:
    """Make a dataset folder of one's own images. A rerun goes on where a run was cut off.

    Args:
        images: A folder; an array (n, height, width, 3); a list of arrays, Pillow images or paths; or a Hugging Face
            `Dataset` or `DatasetDict`, which is its own table.
        out: A new or empty folder, or a dataset folder to replace.
        table: A file, a data frame or a mapping of columns, with a row for each image.
        layout: `cub`, `celeba` or `awa2`, if `images` is that dataset's folder as it was downloaded.
        majority: Give each CUB image the concepts of its class, as CUB-112 does.
        activations: An array (n, d) in place of `images`.
        file: The column that names the files, if that is in doubt.
        concepts: The columns of concepts; by default all that have no other role. Or an array (n, K) of 0 and 1, with
            -1 where a label is unknown.
        concept_names: The names of that array's columns.
        classes: A column, or a value for each image. By default a class is a combination of the groups.
        split: A column, or a value for each image. Splits that it lacks are drawn from train.
        together: A column, or a value for each image. Rows that share a value stay in one split.
        domain: A column, or a value for each image. Each value is a domain.
        task: The value of `domain` in the rows of the task.
        unknown: A value that marks an unknown label in the table, besides an empty cell.
        blank: What an empty cell of a free concept means: `absent` or `unknown`. It is needed only if in doubt.
        separators: By column, the sign that parts several labels in a cell, or `none`. Likewise only if in doubt.
        labels: A YAML file of a scenario's `labels`: errors to make in the true labels.
        label_sets: Surrogate labels by name, each (n, K) in the order of the images and of the dataset's concepts.
        size: The side at which backbones read the images. By default 224, or less for small images.
        pixel_range: The values of black and white in images of more than 8 bits. By default, the least and greatest.
        find_copies: Whether copies that were resized or saved again are kept in one split, as identical ones are.
        seed: Decides the splits and the order of their rows.
        name: The dataset's name; by default that of `out`.
        credit: Who made the data, and its licence, for the card.
        workers: The number of threads; by default one for each core.

    Returns:
        The finished dataset.
    """
    if out is None:
        raise ElementsError("Name the folder to write with `out`.")
    if (images is None) == (activations is None):
        raise ElementsError("Give either `images` or `activations`.")
    if size is not None and not MIN_SIDE <= size <= MAX_SIDE:
        raise ElementsError(f"--size must be between {MIN_SIDE} and {MAX_SIDE}, not {size}.")
    if majority and (layout or "").lower() != "cub":
        raise ElementsError("--majority goes with --layout cub.")
    out, stated_range = Path(out).expanduser(), checked_range(pixel_range)
    columns = {"classes": classes, "split": split, "together": together, "domain": domain}
    roles, arrays = _roles(concepts, columns)
    roles = replace(roles, file=file, task=_text(task), unknown=_text(unknown), blank=_text(blank))
    roles = replace(roles, separators=separators or {})
    if (domain is None) != (task is None):
        raise ElementsError("--domain and --task go together: a column, and its value in the rows of the task.")

    if layout is None:
        originals, rows = read_source(images, activations, table, roles, arrays, concept_names)
    elif table is None and not arrays and isinstance(images, str | os.PathLike):
        originals, rows = read_layout(layout, Path(images).expanduser(), roles, majority)
    else:
        raise ElementsError("--layout takes a folder, which has its own labels. Leave out --table, or --layout.")

    surrogates = checked_label_sets(label_sets or {}, rows)
    if labels is not None:
        surrogates |= injected_errors(Path(labels).expanduser(), rows, int(seed), taken=surrogates)
    credits = " ".join(filter(None, (rows.credit, credit)))
    job = Job(
        rows,
        surrogates,
        name or out.resolve().name,
        credits,
        size and int(size),
        int(seed),
        stated_range,
        bool(find_copies),
    )
    return write_folder(job, originals, out, workers)


def _text(value: object) -> str | None:
    return None if value is None else str(value).strip()


def _roles(concepts: Any, columns: dict[str, Any]) -> tuple[Roles, dict[str, Any]]:
    """Part the arguments that name columns from those that hold values, which get headings of their own."""
    arrays = {f"`{role}`": values for role, values in columns.items() if not isinstance(values, str | None)}
    headings: dict[str, Any] = {
        role: f"`{role}`" if f"`{role}`" in arrays else values for role, values in columns.items()
    }
    if isinstance(concepts, str):
        concepts = [heading.strip() for heading in concepts.split(",") if heading.strip()]
    is_table = isinstance(concepts, Mapping) or getattr(concepts, "ndim", 1) > 1
    if is_table or (concepts is not None and not all(isinstance(heading, str) for heading in concepts)):
        return Roles(concepts=[], **headings), arrays | {"concepts": concepts}
    return Roles(concepts=None if concepts is None else list(concepts), **headings), arrays
