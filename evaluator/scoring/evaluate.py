"""`evaluate`: any kind of model in, a report out."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from elements_gen import DataSource, ElementsError, RowDataset, plain_name, suggestion

from ..backbones.layouts import Layout
from ..backbones.loading import as_spec
from ..backbones.spec import STORED, BackboneSpec
from ..bench.bench import Bench
from ..reports.report import Report
from ..runtime.devices import exact_fp32
from ..submissions.model_outputs import as_names
from ..submissions.models import Intervene, LiveModel, ModelParts
from ..submissions.projection import Projection
from ..submissions.submission import Submission, describe, read_submission
from ..submissions.table_files import frame_table, read_table
from .score import score


def evaluate(
    model: Any,
    data: DataSource | RowDataset | Bench,
    *,
    on: str = "task",
    scale: str | None = None,
    name: str | None = None,
    trained_on: str | None = None,
    labels: str | None = None,
    aliases: Mapping[str, str] | None = None,
    match: bool = False,
    backbone: Any = None,
    layer: str | None = None,
    layout: Layout | None = None,
    concepts: Iterable[str] | None = None,
    classes: Iterable[str | int] | None = None,
    preprocess: Callable[[Image.Image], Any] | None = None,
    intervene: Intervene | None = None,
    id_column: str | None = None,
    save: str | Path | None = None,
    device: str | torch.device = "auto",
    precision: str = "fp32",
) -> Report:
    """Score a model on a dataset's test split.

    Args:
        model: A module or function, a `Submission` or `Projection`, a data frame, or the path of a submission folder
            or a table. A function takes images (n, 3, side, side) in [0, 1]. It returns scores (n, K), or a dict with
            `scores` and perhaps `classes` and `embeddings`. Where the dataset holds activations, it takes those.
        data: A dataset folder, a Hub name, a `Dataset` or a `Bench`.
        on: The domain whose test split is scored.
        scale: logit, probability or unscaled.
        name: A name for the report.
        trained_on: The domain that the model was fitted on, or "none".
        labels: The label set that it was fitted with, if not the true labels.
        aliases: The dataset's name for each concept that the model calls otherwise.
        match: Pair the model's columns with the concepts by what they score, whatever their names and number.
        backbone: A backbone's name, or a module or function of your own that takes the model's inputs.
        layer: The submodule of the backbone, or else of the model, whose output is the activations.
        layout: The order of that output's axes, where it cannot be established: channels_first, channels_last or
            tokens_first.
        concepts: The names of the model's columns, if they are not the dataset's in its order.
        classes: The dataset's name or number for each output of the model's head, likewise.
        preprocess: Makes the model's input from a PIL image.
        intervene: The model's head, as `(embeddings or else scores, truth, corrected) -> class logits`.
        id_column: The column of a table that holds the ids, where that is in doubt.
        save: A folder to write the submission to.
        device: Where the metrics are worked out: auto, cpu, cuda or mps. A module stays where it is.
        precision: fp32, bf16 or fp16, for the model and the backbone.

    Returns:
        The report.
    """
    callers_dtype = torch.get_default_dtype()
    with exact_fp32(), ExitStack() as stack:
        bench = data if isinstance(data, Bench) else Bench(data, None, device=device, precision=precision)
        given = _without_none(scale=scale, name=name, trained_on=trained_on, labels=labels, aliases=aliases)
        given |= {"match": True} if match else {}
        if backbone is not None and not callable(backbone):
            given["backbone"] = as_spec(dict(as_spec(backbone)) | _without_none(layer=layer, layout=layout))
            backbone = layer = layout = None
        elif backbone is None and layer is None and callable(model) and not bench.data.has_images:
            given["backbone"] = as_spec(STORED)
        python_only = _without_none(
            backbone=backbone,
            layer=layer,
            layout=layout,
            concepts=as_names(concepts, "concepts"),
            classes=_class_names(classes, bench.vocabulary.classes),
            preprocess=preprocess,
            intervene=intervene,
        )
        if callable(model) and not isinstance(model, Projection):
            about = describe(**{"name": getattr(model, "__name__", type(model).__name__)} | given)
            python_only.setdefault("concepts", bench.vocabulary.concepts)
            parts = ModelParts(model, **python_only)
            live = LiveModel(parts, len(bench.vocabulary.classes), bench.precision, callers_dtype)
            submission = Submission(about, stack.enter_context(live))
        elif python_only:
            raise ElementsError(f"This `{min(python_only)}` goes with a module or function, which the model is not.")
        else:
            submission = _stored(model, given, bench, id_column)

        report = score(submission, bench, on)
        if save is not None:
            with_pinned_backbone(submission, bench).save(save)
        return report


def with_pinned_backbone(submission: Submission, bench: Bench) -> Submission:
    """The submission with a backbone that leaves nothing open, so that it is scored on the same activations later."""
    return submission.changed(backbone=bench.with_backbone(submission.about.backbone).backbone_spec)


def _without_none(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _class_names(classes: Iterable[str | int] | None, known: list[str]) -> list[str] | None:
    """Where classes are named by numbers, a string is a name and an integer is a place."""
    if isinstance(classes, Iterator):
        classes = list(classes)
    if classes is None or (names := as_names(classes, "classes")) is None:
        return None
    by_name = {plain_name(name): name for name in known}
    by_number = {str(number): name for number, name in enumerate(known)}
    spellings = by_number | by_name if all(isinstance(name, str) for name in classes) else by_name | by_number
    if unknown := [name for name in names if plain_name(name) not in spellings]:
        raise ElementsError(f"classes: {unknown[0]} is not a class of the dataset. {suggestion(unknown[0], known)}")
    return [spellings[plain_name(name)] for name in names]


def _stored(source: Any, given: dict[str, Any], bench: Bench, id_column: str | None) -> Submission:
    """Options fill in what a submission leaves open. They never overrule it, the name aside."""
    if hasattr(source, "iloc"):
        return Submission(describe(**{"name": "scores"} | given), frame_table(source, id_column=id_column))
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if path.is_file() and path.suffix.lower() not in (".yaml", ".yml"):
            return Submission(describe(**{"name": path.stem} | given), read_table(path, id_column=id_column))
        source = read_submission(path, id_column=id_column)
    elif isinstance(source, Projection):
        source = _as_submission(source, given.get("backbone"), bench)
    elif not isinstance(source, Submission):
        raise ElementsError(
            f"A {type(source).__name__} cannot be scored. Give scores as a data frame with an `id` column."
        )
    changed = source.changed(**given)
    for key in given.keys() - {"name"}:
        stated, new = getattr(source.about, key), getattr(changed.about, key)
        if stated and stated != new:
            raise ElementsError(f"{source.about.name} names its own {key}. Edit its submission.yaml to change that.")
    return changed


def _as_submission(projection: Projection, backbone: BackboneSpec | None, bench: Bench) -> Submission:
    backbone = backbone or bench.backbone_spec
    if backbone is None:
        raise ElementsError("A Projection reads a backbone's activations. Pass `backbone`, or a Bench that has one.")
    named = replace(projection, concepts=projection.concepts or bench.vocabulary.concepts)
    return Submission(describe(name="projection", scale=projection.scale, backbone=backbone), named.checked())
