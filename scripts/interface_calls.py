"""One call of each command, and of each public function that does work. Whatever a call needs is made beforehand."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from interface_inputs import NETWORK, ROOT, TRACK, Inputs

import elements_gen
import evaluator
from evaluator.testing import assert_equivalent

SYNTHETIC = ("--backbone", "synthetic")


def commands(given: Inputs) -> Iterator[tuple[str, list[object]]]:
    """Each command's name, and its arguments. Later ones may read what earlier ones wrote."""
    out, data, rows = given.folder / "commands", ("--data", given.data), f"train={given.rows // 10}"
    yield "scenarios", []
    yield "cache", []
    yield "preview", [given.scenario, "--out", out / "preview.png"]
    yield "generate", [given.scenario, "--out", out / "data"]
    yield "verify", [given.data]
    yield "ingest", [given.photos, "--table", given.photos / "metadata.csv", "--out", out / "photos"]
    yield "template", [*data, "--out", out / "template"]
    yield "fit", ["pcbm", *data, *SYNTHETIC, "--out", out / "pcbm"]
    yield "evaluate", [given.submission, *data]
    yield "compare", [given.report, given.report]
    yield "benchmark", [given.scenario, *SYNTHETIC, "--out", out / "benchmark"]
    yield "import", ["pcbm", given.concept_bank, "--backbone", NETWORK, "--out", out / "imported"]
    yield "label", [out / "data", "--model", given.labeller, "--name", "tiny", "--split", rows]
    aux, task, true, surrogate = map(given.array_file, ("aux", "task", "true", "surrogate"))
    yield "diagnose shift", ["--aux", aux, "--task", task, "--aux-labels", true]
    yield "diagnose labels", ["--activations", aux, "--true", true, "--surrogate", surrogate]
    draws = ("--draws", 10 * given.repeats, "--seeds", 1)
    yield "study", ["random-projections", "--scenario", given.scenario, *SYNTHETIC, *draws, "--out", out / "study"]

    board, secret = ("--root", out / "board"), out / "secret.txt"
    yield "leaderboard tracks", []
    yield "leaderboard add", [*given.runs, "--track", TRACK, *board]
    yield "leaderboard check", [*board]
    yield "leaderboard update", [*board]
    entries = board if given.repeats == 1 else ("--root", ROOT / "leaderboard")
    yield "leaderboard check --no-recompute", [*entries]
    yield "leaderboard build", [*entries, "--out", out / "site"]
    if given.repeats == 1:  # these take no input that could grow
        yield "leaderboard baselines", ["--track", TRACK, "--method", "rescaled", "--backbone", NETWORK, *board]
        yield "leaderboard secret", [secret, *board]
        yield "leaderboard rerun", ["random", "--track", TRACK, "--secret-seed", secret, "--backbone", NETWORK, *board]


def generator_functions(given: Inputs) -> Iterator[tuple[str, Callable[[], object]]]:
    out, scenario = given.folder / "functions", elements_gen.load_scenario(given.scenario)
    data = elements_gen.open_dataset(given.data)
    scenes = data.scenes("task", "train")
    yield "load_scenario", partial(elements_gen.load_scenario, given.scenario)
    yield "json_schema", elements_gen.json_schema
    yield "class_shares", partial(elements_gen.class_shares, scenario)
    yield "contact_sheet", partial(elements_gen.contact_sheet, scenario)
    yield "generate", partial(elements_gen.generate, scenario, out / "data")
    yield "open_dataset", partial(elements_gen.open_dataset, given.data)
    yield "Dataset.images", lambda: sum(map(len, data.images("task", "train")))
    yield "Dataset.verify(pixels=True)", partial(data.verify, pixels=True)
    yield "SceneDataset, row by row", partial(_read_each_row, elements_gen.SceneDataset(scenario), given.rows)
    yield "render", partial(elements_gen.render, scenes)
    yield "captions", partial(elements_gen.captions, scenes)
    yield "every_change", partial(elements_gen.every_change, scenes)
    yield "ingest", partial(elements_gen.ingest, given.photos, out / "photos", table=given.photos / "metadata.csv")


def _read_each_row(rows: elements_gen.SceneDataset, count: int) -> None:
    for row in range(count):
        rows[row]


def evaluator_functions(given: Inputs) -> Iterator[tuple[str, Callable[[], object]]]:
    out, report = given.folder / "functions", evaluator.Report.load(given.report)
    aux, task, true, surrogate = given.arrays.values()
    yield "Bench", given.bench
    yield "oracle", partial(evaluator.oracle, given.bench())
    yield "fit", partial(evaluator.fit, "pcbm", given.bench())
    yield "fit_seeds", partial(evaluator.fit_seeds, "pcbm", given.bench())
    yield "read_submission", partial(evaluator.read_submission, given.submission)
    yield "evaluate", partial(evaluator.evaluate, given.submission, given.bench())
    yield "Report.load", partial(evaluator.Report.load, given.report)
    yield "compare", partial(evaluator.compare, report, report)
    seeds = [evaluator.evaluate(run, given.bench()) for run in evaluator.fit_seeds("pcbm", given.bench())]
    yield "assert_equivalent", partial(assert_equivalent, seeds, seeds, margin=0.5)
    yield "to_frame", partial(evaluator.to_frame, seeds)
    yield "to_latex", partial(evaluator.to_latex, seeds)
    yield "plot_grid", partial(evaluator.plot_grid, seeds)
    yield "plot_h_against_h_star", partial(evaluator.plot_h_against_h_star, seeds)
    yield "plot_responses", partial(evaluator.plot_responses, report)
    yield "run_grid", partial(evaluator.run_grid, ["pcbm"], given.scenario, out / "grid", backbone="synthetic")
    yield "write_page", partial(evaluator.write_page, report, given.data, out / "report.html")
    yield "benchmark", partial(evaluator.benchmark, given.scenario, out / "benchmark", backbone="synthetic")
    yield "diagnose_shift", partial(evaluator.diagnose_shift, aux, task, true)
    yield "diagnose_labels", partial(evaluator.diagnose_labels, aux, true, surrogate)
    sets, labels = {"near": aux, "far": aux + 1}, {"near": true, "far": true}
    yield "rank_auxiliary_sets", partial(evaluator.rank_auxiliary_sets, sets, task, labels)
    yield "import_checkpoint", partial(evaluator.import_checkpoint, "pcbm", given.concept_bank, backbone=NETWORK)
    network = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(8), torch.nn.Flatten(), torch.nn.Linear(192, 7))
    wrap = partial(evaluator.module_submission, network.eval(), evaluator.Bench(given.data, None), scale="logit")
    yield "module_submission, saved", lambda: wrap(name="pooled").save(out / "module")
    copy = elements_gen.generate(given.scenario, out / "labelled")
    rows = {"test": given.rows // 10}  # the command has left the scores of train rows in the cache
    yield "label", partial(evaluator.label, copy, given.labeller, "tiny", rows=rows)
    runs = [evaluator.read_submission(run) for run in given.runs]
    yield "enter", partial(evaluator.enter, runs, TRACK, name="timed", root=out / "board")
