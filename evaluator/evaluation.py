"""`evaluate`: any kind of model in, a report out."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from elements_gen import Dataset, DataSource, ElementsError, open_dataset

from .backbones.loading import as_spec
from .backbones.spec import BackboneSpec
from .bench import Bench, Part
from .devices import choose_device
from .report import Report
from .scoring import score
from .submissions.models import Intervene, LiveModel, OwnBackbone
from .submissions.submission import Submission, describe, read_submission
from .submissions.tables import read_table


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

    `model` is a `Submission`, the path of a submission folder or of a table of scores, or a module or function.
    A function takes images (n, 3, side, side) in [0, 1], or a stack of what `preprocess` makes of PIL images. It
    returns scores (n, K), or a dict with `scores` and perhaps `classes` and `embeddings`. `concepts` names its
    columns, if they are not the dataset's in order.

    `scale`, `name`, `trained_on`, `labels`, `aliases` and `backbone` are the keys of `submission.yaml`. For a
    function, `backbone` may be a module of your own, and `layer` a submodule of it or of the model.
    `save` writes the submission folder.
    """
    held = data if isinstance(data, Bench) else None
    dataset = held.data if held else open_dataset(data)  # type: ignore[arg-type]
    chosen, precision = (held.device, held.precision) if held else (choose_device(device), precision)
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
        live = LiveModel(model, columns, chosen, preprocess, own_backbone, layer, intervene, precision)
        submission = Submission(about, live.table(dataset, parts_to_score(dataset, about.trained_on, on)), live=live)
    elif any(one is not None for one in (own_backbone, layer, concepts, preprocess, intervene)):
        raise ElementsError("A module as backbone, layer, concepts, preprocess and intervene need a Python model.")
    else:
        submission = _stored(model, given)

    bench = bench_for(submission, held or dataset, chosen, precision)
    report = score(submission, bench, on)
    if save is not None:
        pinned = bench.backbone.spec if bench.backbone else None
        submission.changed(backbone=pinned).save(save)
    return report


def parts_to_score(data: Dataset, trained_on: str | None, on: str) -> list[Part]:
    """The splits whose scores the metrics read."""
    data.split(on := on.strip().lower(), "test")
    wanted = [("task", "train"), ("task", "validation"), (on, "test"), (trained_on or "task", "test")]
    return [part for part in dict.fromkeys(wanted) if data.has(*part)]


def _stored(source: Submission | str | os.PathLike[str], given: dict[str, Any]) -> Submission:
    """Options fill in what a submission leaves open. They never overrule it, the name aside."""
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


def bench_for(submission: Submission, data: Dataset | Bench, device: torch.device, precision: str) -> Bench:
    """A bench with the very backbone that the submission names: the one given if it fits, else a new one."""
    spec, live = submission.about.backbone, submission.live
    dataset = data.data if isinstance(data, Bench) else data
    if live and live.has_activations:
        return Bench(dataset, OwnBackbone(live), device=device, precision=precision)
    if not isinstance(data, Bench):
        return Bench(dataset, spec, device=device, precision=precision)
    if _record(data.backbone.spec if data.backbone else None) == _record(spec):
        return data
    return data.once(("bench", repr(spec)), lambda: Bench(dataset, spec, device=device, precision=precision))


def _record(spec: BackboneSpec | None) -> dict[str, Any] | None:
    return spec.record() | {"weights": None} if spec else None
