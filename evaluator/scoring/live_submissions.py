"""From a user's module or function to a submission, and from that to a folder."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from elements_gen import ElementsError, Part
from elements_gen.common.errors import suggestion
from elements_gen.tables.names import plain_name

from ..backbones.loading import as_spec
from ..backbones.spec import STORED, BackboneSpec, Layout
from ..bench.backbone_views import BackboneView
from ..bench.bench import Bench
from ..runtime.devices import exact_fp32
from ..submissions.exporting import ExportingModel, NotExportable
from ..submissions.model_inputs import READS, Reads
from ..submissions.model_outputs import as_names
from ..submissions.models import Intervene, LiveModel, ModelParts
from ..submissions.scorer import Images
from ..submissions.submission import Submission, describe

_TASK_SAMPLES, _OTHER_SAMPLES, _MOST_DOMAINS = 67, 11, 8
"""Odd numbers, so that the last batch has a size of its own."""


def module_submission(
    model: Callable[..., Any],
    bench: Bench,
    *,
    export: bool = True,
    reads: Reads | None = None,
    backbone: Any = None,
    layer: str | None = None,
    layout: Layout | None = None,
    concepts: Iterable[str] | None = None,
    classes: Iterable[str | int] | None = None,
    preprocess: Callable[[Image.Image], Any] | None = None,
    intervene: Intervene | None = None,
    **about: Any,
) -> Submission:
    """Make a submission of a module or function, without scoring it.

    Args:
        model: The module or function. It is not copied, so the submission follows any further training.
        bench: The data that it is meant for.
        export: Whether `save` stores it as ONNX. Otherwise that stores the scores of the splits scored so far.
        reads, backbone, layer, layout, concepts, classes, preprocess, intervene: As for `evaluate`.
        about: `scale`, and any other keys of `submission.yaml`, such as `name`, `method`, `seed` and `match`.

    Returns:
        The submission.
    """
    callers_dtype = torch.get_default_dtype()
    if reads is not None and reads not in READS:
        raise ElementsError(f"A model cannot read {reads}. {suggestion(str(reads), READS)}")
    spec = None
    if backbone is not None and not callable(backbone):
        spec = named_backbone(backbone, layer, layout)
        backbone = layer = layout = None
    elif not bench.data.has_images:
        spec = as_spec(STORED)
    elif reads not in (None, "images") and (spec := bench.backbone_spec) is None:
        raise ElementsError(f"The model reads a backbone's {reads}. Name the `backbone`, or pass a Bench that has one.")
    reads = reads or ("images" if bench.data.has_images else "activations")
    if preprocess is not None and reads != "images":
        holder = "The model reads" if bench.data.has_images else "This dataset holds"
        raise ElementsError(f"{holder} {reads}, and no images to `preprocess`. Leave it out.")
    match = bool(about.get("match"))
    name = about.get("name") or getattr(model, "__name__", type(model).__name__)
    description = describe(**about | {"name": name, "backbone": spec, "match": match or None})
    parts = ModelParts(
        model,
        as_names(concepts, "concepts") or (None if match else bench.vocabulary.concepts),
        _class_names(classes, bench.vocabulary.classes),
        preprocess,
        backbone,
        layer,
        layout,
        intervene or _own_head(model),
        reads,
    )
    view = bench.views.through(spec)
    samples = _samples(view)
    if export:
        live: LiveModel = ExportingModel(parts, bench.data, samples, bench.precision, callers_dtype)
    else:
        live = LiveModel(parts, len(bench.vocabulary.classes), bench.precision, callers_dtype)
    if parts.concepts is None:
        with exact_fp32():
            live.count_columns(samples[0])
    return Submission(description, live).changed(backbone=view.spec)


def named_backbone(name: Any, layer: str | None, layout: Layout | None) -> BackboneSpec:
    chosen = {key: value for key, value in (("layer", layer), ("layout", layout)) if value is not None}
    return as_spec(dict(as_spec(name)) | chosen)


def _own_head(model: Any) -> Intervene | None:
    """Its `intervene` method, unless that takes other arguments than ours and so means something else."""
    method: Any = getattr(model, "intervene", None)
    with suppress(TypeError, ValueError):
        inspect.signature(method).bind(None, None, None)
        return method
    return None


def _samples(view: BackboneView) -> list[Images]:
    """Some images of each domain, the task's first."""
    data, samples = view.reader.data, list[Images]()
    for domain in sorted(data.domains, key=lambda domain: domain != "task")[:_MOST_DOMAINS]:
        for split in [split for split in ("test", "validation", "train") if data.has(domain, split)][:1]:
            count = _OTHER_SAMPLES if samples else _TASK_SAMPLES
            samples.append(view.sample_images(Part(domain, split), count))
    return samples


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


@exact_fp32()
def save_or_keep_scores(submission: Submission, bench: Bench, folder: Path) -> NotExportable | None:
    """Save a submission. Of a module that cannot be exported, save the scores of every split that a report may read.

    Returns:
        None, or what to tell the user if the table was saved in place of the model.
    """
    try:
        submission.save(folder)
    except NotExportable as error:
        assert isinstance(submission.scorer, LiveModel)
        data, view = bench.data, bench.views.through(submission.about.backbone)
        parts = [Part(domain, split) for domain in data.domains for split in ("validation", "test")]
        parts += [Part(domain, "train") for domain in dict.fromkeys(("task", submission.about.trained_on or "task"))]
        table = submission.scorer.table_of(view.images(part) for part in parts if data.has(*part))
        replace(submission, scorer=table).save(folder)
        return NotExportable(error.reason, f"Its scores are saved as a table in {folder}, which is a submission too.")
    return None
