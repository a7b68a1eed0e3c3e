"""Methods × domains × seeds in one call."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from elements_gen import Dataset, ElementsError, Part, ScenarioSource, generate, load_scenario
from elements_gen.common.errors import suggestion
from elements_gen.common.files import output_folder

from ..backbones.loading import BackboneName
from ..backbones.spec import DEFAULT_BACKBONE
from ..bench.bench import Bench, existing_dataset
from ..methods.allowance import Allowance
from ..methods.catalogue import MethodSource
from ..reports.report_list import Reports
from ..running.execution import execute
from ..running.plans import Seeds, by_method, checked_seeds, named_methods, plan
from ..scoring.score import Metrics

Names = str | Iterable[str]


def run_grid(
    methods: MethodSource | Iterable[MethodSource] | Mapping[str, MethodSource],
    scenario: ScenarioSource | Dataset,
    out: str | Path,
    *,
    trained_on: Names | None = None,
    labels: Names = (),
    on: Names = "task",
    split: str = "test",
    only: Names | None = None,
    seeds: Seeds = 3,
    backbone: BackboneName = DEFAULT_BACKBONE,
    unlabelled: bool = False,
    classes: bool = True,
    head: bool = False,
    options: Mapping[str, Any] | None = None,
    search: Mapping[str, Any] | None = None,
    scheduler: str | None = None,
    device: str = "auto",
    precision: str = "fp32",
) -> Reports:
    """Fit each method on each domain and label set with each seed, and score every fit.

    A rerun does only what is missing. A fit is done again if anything in its record has changed, your function
    included. A sweep's name stands for all of its steps.

    Args:
        methods: Methods' names, or functions of any kind that `fit` takes; or a mapping from names to those.
        scenario: A scenario or its name, path or mapping; or a dataset, its folder or its Hub name.
        out: The folder for the models and any drawn `data`. A report's `provenance["submission"]` names its model's.
        trained_on: The domains to fit on. By default all that have a train split, or none if `labels` is given.
        labels: Label sets. Each is fitted on the task, beside the domains.
        on: The domains that are scored.
        split, only: As for `evaluate`.
        seeds: The seeds, or how many to count from 0.
        backbone: A backbone's name or spec.
        unlabelled, classes, head: As for `fit`.
        options, search: As for `fit`, for every method that has the option; or under a method's name, for that one.
        scheduler: A Dask scheduler's address. Its workers must share the dataset's folder.
        device: auto, cpu, cuda or mps.
        precision: Of the backbone: fp32, bf16 or fp16.

    Returns:
        A report for each method, training domain or label set, seed and tested domain, in that order. A method that
        reads no training data is fitted once for each seed.
    """
    found, each_seed, metrics, out = named_methods(methods), checked_seeds(seeds), Metrics.named(only), Path(out)
    if not found:
        raise ElementsError("There is no method to fit. Name one, such as pcbm.")
    own_options, own_search, split = by_method(found, options), by_method(found, search), split.strip().lower()
    source: Any = existing_dataset(scenario) or load_scenario(scenario)  # type: ignore[arg-type]
    with output_folder(out, "grid"):
        data = source if isinstance(source, Dataset) else generate(source, out / "data", scheduler=scheduler)
        trainings = _trainings(data, trained_on, labels)
        testable = [domain for domain in data.domains if data.has(domain, split)]
        tests = [Part(name, split) for name in _spelt_out(on or "task", testable, data, f"domain with a {split} split")]
        bench, plans = Bench(data, None, device=device, precision=precision), []
        for name, method in found.items():
            settings: dict[str, Any] = {"options": own_options[name], "search": own_search[name], "head": head}
            for domain, label_set in trainings if method.is_trained else [("task", None)]:
                allowance = Allowance(domain, label_set, unlabelled, classes)
                planned = plan(method, bench, allowance, backbone=backbone, method_name=name, **settings)
                plans += [one.filed_under(out) for one in planned.with_seeds(each_seed)]
        reports = Reports()
        for one, outcome in zip(plans, execute(plans, tests, metrics, scheduler), strict=True):
            for report in outcome.reports.values():
                report.provenance["submission"] = Path(one.folder or out).relative_to(out).as_posix()
                reports.append(report)
        return reports


def _trainings(data: Dataset, trained_on: Names | None, labels: Names) -> list[tuple[str, str | None]]:
    """The domain and the label set of each fit."""
    trainable = [domain for domain in data.domains if data.has(domain, "train")]
    label_sets = _spelt_out(labels or (), data.label_sets, data, "label set")
    if trained_on is None:
        trained_on = () if label_sets else trainable
    domains = _spelt_out(trained_on, trainable, data, "domain with a train split")
    if not domains and not label_sets:
        raise ElementsError("There is nothing to fit on. Name a domain in `trained_on`, or a label set in `labels`.")
    return [*((domain, None) for domain in domains), *(("task", name) for name in label_sets)]


def _spelt_out(given: Names, known: list[str], data: Dataset, kind: str) -> list[str]:
    """Each of the `known` names that is given, or whose sweep is."""
    sweeps = {name: step["sweep"] for name, step in data.swept.items() if name in known}
    names = []
    for text in [given] if isinstance(given, str) else given:
        name = str(text).strip().lower()
        steps = [name] if name in known else [step for step, sweep in sweeps.items() if sweep == name]
        if not steps:
            raise ElementsError(f"{data.name} has no {kind} called {name}. {suggestion(name, known)}")
        names += steps
    return list(dict.fromkeys(names))
