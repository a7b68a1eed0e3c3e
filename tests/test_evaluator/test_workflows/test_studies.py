import json
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from cluster import cluster

from elements_gen import ElementsError
from evaluator.running.workers import _on_a_worker
from evaluator.runtime.versions import source_digest
from evaluator.workflows.studies import runner
from evaluator.workflows.studies.projections import reconstruct
from evaluator.workflows.studies.runner import Settings, run_study
from evaluator.workflows.studies.simulated import random_task


def study(name, out, scheduler=None, **settings):
    return run_study(
        name,
        out,
        Settings(**{"scenario": "tiny", "backbone": "synthetic", "seeds": 1, "label_rows": 0} | settings),
        scheduler,
    )


def test_the_constructive_classifier_is_exact_on_a_subspace_and_only_with_enough_rows():
    torch.manual_seed(0)
    basis = torch.linalg.qr(torch.randn(40, 6, dtype=torch.float64)).Q
    values, projection = torch.randn(50, 6, dtype=torch.float64) @ basis.T, torch.randn(6, 40, dtype=torch.float64) / 3
    errors = [
        (reconstruct((values @ projection[:k].T).sigmoid(), projection[:k], basis) - values).abs().max() for k in (6, 5)
    ]
    assert errors[0] < 1e-9 and errors[1] > 0.1


def test_random_projections_writes_its_files_and_a_rerun_does_only_new_jobs(tmp_path, monkeypatch):
    rows = study("random-projections", tmp_path)["rows"]
    assert (
        rows[-1]["h"] == rows[-1]["agreement"] == 1
        and rows[-1]["h_star"] < 0.2
        and rows[-1]["distortion"] < rows[0]["distortion"] / 3
    )
    assert max(row["subspace_error"] for row in rows) < 1e-8
    assert pd.read_csv(tmp_path / "random-projections.csv")["h"].tolist() == pytest.approx([row["h"] for row in rows])
    assert [(tmp_path / f"random-projections.{kind}").read_bytes()[1:4] for kind in ("pdf", "png")] == [b"PDF", b"PNG"]
    done, real = [], runner.spread

    def counting(jobs, scheduler):
        done.extend(job.keywords["seed"] for job, _ in jobs)
        return real(jobs, scheduler)

    monkeypatch.setattr(runner, "spread", counting)
    assert study("random-projections", tmp_path, seeds=2)["rows"][::2] == rows and done == [1] * len(rows)


def test_the_table_names_each_substitute_beside_the_papers_figures(tmp_path, tiny_model):
    result = study(
        "table", tmp_path, label_rows=72, image_text_model=str(tiny_model("siglip")), detector=str(tiny_model("owlvit"))
    )
    rows = {row["row"]: row for row in result["rows"]}
    assert len(rows) == 7 and rows["PCBM, task"]["h_star"] == 1 and rows["PCBM, OOD"]["paper_h_star"] == 0.21
    assert rows["LFCBM, CLIP"]["our_labeller"] == tiny_model("siglip").name and str(tmp_path.parent) not in json.dumps(
        result
    )


def test_label_errors_tells_systematic_rules_from_random_errors(tmp_path):
    result = study("label-errors", tmp_path, draws=24)
    rules = [row for row in result["rows"] if row["part"] == "harm" and row["errors"] == "systematic rules"]
    calls = {row["errors"]: row for row in result["summary"]["calls at the 1% level"]}
    assert len(rules) == 4 and sum(row["systematic"] for row in rules) >= 3
    assert (
        calls["random, all kinds"]["draws"] == 24
        and calls["random, all kinds"]["low"] <= 0.01
        and calls["systematic, 5%"]["called systematic"] > 0.7
    )
    assert all(row["error_rate"] == pytest.approx(row["asked"], abs=0.025) for row in result["rows"] if row["asked"])


@pytest.mark.slow
def test_the_shift_study_covers_every_kind_and_its_estimates_follow_the_error(tmp_path):
    (tmp_path / "s.yaml").write_text("extends: tiny\nimage_size: 128\ntask: {splits: {train: 360, test: 72}}")
    result = study("shift", tmp_path / "out", scenario=str(tmp_path / "s.yaml"), backbone="cnn")
    correlations = {row["estimate"]: row["r"] for row in result["summary"]["agreement with the truth"]}
    assert len({row["kind"] for row in result["rows"]}) == 21
    assert correlations["bound"] > 0.5
    assert correlations["estimated_error"] > 0.5


def test_the_verdict_study_holds_each_verdict_against_the_population(tmp_path):
    result = study("verdicts", tmp_path, draws=8, draw=3)
    rows, [everywhere, *_] = result["rows"], result["summary"]["wrong verdicts"]
    assert [row["drawn"] for row in rows] == [True] * 4 + [False] * 4
    assert everywhere["meet every line"] > 0 == everywhere["convicted"]
    assert everywhere["clearly bad"] > 0 == everywhere["cleared"]
    counted = sum(row["convicted"] for row in result["summary"]["convictions, by the planted cause"])
    assert counted == sum(row["planted"] != "none found" and row["status"] == "unfaithful" for row in rows) > 0


@pytest.mark.parametrize("seed", range(6))
def test_a_simulated_tasks_best_rule_is_as_good_as_counting(seed):
    task = next(task for task in map(random_task, [np.random.default_rng(seed)] * 99) if len(task.tables) < 6)
    concepts, classes, _ = task.fresh_labels("other", 50_000)
    combinations = np.unique(concepts, axis=0, return_inverse=True)[1].ravel()
    by_counting = pd.crosstab(combinations, classes).max(axis=1).sum() / len(classes)
    assert (task.best_rule("other")(concepts).argmax(axis=1) == classes).mean() == pytest.approx(by_counting, abs=0.02)


def test_a_worker_keeps_its_bench_within_one_call_alone(synthetic):
    def run(call):
        return _on_a_worker(call, source_digest(), lambda bench: bench, pickle.dumps(synthetic))

    first = run("one")
    assert run("one") is first and run("another") is not first


def test_a_worker_with_other_code_refuses_the_job(synthetic):
    with pytest.raises(ElementsError, match="Install the same"):
        _on_a_worker("call", "another digest", print, pickle.dumps(synthetic))


@pytest.mark.slow
def test_a_study_on_a_worker_with_several_threads_equals_a_local_one(tmp_path):
    with cluster(tmp_path, workers=1, threads=3) as (address, _):
        spread = study("table", tmp_path / "spread", address)
    assert pd.DataFrame(spread["rows"])["sim"].tolist() == pytest.approx(
        [row["sim"] for row in study("table", tmp_path / "local")["rows"]], abs=1e-3
    )
