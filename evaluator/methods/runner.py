"""Running a method: it is handed what it may see and nothing else, and its result becomes a submission."""

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from elements_gen import ElementsError, suggestion

from ..bench.bench import Bench
from ..fitting.heads import fit_sparse_head
from ..runtime.devices import exact_fp32
from ..runtime.torch_settings import seeded
from ..submissions.projection import Projection, as_linear
from ..submissions.submission import Submission, describe
from ..submissions.tables import Table
from .baselines import class_readback, pcbm, pcbm_svm, random_projection, rescaled
from .label_free import lfcbm, vlgcbm

Method = Callable[..., Any]
METHODS: dict[str, Method] = {
    "pcbm": pcbm,
    "pcbm-svm": pcbm_svm,
    "lfcbm": lfcbm,
    "vlgcbm": vlgcbm,
    "random": random_projection,
    "rescaled": rescaled,
    "class-readback": class_readback,
}
OFFERED = ("concepts", "groups", "seed", "rows", "label_scores", "unlabelled")
"""A method gets each of these if it has a parameter of that name."""


def find_method(name: str) -> Method:
    """A built-in by name, or the user's own `module:function` or `file.py:function`, which this imports."""
    if name.lower() in METHODS:
        return METHODS[name.lower()]
    source, _, function = name.rpartition(":")
    if not source:
        raise ElementsError(f"{name} is not a method. {suggestion(name, METHODS)} Name your own as module:function.")
    folder, module = (Path(source).parent, Path(source).stem) if source.endswith(".py") else (Path(), source)
    sys.path.insert(0, str(folder.resolve()))
    importlib.invalidate_caches()
    try:
        found = getattr(importlib.import_module(module), function, None)
    except ModuleNotFoundError as error:
        raise ElementsError(f"{name} cannot be imported: there is no module {error.name}.") from None
    finally:
        sys.path.remove(str(folder.resolve()))
    if not callable(found):
        raise ElementsError(f"{source} has no function {function}.")
    return found


@exact_fp32()
def fit(
    method: str | Method,
    bench: Bench,
    *,
    trained_on: str = "task",
    labels: str | None = None,
    unlabelled: bool = False,
    seed: int | None = None,
    head: bool = False,
    name: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Submission:
    """Run `method` on the train split of `trained_on`, with true labels or the label set `labels`.

    A `seed` resamples the training rows with replacement. `unlabelled` lets the method ask for the activations of
    the task's train split. `head` adds a sparse head, fitted afterwards on the task's classes.
    """
    function = find_method(method) if isinstance(method, str) else method
    title = method.rpartition(":")[2] if isinstance(method, str) else getattr(method, "__name__", "method")
    trained_on, labels = trained_on.lower(), labels and labels.lower()
    if bench.backbone is None or bench.backbone.spec is None:
        raise ElementsError("A method needs a bench with a named backbone.")
    given = bench.labels(trained_on, "train", labels)
    rows = (~given.isnan()).any(dim=1).nonzero()[:, 0]
    if not len(rows):
        raise ElementsError(f"The label set {labels} covers no row of {trained_on}/train.")
    if seed is not None:
        rows = rows[torch.randint(len(rows), rows.shape, generator=torch.Generator().manual_seed(seed)).to(rows.device)]

    def unlabelled_rows() -> Tensor:
        # Shuffled, because the order of the task's rows says which of them differ in class.
        values = bench.activations("task", "train")
        return values[torch.randperm(len(values), generator=torch.Generator().manual_seed(seed or 0)).to(rows.device)]

    offers: dict[str, Callable[[], Any]] = {
        "concepts": lambda: list(bench.vocabulary.concepts),
        "groups": lambda: [list(group) for group in bench.vocabulary.group_columns],
        "seed": lambda: seed or 0,
        "rows": rows.clone,
        "label_scores": lambda: _label_scores(bench, trained_on, labels, rows),
        "unlabelled": lambda: unlabelled_rows() if unlabelled else None,
    }
    parameters = inspect.signature(function).parameters
    if "unlabelled" in parameters and parameters["unlabelled"].default is inspect.Parameter.empty and not unlabelled:
        raise ElementsError(f"{title} needs unlabelled task images, which are not allowed here. See --unlabelled.")
    for key, value in (options or {}).items() if function in METHODS.values() else ():
        _check_option(key, value, parameters)
    arguments = {key: offer() for key, offer in offers.items() if key in parameters} | dict(options or {})
    try:
        inspect.signature(function).bind(None, None, **arguments)
    except TypeError as error:
        raise ElementsError(
            f"{title} cannot be called: {error}. A method takes activations and labels, then its own options and any "
            f"of {', '.join(OFFERED)}."
        ) from None
    activations = bench.activations(trained_on, "train")[rows]
    # The built-in methods have generators of their own, so threads need not take turns at torch's.
    with nullcontext() if function in METHODS.values() else seeded(seed or 0, bench.device), torch.enable_grad():
        result = function(activations, given[rows], **arguments)

    projection = _as_projection(result, bench.vocabulary.concepts, title)
    if head:
        projection = _with_sparse_head(projection, bench)
    about = describe(
        name=name or (title if function is random_projection else f"{title}-{labels or trained_on}"),
        method=title,
        seed=seed,
        backbone=bench.backbone.spec,
        scale=projection.scale,
        unlabelled=(unlabelled and "unlabelled" in parameters) or None,
        **({"trained_on": "none"} if function is random_projection else {"trained_on": trained_on, "labels": labels}),
    )
    return Submission(about, projection)


def _check_option(key: str, value: Any, parameters: Mapping[str, inspect.Parameter]) -> None:
    """The built-in methods' options are numbers, and all but the cutoffs are above 0."""
    if key in parameters:
        kinds = (int,) if isinstance(parameters[key].default, int) else (int, float)
        if type(value) not in kinds or not (value > 0 or key.endswith("cutoff")) or key in OFFERED:
            raise ElementsError(f"The option {key} cannot be {value!r}. Give a number like its default.")


def fit_seeds(method: str | Method, bench: Bench, seeds: int | Iterable[int] = 3, **settings: Any) -> list[Submission]:
    return [fit(method, bench, seed=seed, **settings) for seed in (range(seeds) if isinstance(seeds, int) else seeds)]


def oracle(bench: Bench) -> Submission:
    """The true concepts, as a table of scores."""
    data = bench.data
    parts = [(d, s) for d in data.domains for s in ("train", "validation", "test") if data.has(d, s)]
    parts = [(domain, split) for domain, split in parts if domain == "task" or split == "test"]
    ids = [one for part in parts for one in bench.rows(*part).ids]
    values = np.concatenate([data.concepts(*part) for part in parts]).astype(np.float64)
    spec = bench.backbone.spec if bench.backbone else None
    about = describe(name="oracle", method="oracle", scale="probability", trained_on="none", backbone=spec)
    return Submission(about, Table("The oracle", ids, bench.vocabulary.concepts, values))


def _label_scores(bench: Bench, domain: str, labels: str | None, rows: Tensor) -> Tensor | None:
    if labels not in bench.data.added_labels:
        return None
    scores = bench.data.added_labels[labels].scores(bench.rows(domain, "train").ids)
    return torch.tensor(scores, device=bench.device)[rows]


def _as_projection(result: Any, concepts: list[str], title: str) -> Projection:
    if isinstance(result, torch.nn.Linear) or (isinstance(result, tuple | list) and len(result) == 2):
        result = Projection(as_linear(result))
    if not isinstance(result, Projection):
        raise ElementsError(
            f"{title} returned a {type(result).__name__}. Return (weight, bias), an nn.Linear or a Projection."
        )
    return replace(result, concepts=result.concepts or concepts, source=f"The result of {title}").checked()


def _with_sparse_head(projection: Projection, bench: Bench) -> Projection:
    classes, names = bench.rows("task", "train").classes, bench.vocabulary.classes
    if (classes < 0).any():
        raise ElementsError("A head needs a class for each image, and this task's scenes mix object types.")
    head = fit_sparse_head(projection(bench.activations("task", "train")), classes, len(names))
    return replace(projection, head=head, classes=names)
