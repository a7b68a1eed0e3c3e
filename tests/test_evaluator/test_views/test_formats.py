import io
import json

import numpy as np
import pandas as pd
import pytest
from made_up_reports import made_up
from small_benchmark import HOSTILE


def read(outcome):
    assert outcome.status == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out))


def test_benchmark_prints_nothing_but_the_format_on_standard_output(cli, tmp_path, monkeypatch):
    reports = [made_up(HOSTILE, seed, {"h_star": value}) for seed, value in enumerate([0.2, 0.4])]
    monkeypatch.setattr("evaluator.benchmark", lambda *_, **__: reports)

    def run(form):
        return cli("benchmark", "--out", tmp_path, "--format", form)

    assert read(run("CSV"))[["name", "h_star"]].values.tolist() == [[f"'{HOSTILE}", 0.2], [f"'{HOSTILE}", 0.4]]
    assert run("latex").out.endswith("0.300 $\\pm$ 0.141 \\\\\n\\bottomrule\n\\end{tabular}\n")
    assert run("markdown").out.endswith("| 2 | 0.300 ± 0.141 |\n")
    assert len(json.loads(run("json").out)) == 2


def test_evaluate_gives_one_row_with_its_intervals(cli, tiny, truth, tmp_path):
    truth.save(tmp_path / "oracle")
    [row] = read(cli("evaluate", tmp_path / "oracle", "--data", tiny.path, "--format", "csv")).to_dict("records")
    assert row["h_star.low"] < row["h_star"] == 1


def test_compare_gives_the_same_difference_in_every_format(cli, tmp_path):
    files = [tmp_path / "a.json", tmp_path / "b.json"]
    for file, value in zip(files, (0.25, 0.75), strict=True):
        made_up(metrics={"h_star": value}).save(file)
    assert read(cli("compare", *files, "--format", "csv"))[["metric", "value"]].values.tolist() == [["h_star", -0.5]]
    assert "h* & 0.250 & 0.750 & $-$0.500" in cli("compare", *files, "--format", "latex").out
    assert cli("compare", *files, "--format", "json").out == cli("compare", *files, "--json").out
    assert cli("compare", *files, "--json", "--format", "csv").refused("Keep one")


def test_a_study_prints_each_of_its_summaries(cli, tmp_path, monkeypatch):
    result = {"summary": {"rates": [{"of": "a_b", "share": 0.5}], "empty": [], "calls": [{"n": 3}]}}
    monkeypatch.setattr("evaluator.workflows.studies.runner.run_study", lambda *_: result)
    command = ("study", "verdicts", "--out", tmp_path, "--format")
    assert read(cli(*command, "csv"))["table"].tolist() == ["rates", "calls"]
    assert r"a\_b & 0.500 \\" in cli(*command, "latex").out
    assert json.loads(cli(*command, "json").out) == result


def test_a_ranking_has_a_row_for_each_set(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, (name, shift) in enumerate({"task": 0, "near": 0, "far": 9}.items()):
        np.save(name, np.random.default_rng(seed).normal(shift, 1, (80, 4)))
    command = ("diagnose", "shift", "--aux", "near.npy", "--aux", "far.npy", "--task", "task.npy")
    distances = read(cli(*command, "--format", "csv")).set_index("name")["d_discriminator"]
    assert distances["near.npy"] < distances["far.npy"] / 2
    assert distances["far.npy"] == pytest.approx(
        json.loads(cli(*command, "--json").out)["detail"]["sets"]["far.npy"]["metrics"]["d_discriminator"]["value"]
    )
