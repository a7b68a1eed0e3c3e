"""Running a method: it is handed what it may see and nothing else, and its result becomes a submission."""

import inspect
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import torch

from elements_gen import ElementsError

from ..bench.bench import Bench
from ..fitting.heads import fit_sparse_head
from ..runtime.devices import exact_fp32
from ..runtime.torch_settings import seeded
from ..submissions.projection import Projection
from ..submissions.submission import Submission, describe
from ..submissions.tables import Table
from .allowance import Allowance
from .catalogue import DRAWING_FROM_TORCH, METHODS, UNTRAINED, Method, find_method, method_reads, method_title
from .results import as_submission

_NO_HEAD_FOR_MODULES = "`head` adds a head to a projection. A module brings its own: return `classes` from it."


@exact_fp32()
def fit(
    method: str | Method,
    bench: Bench,
    *,
    trained_on: str = "task",
    labels: str | None = None,
    unlabelled: bool = False,
    classes: bool = True,
    seed: int | None = None,
    head: bool = False,
    name: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Submission:
    """Run a method on a backbone's activations or feature maps, or on the images.

    Args:
        method: A built-in method's name, `module:function`, or a function. Its first parameter says what it takes.
        bench: The data and the backbone.
        trained_on: The domain whose train split the method gets.
        labels: The label set that it gets in place of the true labels.
        unlabelled: Whether it may ask for the task's train split, without labels.
        classes: Whether it may have the classes of its rows. Beside `labels`, they give the true concepts away.
        seed: Resamples the training rows with replacement. Without one, each row is used once.
        head: Whether to add a sparse head, fitted afterwards on the same rows and their classes.
        name: A name for reports.
        options: The method's own arguments.

    Returns:
        The submission. If the method returned a module, `save` exports it.
    """
    function = find_method(method) if isinstance(method, str) else method
    title, reads = method_title(method), method_reads(function)
    if reads != "activations" and not bench.data.has_images:
        raise ElementsError(f"{title} takes {reads}, and {bench.data} holds activations alone.")
    if reads != "images" and bench.backbone is None:
        raise ElementsError("A method needs a bench with a named backbone, unless it takes `images`.")
    if head and reads == "images":
        raise ElementsError(_NO_HEAD_FOR_MODULES)
    allowance = Allowance(bench, trained_on.lower(), labels and labels.lower(), unlabelled, seed, classes, reads)
    head_classes = allowance.classes() if head else None
    arguments = _arguments(function, title, allowance, options or {})
    inputs = allowance.inputs()
    has_own_generator = function in METHODS.values() and function not in DRAWING_FROM_TORCH
    with nullcontext() if has_own_generator else seeded(seed or 0, bench.device), torch.enable_grad():
        result = function(*inputs, **arguments)

    is_untrained = function in UNTRAINED
    default_name = title if is_untrained else f"{title}-{allowance.label_set or allowance.domain}"
    about = {
        "name": name or default_name,
        "method": title,
        "seed": seed,
        "unlabelled": (unlabelled and "unlabelled" in arguments) or None,
        "used_classes": allowance.gave_classes or None,
        "match": getattr(function, "match", None) is True,
        "trained_on": "none" if is_untrained else allowance.domain,
        "labels": None if is_untrained else allowance.label_set,
    }
    submission = as_submission(result, reads, bench, about)
    if head_classes is None:
        return submission
    if not isinstance(submission.scorer, Projection):
        raise ElementsError(_NO_HEAD_FOR_MODULES)
    with_head = _with_sparse_head(submission.scorer, allowance.activations(), head_classes, bench.vocabulary.classes)
    return replace(submission, scorer=with_head)


def _arguments(function: Method, title: str, allowance: Allowance, options: Mapping[str, Any]) -> dict[str, Any]:
    """What `function` gets after its first arguments."""
    signature, offers = inspect.signature(function), allowance.offers()
    unlabelled = signature.parameters.get("unlabelled")
    if unlabelled and unlabelled.default is inspect.Parameter.empty and not allowance.may_see_unlabelled:
        raise ElementsError(f"{title} needs unlabelled task images, which are not allowed here. See --unlabelled.")
    classes = signature.parameters.get("classes")
    if classes and classes.default is not inspect.Parameter.empty and not allowance.may_see_classes:
        del offers["classes"]
    if function in METHODS.values():
        for key in options.keys() & signature.parameters.keys():
            _check_option(signature.parameters[key], options[key], is_offered=key in offers)
    first = [None] if allowance.reads == "images" else [None, None]
    asked = [key for key in offers if key in signature.parameters and key not in options]
    arguments = {key: offers[key]() for key in asked} | dict(options)
    try:
        signature.bind(*first, **arguments)
    except TypeError as error:
        raise ElementsError(
            f"{title} cannot be called: {error}. A method takes activations and labels, `feature_maps` and labels, or "
            f"`images` alone; then its own options and any of {', '.join(offers)}."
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


def _with_sparse_head(
    projection: Projection, activations: torch.Tensor, classes: torch.Tensor, names: list[str]
) -> Projection:
    known = classes >= 0
    head = fit_sparse_head(projection.head_inputs(projection(activations))[known], classes[known], len(names))
    return replace(projection, head=head, classes=names)
