"""Methods × domains × seeds in one call."""

import json
import pickle
import sys
import threading
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from elements_gen import Dataset, ScenarioSource, generate, load_scenario
from elements_gen.common.files import output_folder

from ..backbones.loading import BackboneName, as_spec
from ..backbones.spec import DEFAULT_BACKBONE
from ..bench.sources import existing_dataset
from ..methods.catalogue import UNTRAINED, Method, method_reads
from ..methods.runner import fit
from ..reports.registry import Definition, definitions, metric, remove_metric
from ..reports.report import Report
from ..reports.report_list import Reports
from ..runtime.cache import cache_key
from ..runtime.devices import exact_fp32
from ..scoring.score import score
from .fingerprints import fingerprint, pickled_with_code
from .grid_axes import Methods, Names, checked_seeds, named_methods, tested_domains, trainings
from .studies.bench_pool import BenchRecipe, borrowed_bench
from .studies.resuming import bench_inputs, remembered

_declaring = threading.Lock()


@dataclass(frozen=True)
class _Code:
    """All that a fit takes from the user's program."""

    method: Method
    options: Mapping[str, Any]
    own_metrics: list[Definition]


def run_grid(
    methods: Methods,
    scenario: ScenarioSource | Dataset,
    out: str | Path,
    *,
    trained_on: Names | None = None,
    labels: Names = (),
    on: Names = "task",
    seeds: int | Iterable[int] = 3,
    backbone: BackboneName = DEFAULT_BACKBONE,
    unlabelled: bool = False,
    classes: bool = True,
    head: bool = False,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    scheduler: str | None = None,
    device: str = "auto",
) -> Reports:
    """Fit each method on each domain and label set with each seed, and score every fit.

    A rerun does only what is missing. A fit is done again if the data, the backbone, its settings, your function or
    your metrics have changed. A sweep's name stands for all of its steps.

    Args:
        methods: Built-in methods' names, or functions of any kind that `fit` takes; or a mapping from names to those.
        scenario: A scenario or its name, path or mapping; or a dataset, its folder or its Hub name.
        out: The folder that keeps the finished fits' reports, and any drawn `data`.
        trained_on: The domains to fit on. By default all that have a train split, or none if `labels` is given.
        labels: Label sets. Each is fitted on the task, beside the domains.
        on: The domains whose test splits are scored.
        seeds: The seeds, or how many to count from 0.
        backbone: A backbone's name or spec.
        unlabelled: As for `fit`.
        classes: As for `fit`.
        head: As for `fit`.
        options: Each method's own arguments, under its name.
        scheduler: A Dask scheduler's address. Its workers must share the dataset's folder.
        device: auto, cpu, cuda or mps.

    Returns:
        A report for each method, training domain or label set, seed and tested domain, in that order. A method that
        reads no training data is fitted once for each seed.
    """
    functions, each_seed, out = named_methods(methods, options or {}), checked_seeds(seeds), Path(out)
    source: Any = existing_dataset(scenario) or load_scenario(scenario)  # type: ignore[arg-type]
    spec = backbone if isinstance(backbone, str) else as_spec(backbone)
    needs_backbone = any(method_reads(function) != "images" for function in functions.values())
    own_metrics = [definition for definition in definitions().values() if not definition.is_built_in]
    with output_folder(out, "grid") as work:
        data = source if isinstance(source, Dataset) else generate(source, out / "data", scheduler=scheduler)
        each_training, tested = trainings(data, trained_on, labels), tested_domains(data, on)
        recipe = BenchRecipe(str(data.path.resolve()), spec if needs_backbone else None, device, uuid.uuid4().hex)
        with exact_fp32(), borrowed_bench(recipe) as bench:
            inputs = [*bench_inputs(bench), data.name, data.swept, list(definitions()), tested]
        added = {name: label_set.record.sha256 for name, label_set in data.added_labels.items()}
        allowed = {"unlabelled": unlabelled, "classes": classes, "head": head}
        jobs = []
        for name, function in functions.items():
            code = _Code(function, (options or {}).get(name, {}), own_metrics)
            hashed = fingerprint(code)
            if hashed.problem:
                print(f"{name} is fitted anew, since a change to it would not show: {hashed.problem}", file=sys.stderr)
            sent = pickled_with_code(code, hashed.modules) if scheduler else code
            for domain, label_set in [("task", None)] if function in UNTRAINED else each_training:
                title = name if function in UNTRAINED else f"{name}-{label_set or domain}"
                for seed in each_seed:
                    settings = {"name": title, "trained_on": domain, "labels": label_set, "seed": seed, **allowed}
                    key = cache_key(inputs, hashed.digest, settings, added.get(label_set or ""))
                    jobs.append((work / f"{key}.json", partial(_fit_and_score, sent, name, settings, tested, recipe)))
        return Reports(
            Report.model_validate(stored) for job in remembered(jobs, "Fitting", scheduler) for stored in job
        )


def _fit_and_score(
    sent: _Code | bytes, name: str, settings: dict[str, Any], tested: list[str], recipe: BenchRecipe
) -> list[Any]:
    code = _received(sent) if isinstance(sent, bytes) else sent
    with exact_fp32(), borrowed_bench(recipe) as borrowed:
        bench = borrowed.with_backbone(None) if method_reads(code.method) == "images" else borrowed
        submission = fit(code.method, bench, options=code.options, **settings).changed(method=name)
        return [json.loads(score(submission, bench, domain).to_json()) for domain in tested]


def _received(sent: bytes) -> _Code:
    """On a worker: the caller's code, with the caller's metrics declared and those of earlier runs taken back."""
    with _declaring:
        code: _Code = pickle.loads(sent)
        wanted = {definition.key for definition in code.own_metrics}
        for key, definition in list(definitions().items()):
            if not definition.is_built_in and key not in wanted:
                remove_metric(key)
        for definition in code.own_metrics:
            fields = dict(vars(definition))
            function = fields.pop("function")
            metric(**fields)(function)
    return code
