"""The main job: fit the baselines on a scenario or a dataset, and score them."""

import re
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import torch

from elements_gen import Dataset, ElementsError, Scenario, ScenarioSource, generate, load_scenario
from elements_gen.common.files import output_folder, write_text
from elements_gen.common.workers import progress

from ..backbones.loading import BackboneName, as_spec, load_backbone, load_network
from ..backbones.spec import DEFAULT_BACKBONE, STORED
from ..bench.bench import Bench
from ..bench.sources import existing_dataset
from ..methods.catalogue import Method, find_method, method_title
from ..methods.runner import fit, oracle
from ..reports.report_list import Reports
from ..runtime.devices import checked_precision, choose_device
from ..scoring.live_submissions import save_or_keep_scores
from ..scoring.score import score
from ..submissions.folders import remove_submission, require_unedited
from ..submissions.submission import Submission, read_submission
from ..views.benchmark_page import remove_pages, write_pages


def baseline_rows(
    bench: Bench, label_sets: list[str], methods: Iterable[str | Method] = (), seeds: int | None = None
) -> list[Callable[[], Submission]]:
    """What makes each submission: the oracle once, and every other row once for each seed."""
    data = bench.data
    fits = [partial(fit, "random", bench)]
    fits += [partial(fit, "pcbm", bench, trained_on=domain) for domain in data.domains if data.has(domain, "train")]
    fits += [partial(fit, "pcbm", bench, labels=labels) for labels in label_sets]
    fits += [partial(fit, method, bench) for method in methods]
    each_seed: list[int | None] = [None] if seeds is None else list(range(seeds))
    return [partial(oracle, bench), *(partial(row, seed=seed) for row in fits for seed in each_seed)]


def _further_methods(methods: Iterable[str | Method] | str | Method) -> list[str | Method]:
    """Each once, and none that is a baseline already. A row's folder is named after its method."""
    functions = {name: find_method(name) for name in ("pcbm", "random")}
    further = []
    for method in [methods] if isinstance(methods, str) or callable(methods) else methods:
        function = find_method(method) if isinstance(method, str) else method
        title = method_title(method).lower()
        if not re.fullmatch(r"[\w-]+", title):
            raise ElementsError(f"The method {title} has no name that a folder can take. Define it with `def`.")
        if title not in functions:
            further.append(method)
        if functions.setdefault(title, function) is not function:
            raise ElementsError(f"Two methods are called {title}, and would share a row. Rename one.")
    return further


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
    methods: Iterable[str | Method] = (),
    seeds: int | None = None,
    device: str | torch.device = "auto",
    precision: str = "fp32",
) -> Reports:
    """Draw a scenario or take a dataset, fit the baselines, and score them.

    Args:
        scenario: A scenario's name, path or mapping; or a dataset, its folder or its Hub name.
        out: The folder for any drawn `data`, `submissions/<row>`, `results.json`, `report.html` and the
            page that it links to for each row, `reports/<row>.html`.
        backbone: A backbone's name or spec.
        on: The domain whose test split is scored.
        seed: In place of the scenario's.
        methods: Further methods of any kind that `fit` takes. Each is fitted on the task.
        seeds: Fit each row but the oracle with this many seeds, into `submissions/<row>-seed-N`.
        device: auto, cpu, cuda or mps.
        precision: Of the backbone: fp32, bf16 or fp16.

    Returns:
        A report for each row and seed.
    """
    out, on = Path(out), on.lower()
    spec, device, precision = as_spec(backbone), choose_device(device), checked_precision(precision)
    if seeds is not None and seeds < 1:
        raise ElementsError(f"`seeds` must be 1 or more, not {seeds}.")
    methods, source = _further_methods(methods), _checked_source(scenario, seed, on)
    if isinstance(source, Dataset) and not source.has_images:
        spec = as_spec(STORED) if backbone == DEFAULT_BACKBONE else spec
        load_backbone(spec, source, device, precision)
    # Before anything is touched, so that a misspelt name costs no earlier results. The built-in ones need the data.
    network = None if spec.source == "builtin" else load_network(spec, source.image_size, device, precision)
    with output_folder(out, "benchmark") as work:
        ledger = work / "rows"
        earlier_names = ledger.read_text().split() if ledger.exists() else []
        earlier = {out / "submissions" / Path(name).name for name in earlier_names}
        for folder in earlier:
            require_unedited(folder)
        (out / "results.json").unlink(missing_ok=True)  # it and the pages would pass for this run's if it were cut off
        remove_pages(out)
        data = source if isinstance(source, Dataset) else generate(source, out / "data")
        bench = Bench(data, network or spec, device=device, precision=precision)
        label_sets = list(data.manifest.error_rates) if data is not source else _label_sets_of_train(data)
        rows, reports, written = baseline_rows(bench, label_sets, methods, seeds), [], []
        with progress("Scoring", len(rows), "model") as bar:
            for make in rows:
                submission = make()
                about = submission.about
                folder = out / "submissions" / (about.name if about.seed is None else f"{about.name}-seed-{about.seed}")
                if failure := save_or_keep_scores(submission, bench, folder, on):
                    print(f"{about.name}: {failure}", file=sys.stderr)
                earlier.discard(folder)
                written.append(folder)
                write_text(ledger, "\n".join(path.name for path in (*written, *earlier)))
                reports.append(score(submission if failure else read_submission(folder), bench, on))
                bar.update()
        for folder in earlier:  # last, since the backbone's weights may lie in one
            remove_submission(folder)
        write_text(ledger, "\n".join(path.name for path in written))
        write_text(out / "results.json", "[\n" + ",\n".join(report.to_json() for report in reports) + "\n]\n")
        write_pages(reports, data, out)
    return Reports(reports)
