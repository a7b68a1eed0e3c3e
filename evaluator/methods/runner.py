"""Running a method: it is handed what it may see and nothing else, and its result becomes a submission."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import torch

from elements_gen import ElementsError, suggestion

from ..bench.bench import Bench
from ..fitting.heads import fit_sparse_head
from ..runtime.devices import exact_fp32
from ..runtime.torch_settings import seeded
from ..runtime.user_code import import_user_module
from ..submissions.projection import Projection, as_linear
from ..submissions.submission import Submission, describe
from ..submissions.tables import Table
from .allowance import Allowance
from .baselines import class_readback, pcbm, pcbm_svm, random_projection, rescaled
from .bottlenecks import hard, independent, joint, sequential
from .label_free import lfcbm, vlgcbm

Method = Callable[..., Any]
METHODS: dict[str, Method] = {
    "pcbm": pcbm,
    "pcbm-svm": pcbm_svm,
    "lfcbm": lfcbm,
    "vlgcbm": vlgcbm,
    "hard": hard,
    "independent": independent,
    "sequential": sequential,
    "joint": joint,
    "random": random_projection,
    "rescaled": rescaled,
    "class-readback": class_readback,
}


def find_method(name: str) -> Method:
    """A built-in by name, or the user's own `module:function` or `file.py:function`, which this imports."""
    if name.lower() in METHODS:
        return METHODS[name.lower()]
    source, _, function = name.rpartition(":")
    if not source:
        raise ElementsError(f"{name} is not a method. {suggestion(name, METHODS)} Name your own as module:function.")
    method = getattr(import_user_module(source), function, None)
    if not callable(method):
        raise ElementsError(f"{source} has no function {function}.")
    return method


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
    """Run a method on a backbone's activations.

    Args:
        method: A built-in method's name, `module:function`, or a function of activations and labels.
        bench: The data and the backbone.
        trained_on: The domain whose train split the method gets.
        labels: The label set that it gets in place of the true labels.
        unlabelled: Whether it may ask for the activations of the task's train split.
        seed: Resamples the training rows with replacement. Without one, each row is used once.
        head: Whether to add a sparse head, fitted afterwards on the task's classes.
        name: A name for reports.
        options: The method's own arguments.

    Returns:
        The submission.
    """
    function = find_method(method) if isinstance(method, str) else method
    title = method.rpartition(":")[2] if isinstance(method, str) else getattr(method, "__name__", "method")
    if bench.backbone is None:
        raise ElementsError("A method needs a bench with a named backbone.")
    allowance = Allowance(bench, trained_on.lower(), labels and labels.lower(), unlabelled, seed)
    arguments = _arguments(function, title, allowance, options or {})
    # The built-in methods have generators of their own, so threads need not take turns at torch's.
    with nullcontext() if function in METHODS.values() else seeded(seed or 0, bench.device), torch.enable_grad():
        result = function(allowance.activations(), allowance.labels(), **arguments)

    projection = _as_projection(result, bench.vocabulary.concepts, title)
    if head:
        projection = _with_sparse_head(projection, bench)
    is_untrained = function is random_projection
    default_name = title if is_untrained else f"{title}-{allowance.label_set or allowance.domain}"
    about = describe(
        name=name or default_name,
        method=title,
        seed=seed,
        backbone=bench.backbone_spec,
        scale=projection.scale,
        unlabelled=(unlabelled and "unlabelled" in arguments) or None,
        trained_on="none" if is_untrained else allowance.domain,
        labels=None if is_untrained else allowance.label_set,
    )
    return Submission(about, projection)


def _arguments(function: Method, title: str, allowance: Allowance, options: Mapping[str, Any]) -> dict[str, Any]:
    """What `function` gets beside the activations and the labels."""
    signature, offers = inspect.signature(function), allowance.offers()
    unlabelled = signature.parameters.get("unlabelled")
    if unlabelled and unlabelled.default is inspect.Parameter.empty and not allowance.may_see_unlabelled:
        raise ElementsError(f"{title} needs unlabelled task images, which are not allowed here. See --unlabelled.")
    if function in METHODS.values():
        for key in options.keys() & signature.parameters.keys():
            _check_option(signature.parameters[key], options[key], is_offered=key in offers)
    arguments = {key: offer() for key, offer in offers.items() if key in signature.parameters} | dict(options)
    try:
        signature.bind(None, None, **arguments)
    except TypeError as error:
        raise ElementsError(
            f"{title} cannot be called: {error}. A method takes activations and labels, then its own options and any "
            f"of {', '.join(offers)}."
        ) from None
    return arguments


def _check_option(parameter: inspect.Parameter, value: Any, is_offered: bool) -> None:
    """The built-in methods' options are numbers, and all but the cutoffs are above 0."""
    kinds = (int,) if isinstance(parameter.default, int) else (int, float)
    if is_offered or type(value) not in kinds or not (value > 0 or parameter.name.endswith("cutoff")):
        raise ElementsError(f"The option {parameter.name} cannot be {value!r}. Give a number like its default.")


def fit_seeds(method: str | Method, bench: Bench, seeds: int | Iterable[int] = 3, **settings: Any) -> list[Submission]:
    """Run a method once for each seed.

    Args:
        method: As for `fit`.
        bench: The data and the backbone.
        seeds: The seeds, or how many to count from 0.
        settings: The other arguments of `fit`.

    Returns:
        A submission for each seed.
    """
    return [fit(method, bench, seed=seed, **settings) for seed in (range(seeds) if isinstance(seeds, int) else seeds)]


def oracle(bench: Bench) -> Submission:
    """A model that is always right.

    Args:
        bench: The data.

    Returns:
        The true concepts, as a table of scores. Where one is unknown, it gives the likeliest.
    """
    data = bench.data
    wanted = [("task", "train"), ("task", "validation"), *((domain, "test") for domain in data.domains)]
    parts = [part for part in wanted if data.has(*part)]
    ids = [row_id for part in parts for row_id in bench.rows(*part).ids]
    values = torch.cat([bench.rows(*part).likeliest for part in parts]).cpu().double().numpy()
    about = describe(
        name="oracle", method="oracle", scale="probability", trained_on="none", backbone=bench.backbone_spec
    )
    return Submission(about, Table("The oracle", ids, bench.vocabulary.concepts, values))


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
    known = classes >= 0
    if not known.any() or not (known.all() or bench.data.has_classes("task")):
        raise ElementsError("A head needs a class for each image, and this task has none, or mixes object types.")
    inputs = projection.head_inputs(projection(bench.activations("task", "train")))
    head = fit_sparse_head(inputs[known], classes[known], len(names))
    return replace(projection, head=head, classes=names)
