"""Commands for the paper's studies and for real labellers."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

import evaluator
from elements_gen import ElementsError

from .formats import Format, FormatOption, show_study
from .options import DEFAULT_BACKBONE, Device, Out, Precision, Scheduler


def study(
    name: Annotated[
        str, Argument(help="table, random-projections, shift, mixtures, label-errors, verdicts, leakage or real.")
    ],
    out: Out,
    data: Annotated[str | None, Argument(help="For real: a dataset folder, as `elements ingest` writes one.")] = None,
    seeds: Annotated[int, Option(help="Runs of each fit.")] = 3,
    backbone: Annotated[str, Option(help="A backbone's name.")] = DEFAULT_BACKBONE,
    scenario: Annotated[str, Option(help="The scenario to start from; quick, or incomplete for leakage.")] = "",
    draws: Annotated[
        int | None, Option(help="Draws of random label errors, or planted models; 200 by default.")
    ] = None,
    draw: Annotated[
        int | None, Option(min=0, help="Another number gives other random tasks, errors and models.")
    ] = None,
    label_rows: Annotated[int | None, Option(help="Rows for the real labellers; 540 by default, 0 for none.")] = None,
    image_text_model: Annotated[
        str | None, Option(help="A CLIP or SigLIP model; by default CLIP for table, else SigLIP.")
    ] = None,
    detector: Annotated[str | None, Option(help="An OWL or Grounding DINO model; OWL-ViT by default.")] = None,
    example_model: Annotated[str | None, Option(help="A DINO model; DINOv2 small by default.")] = None,
    form: FormatOption = Format.TABLE,
    scheduler: Scheduler = None,
    device: Device = "auto",
    precision: Precision = "fp32",
) -> None:
    """Run a study, and write its table and figure. A rerun does only what is missing."""
    from ..workflows.studies.runner import Settings, run_study

    optional: dict[str, Any] = {
        "draws": draws,
        "draw": draw,
        "label_rows": label_rows,
        "image_text_model": image_text_model,
        "detector": detector,
        "example_model": example_model,
    }
    given = {key: value for key, value in optional.items() if value is not None}
    result = run_study(name, out, Settings(scenario, backbone, seeds, device, precision, **given), scheduler, data)
    show_study(result, form)
    echo(f"Written: {out / name}.csv, .json, .pdf and .png", err=form != Format.TABLE)


def label(
    data: Annotated[Path, Argument(help="A dataset folder.")],
    model: Annotated[
        str, Option(help="A CLIP, SigLIP, OWL or DINO model (a Hub name, open_clip:NAME or a folder), or a plug-in.")
    ],
    name: Annotated[str, Option(help="The new label set's name.")],
    split: Annotated[list[str] | None, Option(help="SPLIT, or SPLIT=N for its first N rows; train by default.")] = None,
    domain: Annotated[str, Option(help="The domain to label.")] = "task",
    prompts: Annotated[Path | None, Option(help="A YAML file of concept: phrase.")] = None,
    threshold: Annotated[float | None, Option(help="A raw score above this is a 1.")] = None,
    class_prompts: Annotated[bool, Option("--class-prompts", help="Ask only for the true class's concepts.")] = False,
    examples: Annotated[int, Option(min=1, max=100, help="DINO: reference images for each concept.")] = 5,
    device: Device = "auto",
) -> None:
    """Add a model-labelled label set to a dataset. A rerun labels only what is missing."""
    from elements_gen import Dataset

    rows = _rows_by_split(split or ["train"])
    error_rate = evaluator.label(
        Dataset(data),
        model,
        name,
        rows=rows,
        domain=domain,
        prompts_file=prompts,
        threshold=threshold,
        class_prompts=class_prompts,
        examples=examples,
        device=device,
    )
    echo(f"{data / 'labels' / name.lower()}: model-labelled, and {error_rate:.1%} of its labels are wrong")


def _rows_by_split(options: list[str]) -> dict[str, int | None]:
    """From SPLIT=N, or SPLIT for all its rows."""
    rows: dict[str, int | None] = {}
    for option in options:
        split, _, count = option.lower().partition("=")
        if not count:
            rows[split] = None
        elif count.isdecimal() and int(count) > 0:
            rows[split] = int(count)
        else:
            raise ElementsError(f"--split takes a split's name, or NAME=ROWS such as train=500, not {split}={count}.")
    return rows
