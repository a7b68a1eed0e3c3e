"""A second benchmark beside the first: a family of tasks, ranked by a metric of which lower is better."""

import csv

import pytest

from elements_gen import generate
from evaluator.leaderboard.adding import add_method
from evaluator.leaderboard.benchmarks import VERSION_1
from evaluator.leaderboard.board import Board
from evaluator.leaderboard.checking import check
from evaluator.leaderboard.entries import read_entry
from evaluator.leaderboard.site import build
from evaluator.leaderboard.tracks import Benchmark, Task, Track
from evaluator.methods.allowance import Allowance


@pytest.fixture(scope="module")
def both(filled, tmp_path_factory):
    tasks = [Task("tiny", generate("tiny", tmp_path_factory.mktemp("task"), seed=n).digest, n) for n in range(3)]
    track = Track("frugal", "Who leaks least?", "Made up.", tasks.__getitem__, Allowance(), ranked_by="excess")
    board = Board(filled, benchmarks=[VERSION_1, Benchmark(2, (track,), frozen_tasks=3)])
    for method in ("pcbm", "pattern-cav"):
        add_method(board, "frugal", method, "resnet18.a1_in1k")
    return board


@pytest.fixture(scope="module")
def site(both, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    assert build(both, folder) == {}
    return folder


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_the_entries_of_both_versions_pass_the_check(both):
    outcomes = list(check(both, [both.root / "hard/pcbm-resnet18", both.root / "frugal/pcbm-resnet18"]))
    assert [outcome.passed for outcome in outcomes] == [True, True]


def test_each_run_is_fitted_and_tested_on_a_task_of_its_own(both):
    entry = read_entry(both.root / "frugal/pcbm-resnet18", both)
    digests = [task.digest for task in both.benchmarks[1].tasks.values()]
    assert entry.benchmark == 2
    assert [report.provenance["dataset_digest"] for report in entry.reports] == digests
    assert [report.provenance["run"]["dataset_digest"] for report in entry.reports] == digests


def test_each_version_has_its_own_page_and_table(site):
    assert {row["track"] for row in rows(site / "leaderboard.csv")} == {"frugal"}
    assert {row["track"] for row in rows(site / "leaderboard-1.csv")} == {"hard", "ood"}
    assert 'href="version-1.html"' in (site / "index.html").read_text()
    assert "../../version-1.html?track=hard" in (site / "reports/hard/pcbm-resnet18.html").read_text()


def test_the_lower_figure_ranks_first_where_lower_is_better(site):
    first, second = rows(site / "leaderboard.csv")
    assert float(first["excess"]) < float(second["excess"])
    assert first["rank_open"] == "1"
