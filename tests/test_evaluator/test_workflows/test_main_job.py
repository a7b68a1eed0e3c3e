import json
import re
import subprocess
import sys
import tomllib
from unittest.mock import Mock

import pytest
import setuptools
from scenarios import small

from evaluator import benchmark, evaluate

ROWS = [
    "oracle",
    "random",
    "pcbm-task",
    "pcbm-near_forall",
    "pcbm-near_exists",
    "pcbm-ood",
    "pcbm-random25",
    "pcbm-systematic15",
]


def test_the_main_job_offline(cli, tmp_path):
    outcome = cli("benchmark", "tiny", "--backbone", "cnn", "--out", tmp_path)
    reports = json.loads((tmp_path / "results.json").read_text())
    assert [report["name"] for report in reports] == ROWS and all(f"\n{name} " in outcome.out for name in ROWS)
    assert max(map(len, outcome.out.splitlines()[:-1])) <= 100
    again = evaluate(tmp_path / "submissions" / "pcbm-ood", tmp_path / "data")
    assert json.loads(again.to_json()) == reports[5] and again.h.value > again.h_star.value + 0.2
    page = (tmp_path / "report.html").read_text()
    overview = page.partition('<section class="model"')[0]
    assert overview.count("data:image/jpeg") == 4 * 6 and overview.count("<svg") == 2 + 2 * 2
    assert not re.findall(r'(?:src|href)="(?!data:|#)', page)
    assert all(f'id="model-{name}"' in page and (tmp_path / "reports" / f"{name}.html").exists() for name in ROWS)


@pytest.mark.parametrize(
    ("concepts", "task", "classes"),
    [
        ({"shape": ["cross", "plus"], "color": ["cyan", "rust"], "texture": "spots_chequerboard"}, {}, 4),
        ({"shape": "circle", "color": "red", "texture": "solid"}, {}, 1),
        ({}, {"mixed": True}, None),
        ({}, {"splits": {"train": 72, "test": 3}}, 36),
    ],
)
def test_any_vocabulary_goes_through_the_whole_main_job(tmp_path, concepts, task, classes):
    splits = {"splits": {"train": 72, "validation": 36, "test": 36, "reference": 36}}
    domains = {} if classes == 1 else {"some": {"probe": "exists"}}
    scenario = small(
        splits | task,
        name="<b>$x^$",
        concepts=concepts,
        palette={"rust": "#b7410e"},
        domains=domains,
        labels={"lost": [{"kind": "drop"}]},
    )
    truth, _, probe, *_ = benchmark(scenario, tmp_path, backbone="synthetic")
    assert (
        truth.acc_task.value == 1
        and probe.acc_task.value > 0.9
        and "<b>$" not in (tmp_path / "report.html").read_text()
    )
    if classes is None:
        assert "mix object types" in probe.h_star.reason and probe.auroc.value > 0.99
    else:
        assert (
            probe.h_star.value == 1
            and len(json.loads((tmp_path / "data" / "manifest.json").read_text())["classes"]) == classes
        )


def test_a_mistake_loses_no_results_and_an_interruption_leaves_none_that_pass_for_its_own(cli, tmp_path, monkeypatch):
    job = ["benchmark", "tiny", "--out", tmp_path / "out", "--backbone"]
    assert cli(*job, "synthetic").status == 0
    assert cli(*job, "timm/nothing").refused("no pretrained backbone") and (tmp_path / "out" / "results.json").exists()
    monkeypatch.setattr("evaluator.workflows.main_job.score", Mock(side_effect=KeyboardInterrupt))
    assert cli(*job, "synthetic", "--seed", 1).status and not (tmp_path / "out" / "results.json").exists()
    assert cli("benchmark", "tiny", "--backbone", "cnn", "--out", tmp_path).refused("not a benchmark of ours")


def test_help_and_the_drawing_commands_do_not_import_torch(tmp_path):
    script = """
import contextlib, sys
from evaluator.cli import main
for line in ["--help", "generate tiny --out data", "verify data", "preview tiny --out a.png", "scenarios copy quick"]:
    try:
        main(line.split())
    except SystemExit as stop:
        assert not stop.code, line
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)
    assert {path.name for path in tmp_path.iterdir()} == {"data", "a.png", "quick.yaml"}


def test_copying_a_scenario_never_overwrites(cli, tmp_path):
    (tmp_path / "mine.yaml").write_text("mine")
    assert (
        cli("scenarios", "copy", "quick", tmp_path / "mine.yaml").refused("exists")
        and (tmp_path / "mine.yaml").read_text() == "mine"
    )


def test_every_package_and_public_name_ships(root):
    import evaluator

    search = tomllib.loads((root / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]["find"]
    listed = set(setuptools.find_packages(str(root), include=search["include"]))
    found = {".".join(path.parent.relative_to(root).parts) for path in root.glob("e*/**/__init__.py")}
    assert listed == found
    assert all(getattr(evaluator, name).__name__ == name for name in evaluator.__all__)


@pytest.mark.slow
def test_the_papers_findings_as_example_tests(root):
    outcome = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "examples/test_findings.py"], cwd=root, capture_output=True, text=True
    )
    assert outcome.returncode == 0 and "4 passed" in outcome.stdout, outcome.stdout


def test_a_rerun_with_fewer_rows_reports_those_and_deletes_no_model(tmp_path):
    benchmark("tiny", tmp_path, backbone="synthetic")
    (tmp_path / "submissions" / "pcbm-ood" / "notes.txt").write_text("mine")
    (tmp_path / "reports" / "mine.html").write_text("<title>mine: Elements Bench</title>")
    benchmark({"extends": "tiny", "domains": None, "labels": None}, tmp_path, backbone="synthetic")
    assert {path.stem for path in tmp_path.glob("reports/*")} == {*ROWS[:3], "mine"}
    assert [row["name"] for row in json.loads((tmp_path / "results.json").read_text())] == ROWS[:3]
    assert {path.parent.name for path in tmp_path.glob("submissions/*/submission.yaml")} == set(ROWS)
    assert (tmp_path / "submissions" / "pcbm-ood" / "notes.txt").exists()
