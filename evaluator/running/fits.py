"""`fit` and `fit_seeds`, and the oracle, which needs no fit."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from elements_gen import ElementsError, Part
from elements_gen.common.files import output_folder

from ..bench.bench import Bench
from ..bench.rows import Rows
from ..methods.allowance import Allowance
from ..methods.catalogue import MethodSource
from ..reports.records import Run
from ..reports.seeds import setting_of
from ..scoring.score import Metrics
from ..submissions.folders import remove_submission, require_unedited
from ..submissions.submission import Submission, describe, read_submission
from ..submissions.tables import Table
from .execution import Outcome, execute
from .plans import Candidates, Options, Plan, Seeds, checked_seeds, plan

_MOST_DONORS = 1000


def fit(
    method: MethodSource,
    bench: Bench,
    *,
    trained_on: str = "task",
    labels: str | None = None,
    unlabelled: bool = False,
    classes: bool = True,
    seed: int | None = None,
    head: bool = False,
    name: str | None = None,
    options: Options | None = None,
    search: Candidates | None = None,
    out: str | Path | None = None,
    scheduler: str | None = None,
) -> Submission:
    """Run a method on a backbone's activations or feature maps, or on the images.

    Args:
        method: A method's name, `module:function`, or a function. Its first parameter says what it takes.
        bench: The data and the backbone.
        trained_on: The domain whose train split the method gets.
        labels: The label set that it gets in place of the true labels.
        unlabelled: Whether it may ask for the task's train split, without labels.
        classes: Whether it may have the classes of its rows. Beside `labels`, they give the true concepts away.
        seed: Resamples the training rows with replacement. Without one, each row is used once.
        head: Whether to add a sparse head, fitted afterwards on the same rows and their classes.
        name: A name for reports.
        options: The method's own arguments.
        search: Candidates for some of those. The best on the training domain's validation rows is taken.
        out: A folder to save the model in. If it holds this very fit, that is read and not done again.
        scheduler: A Dask scheduler's address. It needs `out`.

    Returns:
        The submission, with its record as `about.run`. If the method returned a module, `save` exports it.
    """
    allowance = Allowance(trained_on, labels, unlabelled, classes)
    planned = plan(method, bench, allowance, seed=seed, head=head, name=name, options=options, search=search)
    _require_folder(out, scheduler)
    [outcome] = execute([planned if out is None else planned.saved_in(Path(out))], scheduler=scheduler)
    return outcome.model or read_submission(Path(out or ""))


def fit_seeds(
    method: MethodSource,
    bench: Bench,
    seeds: Seeds = 3,
    *,
    out: str | Path | None = None,
    scheduler: str | None = None,
    **settings: Any,
) -> list[Submission]:
    """Run a method once for each seed.

    Args:
        method: As for `fit`.
        bench: The data and the backbone.
        seeds: The seeds, or how many to count from 0.
        out: A folder to save the models in, as `seed-0` and so on. A rerun fits only what is missing.
        scheduler: A Dask scheduler's address. It needs `out`.
        settings: The other arguments of `fit`.

    Returns:
        A submission for each seed.
    """
    plans = plan_of(method, bench, **settings).with_seeds(checked_seeds(seeds))
    return models_of(plans, out, scheduler)


def plan_of(method: MethodSource, bench: Bench, **settings: Any) -> Plan:
    """From the arguments of `fit`."""
    allowed = {key: settings.pop(key) for key in ("trained_on", "labels", "unlabelled", "classes") if key in settings}
    return plan(method, bench, Allowance(**allowed), **settings)


def models_of(plans: Sequence[Plan], out: str | Path | None, scheduler: str | None = None) -> list[Submission]:
    """Execute the seeds of one method."""
    _require_folder(out, scheduler)
    outcomes = zip(plans, execute_seeds(plans, out, scheduler=scheduler), strict=True)
    return [outcome.model or read_submission(seed_folder(out or "", planned)) for planned, outcome in outcomes]


def _require_folder(out: str | Path | None, scheduler: str | None) -> None:
    if scheduler and out is None:
        raise ElementsError("Workers hand their models back as files. Pass a folder for them as `out`.")


def seed_folder(out: str | Path, planned: Plan) -> Path:
    return Path(out, f"seed-{planned.seed}")


def execute_seeds(
    plans: Sequence[Plan],
    out: str | Path | None,
    tests: Sequence[Part] = (),
    metrics: Metrics | None = None,
    scheduler: str | None = None,
) -> Iterator[Outcome]:
    """`execute`, into a folder that then holds seeds of this setting and of no other."""
    if out is None:
        yield from execute(plans, tests, metrics, scheduler)
        return
    plans = [planned.saved_in(seed_folder(out, planned)) for planned in plans]
    with output_folder(Path(out), "set of seeds"):
        others = set(Path(out).glob("seed-*")) - {planned.folder for planned in plans}
        leftovers = {folder for folder in others if not _holds_the_setting(folder, plans[0])}
        for folder in leftovers:
            require_unedited(folder)
        for outcome in execute(plans, tests, metrics, scheduler):
            while leftovers:  # only now, so that a method which fails costs no earlier seed
                remove_submission(leftovers.pop())
            yield outcome


def _holds_the_setting(folder: Path, planned: Plan) -> bool:
    with suppress(ElementsError):
        return setting_of(read_submission(folder).about.run or Run()) == setting_of(planned.record)
    return False


def oracle(bench: Bench) -> Submission:
    """A model that is always right.

    Args:
        bench: The data.

    Returns:
        The true concepts, as a table of scores. Where one is unknown, it gives that of a like image of its class.
    """
    data = bench.data
    wanted = [("task", "train"), ("task", "validation"), *((domain, "test") for domain in data.domains)]
    parts = [part for part in wanted if data.has(*part)]
    ids = [row_id for part in parts for row_id in bench.rows(*part).ids]
    values = _completed([bench.rows(*part) for part in parts]).double().numpy()
    about = describe(
        name="oracle", method="oracle", scale="probability", trained_on="none", backbone=bench.backbone_spec
    )
    return Submission(about, Table("The oracle", ids, bench.vocabulary.concepts, values))


def _completed(splits: list[Rows]) -> Tensor:
    """The true concepts (n, K). Gaps are filled from the fully labelled image of the same class that agrees best."""
    truth, values, is_guessed = (
        torch.cat([getattr(rows, name).cpu() for rows in splits]) for name in ("truth", "likeliest", "is_guessed")
    )
    classes = torch.cat([rows.classes.cpu() for rows in splits])
    for number in classes[is_guessed & (classes >= 0)].unique():
        rows, donors = is_guessed & (classes == number), values[~is_guessed & (classes == number)][:_MOST_DONORS]
        if len(donors):
            agreement = (2 * truth[rows] - 1).nan_to_num(0) @ donors.T
            values[rows] = torch.where(truth[rows].isnan(), donors[agreement.argmax(dim=1)], truth[rows])
    return values
