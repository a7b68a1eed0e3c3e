"""The command that makes a dataset folder of one's own images. It does not import torch."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

import elements_gen

from .data import Workers, echo_digest
from .options import Blank, Out, Separators

PixelRange = Annotated[
    str | None, Option(metavar="LOW,HIGH", help="The values of black and white in images of more than 8 bits.")
]


def _column(text: str, *names: str) -> object:
    return Option(*names, help=text, metavar="COLUMN")


def ingest(
    images: Annotated[Path, Argument(help="The folder of images, or with --layout the folder that was downloaded.")],
    out: Out,
    table: Annotated[Path | None, Option(help="CSV, JSON, Parquet or a workbook, with a row for each image.")] = None,
    layout: Annotated[str | None, Option(help="cub, celeba or awa2, in place of --table.")] = None,
    majority: Annotated[bool, Option("--majority", help="Give CUB's images their class's concepts: CUB-112.")] = False,
    concepts: Annotated[str | None, Option(help="Their columns, as A,B,...; by default all others.")] = None,
    classes: Annotated[str | None, _column("The class; by default the combination of the groups.", "--class")] = None,
    split: Annotated[str | None, _column("The splits; drawn by default.")] = None,
    together: Annotated[str | None, _column("Rows that share its value stay in one split.")] = None,
    domain: Annotated[str | None, _column("Each of its values is a domain.")] = None,
    task: Annotated[str | None, Option(help="The value of --domain in the rows of the task.")] = None,
    file: Annotated[str | None, _column("The file names, if that is in doubt.")] = None,
    unknown: Annotated[str | None, Option(help="A value that marks an unknown label, besides an empty cell.")] = None,
    blank: Blank = None,
    separators: Separators = None,
    labels: Annotated[Path | None, Option(help="A YAML file of label errors to make, as in a scenario.")] = None,
    size: Annotated[int | None, Option(help="The side that backbones read; 224, or less for small images.")] = None,
    pixel_range: PixelRange = None,
    find_copies: Annotated[bool, Option(help="Keep resized or saved copies of an image in one split.")] = True,
    seed: Annotated[int, Option(help="Decides the splits and the order of their rows.")] = 0,
    name: Annotated[str | None, Option(help="The dataset's name; by default that of --out.")] = None,
    credit: Annotated[str | None, Option(help="Who made the data, and its licence, for the card.")] = None,
    workers: Workers = None,
) -> None:
    """Make a dataset folder of your own images and labels. A rerun goes on where it was cut off."""
    from elements_gen.tables.label_lists import parse_separators

    data = elements_gen.ingest(
        images,
        out,
        table=table,
        layout=layout,
        majority=majority,
        file=file,
        concepts=concepts,
        classes=classes,
        split=split,
        together=together,
        domain=domain,
        task=task,
        unknown=unknown,
        blank=blank,
        separators=parse_separators(separators or ()),
        labels=labels,
        size=size,
        pixel_range=pixel_range,
        find_copies=find_copies,
        seed=seed,
        name=name,
        credit=credit,
        workers=workers,
    )
    manifest = data.manifest
    rows = sum(split.rows for split in manifest.parts.values())
    classes_found = f"{len(manifest.classes):,} classes" if manifest.classes else "no classes"
    echo(f"{out}: {rows:,} images at {data.image_size} px, {len(manifest.concepts):,} concepts, {classes_found}")
    if manifest.groups:
        echo(f"groups: {', '.join(f'{group} ({len(names)})' for group, names in manifest.groups.items())}")
    for domain_name, splits in manifest.splits.items():
        echo(f"{domain_name}: {', '.join(f'{split_name} {part.rows:,}' for split_name, part in splits.items())}")
    echo_digest(data)
