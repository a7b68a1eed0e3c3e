"""The main job: fit the baselines on a scenario or a dataset, and score them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from elements_gen import Dataset, ElementsError, Scenario, ScenarioSource, generate, load_scenario
from elements_gen.common.files import WORK, output_folder, write_text

from ..backbones.loading import BackboneName, as_spec, load_backbone, load_network
from ..backbones.spec import DEFAULT_BACKBONE, STORED
from ..bench.bench import Bench, existing_dataset
from ..methods.allowance import Allowance
from ..methods.catalogue import Method, MethodSource
from ..reports.report_list import Reports
from ..running.execution import execute, reports_of
from ..running.fits import oracle
from ..running.plans import Plan, by_method, checked_seeds, named_methods, plan
from ..runtime.devices import checked_precision, choose_device
from ..scoring.score import score, scored_part
from ..submissions.folders import require_unedited
from ..submissions.submission import read_submission
from ..views.benchmark_page import remove_pages, write_pages


def _methods(further: MethodSource | Iterable[MethodSource]) -> dict[str, Method]:
    """The baselines, and then each further one. A row's folder is named after its method."""
    listed = [further] if isinstance(further, str) or callable(further) else further
    methods = named_methods(["random", "pcbm", *listed])
    for name in methods:
        if not re.fullmatch(r"[\w-]+", name):
            raise ElementsError(f"The method {name} has no name that a folder can take. Define it with `def`.")
        if sum(other.lower() == name.lower() for other in methods) > 1:
            raise ElementsError(f"Two methods are called {name.lower()}, and would share a row. Rename one.")
    return methods


def _rows(bench: Bench, methods: dict[str, Method], label_sets: list[str], search: dict[str, Any]) -> list[Plan]:
    """`pcbm` is fitted in each domain and with each label set, and the other methods on the task."""
    of_pcbm = [Allowance(domain) for domain in bench.data.domains if bench.data.has(domain, "train")]
    of_pcbm += [Allowance(labels=labels) for labels in label_sets]
    return [
        plan(method, bench, allowance, search=search[name])
        for name, method in methods.items()
        for allowance in (of_pcbm if name == "pcbm" else [Allowance()])
    ]


def _folder(out: Path, name: str, seed: int | None = None) -> Path:
    return out / "submissions" / (name if seed is None else f"{name}-seed-{seed}")


def _label_sets_of_train(data: Dataset) -> list[str]:
    return [name for name in data.label_sets if (data.concepts("task", "train", name) >= 0).any()]


def _checked_source(scenario: ScenarioSource | Dataset, seed: int | None, on: str) -> Scenario | Dataset:
    needed = (("task", "train"), (on, "test"))
    if data := existing_dataset(scenario):
        if seed is not None:
            raise ElementsError(f"{data} is a finished dataset, so a seed has nothing to draw. Leave it out.")
        for part in needed:
            data.split(*part)
        return data
    assert not isinstance(scenario, Dataset)
    loaded = load_scenario(scenario, seed=seed)
    for domain, split in needed:
        if split not in loaded.domain(domain).splits:
            raise ElementsError(f"The benchmark needs a {split} split in {domain}. Add one to its `splits`.")
    return loaded


def benchmark(
    scenario: ScenarioSource | Dataset,
    out: str | Path,
    *,
    backbone: BackboneName = DEFAULT_BACKBONE,
    on: str = "task",
    seed: int | None = None,
    methods: Iterable[MethodSource] = (),
    seeds: int | None = None,
    search: Mapping[str, Any] | None = None,
    scheduler: str | None = None,
    device: str | torch.device = "auto",
    precision: str = "fp32",
) -> Reports:
    """Draw a scenario or take a dataset, fit the baselines, and score them. A rerun does only what is missing.

    Args:
        scenario: A scenario's name, path or mapping; or a dataset, its folder or its Hub name.
        out: The folder for any drawn `data`, `submissions/<row>`, `results.json`, `report.html`, which
            holds every row's report, and each of those alone as `reports/<row>.html`.
        backbone: A backbone's name or spec.
        on: The domain whose test split is scored.
        seed: In place of the scenario's.
        methods: Further methods of any kind that `fit` takes. Each is fitted on the task.
        seeds: Fit each row but the oracle with this many seeds, into `submissions/<row>-seed-N`.
        search: As for `fit`, for every method that has the option; or under a method's name, for that one.
        scheduler: A Dask scheduler's address. Its workers must share the dataset's folder.
        device: auto, cpu, cuda or mps.
        precision: Of the backbone: fp32, bf16 or fp16.

    Returns:
        A report for each row and seed.
    """
    out, test = Path(out), scored_part(on, "test")
    spec, chosen_device, precision = as_spec(backbone), choose_device(device), checked_precision(precision)
    each_seed: Sequence[int | None] = [None] if seeds is None else checked_seeds(seeds)
    found, source = _methods(methods), _checked_source(scenario, seed, test.domain)
    own_search = by_method(found, search)
    if isinstance(source, Dataset) and not source.has_images:
        spec = as_spec(STORED) if backbone == DEFAULT_BACKBONE else spec
        load_backbone(spec, source, chosen_device, precision)
    # Before anything is touched, so that a misspelt name costs no earlier results. The built-in ones need the data.
    network = None if spec.source == "builtin" else load_network(spec, source.image_size, chosen_device, precision)
    with output_folder(out, "benchmark"):
        for ours in out.glob(f"submissions/*/{WORK}"):
            require_unedited(ours.parent)
        (out / "results.json").unlink(missing_ok=True)  # it and the pages would pass for this run's if it were cut off
        remove_pages(out)
        data = source if isinstance(source, Dataset) else generate(source, out / "data", scheduler=scheduler)
        bench = Bench(data, network or spec, device=device, precision=precision)
        label_sets = list(data.manifest.error_rates) if data is not source else _label_sets_of_train(data)
        plans = [one for row in _rows(bench, found, label_sets, own_search) for one in row.with_seeds(each_seed)]
        plans = [one.saved_in(_folder(out, one.name, one.seed)) for one in plans]
        reports = Reports([score(read_submission(oracle(bench).save(_folder(out, "oracle"))), bench, test)])
        reports += reports_of(execute(plans, [test], scheduler=scheduler))
        write_text(out / "results.json", "[\n" + ",\n".join(report.to_json() for report in reports) + "\n]\n")
        write_pages(reports, data, out)
    return reports
