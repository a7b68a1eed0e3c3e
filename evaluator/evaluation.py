"""`evaluate`: any kind of model in, a report out."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from elements_gen import DataSource, ElementsError

from .backbones.loading import as_spec
from .bench import Bench
from .report import Report
from .scoring import score
from .submissions.models import Intervene, LiveModel, OwnBackbone
from .submissions.submission import Submission, describe, read_submission
from .submissions.table_files import frame_table, read_table
from .submissions.template import parts_to_score


def evaluate(
    model: Submission | str | os.PathLike[str] | Callable[[torch.Tensor], Any],
    data: DataSource | Bench,
    *,
    on: str = "task",
    scale: str | None = None,
    name: str | None = None,
    trained_on: str | None = None,
    labels: str | None = None,
    aliases: Mapping[str, str] | None = None,
    backbone: Any = None,
    layer: str | None = None,
    concepts: Sequence[str] | None = None,
    preprocess: Callable[[Image.Image], Any] | None = None,
    intervene: Intervene | None = None,
    save: str | Path | None = None,
    device: str | torch.device = "auto",
    precision: str = "fp32",
) -> Report:
    """Score a model on the test split of the domain `on`.

    `model` is a `Submission`, the path of a submission folder or a table, a data frame, or a module or function.
    A function takes images (n, 3, side, side) in [0, 1], or a stack of what `preprocess` makes of PIL images. It
    returns scores (n, K), or a dict with `scores` and perhaps `classes` and `embeddings`. `concepts` names its
    columns, if they are not the dataset's in order.

    `scale`, `name`, `trained_on`, `labels`, `aliases` and `backbone` are the keys of `submission.yaml`. For a
    function, `backbone` may be a module of your own, and `layer` a submodule of it or of the model.
    `save` writes the submission folder.
    """
    bench = data if isinstance(data, Bench) else Bench(data, None, device=device, precision=precision)
    dataset = bench.data
    own_backbone = backbone if callable(backbone) else None
    if backbone is not None and own_backbone is None:
        backbone = as_spec(backbone).model_copy(update={"layer": layer} if layer else {})
        layer = None
    given = {"scale": scale, "name": name, "trained_on": trained_on, "labels": labels, "aliases": aliases}
    given = {
        key: one for key, one in (given | {"backbone": None if own_backbone else backbone}).items() if one is not None
    }

    if callable(model):
        about = describe(**{"name": getattr(model, "__name__", type(model).__name__)} | given)
        columns = list(concepts or dataset.vocabulary.concepts)
        live = LiveModel(
            model,
            columns,
            len(dataset.vocabulary.classes),
            bench.device,
            preprocess,
            own_backbone,
            layer,
            intervene,
            bench.precision,
        )
        submission = Submission(about, live.table(dataset, parts_to_score(dataset, about.trained_on, on)), live=live)
    elif any(one is not None for one in (own_backbone, layer, concepts, preprocess, intervene)):
        raise ElementsError("A module as backbone, layer, concepts, preprocess and intervene need a Python model.")
    else:
        submission = _stored(model, given)

    bench = bench_for(submission, bench)
    report = score(submission, bench, on)
    if save is not None:
        pinned = bench.backbone.spec if bench.backbone else None
        submission.changed(backbone=pinned).save(save)
    return report


def _stored(source: Submission | str | os.PathLike[str], given: dict[str, Any]) -> Submission:
    """Options fill in what a submission leaves open. They never overrule it, the name aside."""
    if hasattr(source, "iloc"):
        return Submission(describe(**{"name": "scores"} | given), frame_table(source))
    if not isinstance(source, Submission | str | os.PathLike):
        raise ElementsError(
            f"A {type(source).__name__} cannot be scored. Give scores as a data frame with an `id` column."
        )
    if not isinstance(source, Submission):
        path = Path(source)
        if path.is_file() and path.suffix.lower() not in (".yaml", ".yml"):
            return Submission(describe(**{"name": path.stem} | given), read_table(path))
        source = read_submission(path)
    changed = source.changed(**given)
    for key in given.keys() - {"name"}:
        own, new = getattr(source.about, key), getattr(changed.about, key)
        if own and own != new:
            raise ElementsError(f"{source.about.name} names its own {key}. Edit its submission.yaml to change that.")
    return changed


def bench_for(submission: Submission, bench: Bench) -> Bench:
    """A bench on the same data with the very backbone that the submission names."""
    if (live := submission.live) and live.has_activations:
        return Bench(bench.data, OwnBackbone(live), device=bench.device, precision=bench.precision)
    return bench.with_backbone(submission.about.backbone)
