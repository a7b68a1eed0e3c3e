"""`evaluate`: any kind of model in, a report out."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from elements_gen import DataSource, ElementsError, RowDataset

from ..backbones.spec import BackboneSpec, Layout
from ..bench.bench import Bench
from ..reports.records import Run
from ..reports.report import Report
from ..runtime.devices import choose_device, exact_fp32
from ..runtime.fingerprints import recorded_options
from ..submissions.model_inputs import Reads
from ..submissions.model_outputs import unnamed_columns
from ..submissions.models import Intervene
from ..submissions.projection import Projection
from ..submissions.schema import FILE
from ..submissions.submission import Submission, describe, read_submission
from ..submissions.table_files import frame_table, read_table
from .live_submissions import module_submission, named_backbone, save_or_keep_scores
from .score import Metrics, score, scored_part


def evaluate(
    model: Any,
    data: DataSource | RowDataset | Bench,
    *,
    on: str = "task",
    split: str = "test",
    only: str | Iterable[str] | None = None,
    scale: str | None = None,
    name: str | None = None,
    method: str | None = None,
    seed: int | None = None,
    options: Mapping[str, Any] | None = None,
    trained_on: str | None = None,
    labels: str | None = None,
    aliases: Mapping[str, str] | None = None,
    match: bool = False,
    reads: Reads | None = None,
    backbone: Any = None,
    layer: str | None = None,
    layout: Layout | None = None,
    concepts: Iterable[str] | None = None,
    classes: Iterable[str | int] | None = None,
    preprocess: Callable[[Image.Image], Any] | None = None,
    intervene: Intervene | None = None,
    id_column: str | None = None,
    save: str | Path | None = None,
    export: bool = False,
    device: str | torch.device | None = None,
    precision: str | None = None,
) -> Report:
    """Score a model on a dataset's test split, or on another.

    Args:
        model: A module or function, a `Submission` or `Projection`, a data frame, or the path of a submission folder
            or a table. A function takes images (n, 3, side, side) in [0, 1]. It returns scores (n, K), or a dict with
            `scores` and perhaps `classes` and `embeddings`. Where the dataset holds activations, it takes those.
        data: A dataset folder, a Hub name, a `Dataset` or a `Bench`.
        on: The domain that is scored.
        split: Its split. Tune on `validation`, and keep the test for the result.
        only: The keys of the metrics to work out. The report then has no others, and no verdict.
        scale: logit, probability or unscaled.
        name: A name for the report.
        method: The name that the runs of one method share.
        seed: The seed that this run was trained with.
        options: The settings that it was trained with. Runs that differ in them are not seeds of one thing.
        trained_on: The domain that the model was fitted on, or "none".
        labels: The label set that it was fitted with, if not the true labels.
        aliases: The dataset's name for each concept that the model calls otherwise.
        match: Pair the model's columns with the concepts by what they score, whatever their names and number.
        reads: What a module takes, if not images: the named backbone's activations or feature_maps.
        backbone: A backbone's name, or a module or function of your own that takes the model's inputs.
        layer: The submodule of the backbone, or else of the model, whose output is the activations.
        layout: The order of that output's axes, where it cannot be established: channels_first, channels_last or
            tokens_first.
        concepts: The names of the model's columns, if they are not the dataset's in its order.
        classes: The dataset's name or number for each output of the model's head, likewise.
        preprocess: Makes the model's input from a PIL image.
        intervene: The model's head, as `(embeddings or else scores, truth, corrected) -> class logits`. By default, the
            module's own `intervene` method.
        id_column: The column of a table that holds the ids, where that is in doubt.
        save: A folder to write the submission to.
        export: Save a module as ONNX, in place of a table of its scores.
        device: Where the metrics are worked out: auto, cpu, cuda or mps. A module stays where it is.
        precision: fp32 (the default), bf16 or fp16, for the model and the backbone. A `Bench` has its own of both.

    Returns:
        The report.
    """
    if export and save is None:
        raise ElementsError("`export` needs a folder to write to. Pass it as `save`.")
    metrics, bench = Metrics.named(only), _as_bench(data, device, precision)
    given = _without_none(scale=scale, name=name, trained_on=trained_on, labels=labels, aliases=aliases)
    given |= _without_none(method=method, seed=seed, match=match or None)
    if options is not None:
        given["run"] = Run(options=recorded_options(options))
    python_only = _without_none(backbone=backbone, layer=layer, layout=layout, reads=reads, concepts=concepts)
    python_only |= _without_none(classes=classes, preprocess=preprocess, intervene=intervene)
    if callable(model) and not isinstance(model, Projection):
        model, python_only = module_submission(model, bench, export=export, **python_only, **given), {}
        given = {}
    elif backbone is not None and not callable(backbone):
        given["backbone"] = named_backbone(backbone, layer, layout)
        python_only = {key: value for key, value in python_only.items() if key not in ("backbone", "layer", "layout")}
    if python_only:
        raise ElementsError(f"This `{min(python_only)}` goes with a module or function, which the model is not.")

    with exact_fp32():
        submission = _stored(model, given, bench, id_column)
        if export and not submission.scorer.can_be_rerun:
            raise ElementsError("A table of scores cannot be exported. Pass the module, or leave `export` out.")
        with submission.scorer.in_use():
            report = score(submission, bench, scored_part(on, split), metrics)
            if save is not None:
                _save(with_pinned_backbone(submission, bench), bench, Path(save))
        return report


def _as_bench(data: DataSource | RowDataset | Bench, device: str | torch.device | None, precision: str | None) -> Bench:
    if not isinstance(data, Bench):
        return Bench(data, None, device=device or "auto", precision=precision or "fp32")
    if precision not in (None, data.precision):
        raise ElementsError(f"The bench works in {data.precision}, not {precision}. Give `precision` to `Bench`.")
    wanted = data.device if str(device).lower() in ("none", "auto") else choose_device(device or "auto")
    if (wanted.type, wanted.index or 0) != (data.device.type, data.device.index or 0):
        raise ElementsError(f"The bench works on {data.device}, not {device}. Give `device` to `Bench`.")
    return data


def _save(submission: Submission, bench: Bench, folder: Path) -> None:
    """The table of a model that cannot be exported never takes the place of an earlier submission."""
    if (folder / FILE).exists():
        submission.save(folder)
    elif failure := save_or_keep_scores(submission, bench, folder):
        raise failure


def with_pinned_backbone(submission: Submission, bench: Bench) -> Submission:
    """The submission with a backbone that leaves nothing open, so that it is scored on the same activations later."""
    return submission.changed(backbone=bench.views.through(submission.about.backbone).spec)


def _without_none(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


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
        source = _as_submission(source, given.get("backbone"), bench, "match" in given)
    elif not isinstance(source, Submission):
        raise ElementsError(
            f"A {type(source).__name__} cannot be scored. Give scores as a data frame with an `id` column."
        )
    changed = source.changed(**given)
    for key in given.keys() - {"name"}:
        stated, new = getattr(source.about, key), getattr(changed.about, key)
        if (stated or (key == "seed" and stated is not None)) and stated != new:
            raise ElementsError(f"{source.about.name} names its own {key}. Edit its submission.yaml to change that.")
    return replace(changed, scorer=changed.scorer.unnamed()) if "match" in given else changed


def _as_submission(projection: Projection, backbone: BackboneSpec | None, bench: Bench, match: bool) -> Submission:
    backbone = backbone or bench.backbone_spec
    if backbone is None:
        raise ElementsError("A Projection reads a backbone's activations. Pass `backbone`, or a Bench that has one.")
    unlisted = unnamed_columns(len(projection.output.weight)) if match else bench.vocabulary.concepts
    named = replace(projection, concepts=projection.concepts or unlisted)
    return Submission(describe(name="projection", scale=projection.scale, backbone=backbone), named.checked())
