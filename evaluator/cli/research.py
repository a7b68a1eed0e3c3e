"""Commands for the paper's studies and for real labellers."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

import evaluator
from elements_gen import Dataset, ElementsError

from ..backbones.spec import DEFAULT_BACKBONE
from .options import Device, Out, Scheduler


def study(
    name: Annotated[str, Argument(help="table, random-projections, shift or label-errors.")],
    out: Out,
    seeds: Annotated[int, Option(help="Runs of each fit.")] = 3,
    backbone: Annotated[str, Option(help="A backbone's name.")] = DEFAULT_BACKBONE,
    scenario: Annotated[str, Option(help="The scenario to start from.")] = "quick",
    draws: Annotated[int | None, Option(help="label-errors: draws of random errors; 200 by default.")] = None,
    label_rows: Annotated[int | None, Option(help="Rows for the real labellers; 540 by default, 0 for none.")] = None,
    image_text_model: Annotated[str | None, Option(help="A CLIP or SigLIP model; SigLIP by default.")] = None,
    detector: Annotated[str | None, Option(help="An OWL or Grounding DINO model; OWL-ViT by default.")] = None,
    example_model: Annotated[str | None, Option(help="A DINO model; DINOv2 small by default.")] = None,
    scheduler: Scheduler = None,
    device: Device = "auto",
) -> None:
    """Run one of the paper's experiments, and write its table and figure. A rerun does only what is missing."""
    from dataclasses import replace

    from ..views.terminal import say, table
    from ..workflows.studies.runner import Settings, run_study

    given = {"draws": draws, "label_rows": label_rows, "image_text_model": image_text_model}
    given |= {"detector": detector, "example_model": example_model}
    settings = replace(Settings(scenario, backbone, seeds, device), **{k: v for k, v in given.items() if v is not None})  # type: ignore[arg-type]
    for title, rows in run_study(name, out, settings, scheduler)["summary"].items():
        if rows:
            words = [number for number, cell in enumerate(rows[0].values()) if isinstance(cell, str)]
            say(f"{title}:", table(list(rows[0]), [list(row.values()) for row in rows], words), "")
    echo(f"Written: {out / name}.csv, .json, .pdf and .png")


def label(
    data: Annotated[Path, Argument(help="A dataset folder.")],
    model: Annotated[str, Option(help="A CLIP, SigLIP, OWL, Grounding DINO or DINO model: a Hub name or a folder.")],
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
    rows: dict[str, int | None] = {}
    for own, _, count in (one.lower().partition("=") for one in split or ["train"]):
        if count and not (count.isdecimal() and int(count)):
            raise ElementsError(f"--split takes a split's name, or NAME=ROWS such as train=500, not {own}={count}.")
        rows[own] = int(count) if count else None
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
