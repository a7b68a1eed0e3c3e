"""What computes nothing imports no torch, and `--help` imports next to nothing."""

import json
import subprocess
import sys

import pytest

import elements_gen
from evaluator import evaluate

PROGRAM = """
import json, sys
from evaluator.cli import main

for arguments in json.loads(sys.argv[1]):
    try:
        main(arguments)
    except SystemExit as stopped:
        assert not stopped.code, arguments
    loaded = set(sys.argv[2:]) & sys.modules.keys()
    assert not loaded, f"{arguments} imports {loaded}"
"""


def run_without(libraries, commands):
    commands = json.dumps([[str(argument) for argument in command] for command in commands])
    return subprocess.run([sys.executable, "-c", PROGRAM, commands, *libraries], capture_output=True, text=True)


@pytest.fixture(scope="module")
def stored_report(truth, synthetic, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.json"
    evaluate(truth, synthetic).save(path)
    return path


def test_help_imports_no_large_library():
    commands = [["--help"], ["evaluate", "--help"], ["leaderboard", "check", "--help"], ["diagnose", "shift", "--help"]]
    done = run_without(["torch", "numpy", "scipy", "PIL"], commands)
    assert done.returncode == 0, done.stderr


def test_commands_that_compute_nothing_import_no_torch(root, tiny, stored_report, tmp_path):
    board = root / "leaderboard"
    commands = [
        ["scenarios"],
        ["cache"],
        ["leaderboard", "tracks"],
        ["leaderboard", "check", board / "shortcut/pcbm-resnet18", "--no-recompute", "--root", board],
        ["verify", tiny.path],
        ["template", "--data", tiny.path, "--out", tmp_path / "template"],
        ["compare", stored_report, stored_report],
    ]
    done = run_without(["torch"], commands)
    assert done.returncode == 0, done.stderr


def test_a_forbidden_import_is_noticed():
    assert "imports {'typer'}" in run_without(["typer"], [["cache", "--help"]]).stderr


def test_a_report_opens_without_torch(stored_report):
    program = (
        "import sys; from evaluator import Report; report = Report.load(sys.argv[1]); "
        "print(report.h_star.value, report.definition('h_star').tolerance, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, stored_report], text=True) == "1.0 0.002 False\n"


def test_every_name_of_the_generator_is_listed_and_can_be_imported():
    assert {"generate", "ElementsError"} <= set(dir(elements_gen))
    assert all(getattr(elements_gen, name) is not None for name in elements_gen.__all__)
