"""One planned fit: the method is handed what it may see and nothing else, and its result becomes a submission."""

import copy
import math
from contextlib import nullcontext, suppress
from dataclasses import replace
from inspect import Parameter
from typing import Any

import torch
from torch import Tensor

from elements_gen import ElementsError, Part

from ..bench.bench import Bench
from ..fitting.heads import fit_sparse_head
from ..methods.handout import OFFERED, Handout
from ..methods.results import as_submission
from ..metrics.concepts import best_thresholds
from ..metrics.decoding import decode, exact_share
from ..runtime.fingerprints import recorded_options
from ..runtime.torch_settings import seeded
from ..scoring.concept_scores import ConceptScores
from ..scoring.evaluation import THRESHOLDS
from ..submissions.projection import Projection
from ..submissions.submission import Submission
from .plans import NO_HEAD_FOR_MODULES, Plan

_FEWEST_ROWS_TO_SEARCH = 10


def fitted(plan: Plan) -> Submission:
    """The model, with its record."""
    record, backbone = copy.deepcopy(plan.record), plan.bench.backbone_spec
    record["backbone"] = backbone.record() if backbone else None  # a worker may have trained a `cnn` of its own
    if not plan.search:
        return _called(plan, {}).changed(run=record)
    submission, chosen, figures = _searched(plan)
    record["options"] |= recorded_options(chosen)
    record["search"] |= {"acc_exact": figures, "chosen": recorded_options(chosen)}
    return submission.changed(run=record)


def _called(plan: Plan, chosen: dict[str, Any], withheld: Tensor | None = None) -> Submission:
    method, allowance, bench = plan.method, plan.allowance, plan.bench
    most_side = method.built_in.most_side if method.built_in else None
    handout = Handout(bench.view, allowance, plan.seed, method.reads, withheld, most_side)
    head_classes = handout.classes() if plan.record["head"] else None
    parameters, options = method.signature.parameters, _copies({**plan.options, **chosen})
    asked = [name for name in OFFERED if name in parameters and name not in options]
    if "classes" in asked and not allowance.classes and parameters["classes"].default is not Parameter.empty:
        asked.remove("classes")
    arguments, inputs = {name: handout.offer(name) for name in asked} | options, handout.inputs()
    has_own_generator = method.built_in and method.built_in.has_own_generator
    with nullcontext() if has_own_generator else seeded(plan.seed or 0, bench.device), torch.enable_grad():
        result = method.function(*inputs, **arguments)

    about = {
        "name": plan.name,
        "method": plan.method_name,
        "seed": plan.seed,
        "backbone": bench.backbone_spec,
        "unlabelled": (allowance.unlabelled and "unlabelled" in asked) or None,
        "used_classes": handout.gave_classes or None,
        "match": getattr(method.function, "match", None) is True,
        "trained_on": allowance.trained_on if method.is_trained else "none",
        "labels": allowance.labels if method.is_trained else None,
    }
    submission = as_submission(result, method.reads, bench, about)
    if head_classes is None:
        return submission
    if not isinstance(projection := submission.scorer, Projection):
        raise ElementsError(NO_HEAD_FOR_MODULES)
    known, names = head_classes >= 0, bench.vocabulary.classes
    head_inputs = projection.head_inputs(projection(handout.activations()))
    head = fit_sparse_head(head_inputs[known], head_classes[known], len(names))
    return replace(submission, scorer=replace(projection, head=head, classes=names))


def _copies(options: dict[str, Any]) -> dict[str, Any]:
    """A fit that changes an option, as by training it, must not change the next fit."""
    for name, value in options.items():
        with suppress(TypeError, RuntimeError, copy.Error):  # such as an open file, which casts doubt on the code too
            options[name] = copy.deepcopy(value)
    return options


def _searched(plan: Plan) -> tuple[Submission, dict[str, Any], list[float | None]]:
    """The model of the best candidate, which is the first among equals; that candidate; and the figure of each."""
    bench, train = plan.bench, Part(plan.allowance.trained_on, "train")
    taught = bench.reader.labels(train, plan.allowance.labels)
    if plan.record["search"]["chosen_on"] == "validation":
        part, withheld = Part(train.domain, "validation"), None
        labels = bench.reader.labels(part, plan.allowance.labels)
    else:
        part, withheld = train, _a_fifth(taught, plan.seed or 0)
        labels, taught = (taught.masked_fill(rows[:, None], torch.nan) for rows in (~withheld, withheld))

    figures: list[float | None] = []
    best: tuple[float, Submission, dict[str, Any]] | None = None
    for candidate in plan.candidates():
        try:
            submission = _called(plan, candidate, withheld)
        except ElementsError as error:  # as when a cutoff drops every concept
            figures.append(None)
            refusal = error
            continue
        figure = _acc_exact(submission, bench, (train, taught), (part, labels))
        figures.append(figure)
        if best is None or figure > best[0]:
            best = figure, submission, candidate
    if best is None:
        raise refusal
    _, submission, chosen = best
    return submission if withheld is None else _called(plan, chosen), chosen, figures


def _a_fifth(labels: Tensor, seed: int) -> Tensor:
    """A mask (n,) of a random fifth of the labelled rows."""
    rows = (~labels.isnan()).any(dim=1).nonzero()[:, 0]
    if len(rows) < _FEWEST_ROWS_TO_SEARCH:
        raise ElementsError(f"A search needs validation labels, or {_FEWEST_ROWS_TO_SEARCH} labelled train rows.")
    order = torch.randperm(len(rows), generator=torch.Generator().manual_seed(seed)).to(rows.device)
    withheld = torch.zeros(len(labels), dtype=torch.bool, device=labels.device)
    withheld[rows[order[: math.ceil(len(rows) / 5)]]] = True
    return withheld


def _acc_exact(submission: Submission, bench: Bench, taught: tuple[Part, Tensor], held: tuple[Part, Tensor]) -> float:
    """On the `held` rows and labels. Columns are matched, and thresholds chosen, on those that it was `taught`."""
    (train, train_labels), (part, labels) = taught, held
    with submission.scorer.in_use():
        model = ConceptScores(submission, bench.view, [taught])
        scale = submission.about.scale
        thresholds = best_thresholds(model.of(train), train_labels) if scale == "unscaled" else THRESHOLDS[scale]
        groups = bench.vocabulary.groups if bench.data.has_exclusive_groups(part.domain) else []
        decoded = decode(model.of(part), model.has, groups, thresholds)
    return round(float(exact_share(decoded, labels, groups).nanmean()), 6)
