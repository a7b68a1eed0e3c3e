"""The main job: draw a scenario, fit the baselines, and score them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from elements_gen import ElementsError, ScenarioSource, generate, load_scenario, output_folder, progress, write_text

from ..backbones.loading import BackboneName, as_spec, load_network
from ..backbones.spec import DEFAULT_BACKBONE
from ..bench.bench import Bench
from ..methods.runner import fit, oracle
from ..reports.report import Report
from ..runtime.devices import checked_precision, choose_device
from ..scoring.score import score
from ..submissions.folders import remove_submission, require_unedited
from ..submissions.submission import Submission, read_submission
from ..views.benchmark_page import benchmark_page


def baseline_rows(bench: Bench, label_sets: list[str]) -> list[Callable[[], Submission]]:
    data = bench.data
    rows: list[Callable[[], Submission]] = [partial(oracle, bench), partial(fit, "random", bench)]
    rows += [partial(fit, "pcbm", bench, trained_on=domain) for domain in data.domains if data.has(domain, "train")]
    return rows + [partial(fit, "pcbm", bench, labels=labels) for labels in label_sets]


def benchmark(
    scenario: ScenarioSource,
    out: str | Path,
    *,
    backbone: BackboneName = DEFAULT_BACKBONE,
    on: str = "task",
    seed: int | None = None,
    device: str | torch.device = "auto",
    precision: str = "fp32",
) -> list[Report]:
    """Draw a scenario, fit the baselines, and score them.

    Args:
        scenario: A name, a path or a mapping.
        out: The folder for `data`, `submissions/<row>`, `results.json` and `report.html`.
        backbone: A backbone's name or spec.
        on: The domain whose test split is scored.
        seed: In place of the scenario's.
        device: auto, cpu, cuda or mps.
        precision: Of the backbone: fp32, bf16 or fp16.

    Returns:
        A report for each baseline.
    """
    scenario, out, on = load_scenario(scenario, seed=seed), Path(out), on.lower()
    spec, device, precision = as_spec(backbone), choose_device(device), checked_precision(precision)
    for domain, split in (("task", "train"), (on, "test")):
        if split not in scenario.domain(domain).splits:
            raise ElementsError(f"The benchmark needs a {split} split in {domain}. Add one to its `splits`.")
    # Before anything is touched, so that a misspelt name costs no earlier results. The built-in ones need the data.
    network = None if spec.source == "builtin" else load_network(spec, scenario.image_size, device, precision)
    with output_folder(out, "benchmark") as work:
        ledger = work / "rows"
        earlier_names = ledger.read_text().split() if ledger.exists() else []
        earlier = {out / "submissions" / Path(name).name for name in earlier_names}
        for folder in earlier:
            require_unedited(folder)
        for name in ("results.json", "report.html"):  # they would pass for this run's if it were cut off
            (out / name).unlink(missing_ok=True)
        data = generate(scenario, out / "data")
        bench = Bench(data, network or spec, device=device, precision=precision)
        rows, reports = baseline_rows(bench, list(scenario.labels)), []
        with progress("Scoring", len(rows), "model") as bar:
            for make in rows:
                submission = make()
                folder = submission.save(out / "submissions" / submission.about.name)
                reports.append(score(read_submission(folder), bench, on))
                earlier.discard(folder)
                write_text(ledger, "\n".join([*(report.name for report in reports), *(path.name for path in earlier)]))
                bar.update()
        for folder in earlier:  # last, since the backbone's weights may lie in one
            remove_submission(folder)
        write_text(ledger, "\n".join(report.name for report in reports))
        write_text(out / "report.html", benchmark_page(reports, data))
        write_text(out / "results.json", "[\n" + ",\n".join(report.to_json() for report in reports) + "\n]\n")
    return reports
