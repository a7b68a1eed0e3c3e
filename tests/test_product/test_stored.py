"""What an earlier release wrote must open whole. The files under `stored/` are never regenerated."""

import csv

import pytest

from elements_gen import Dataset
from evaluator import Report, compare, evaluate
from evaluator.leaderboard.board import Board
from evaluator.leaderboard.entries import read_entry
from evaluator.leaderboard.site import build


@pytest.fixture
def stored(root):
    return root / "tests" / "stored" / "format-1"


def test_a_dataset_with_an_added_label_set(stored):
    data = Dataset(stored / "dataset")
    data.verify(pixels=True)
    assert data.label_sets == ["noisy", "added"] and sum(map(len, data.images("task", "train"))) == 52
    assert (data.concepts("task", "test", "added")[:4] == data.concepts("task", "test")[:4]).all()


def test_both_forms_of_submission_and_a_report(stored):
    then, now = Report.load(stored / "report.json"), evaluate(stored / "projection", stored / "dataset")
    for key in ("h_star", "h_own", "sim", "acc_aux", "rho_within"):
        assert now.metrics[key].value == pytest.approx(then.metrics[key].value, abs=0.005)
    assert len(then.images("h_star")) == 8 and evaluate(stored / "table", stored / "dataset").h_star.value == 1


def test_a_report_of_protocol_1_has_newer_metrics_as_null_and_is_compared_where_meanings_agree(stored):
    then, now = Report.load(stored / "report.json"), evaluate(stored / "projection", stored / "dataset")
    assert then.protocol == 1
    assert then.metrics["estimated_error"].value is None
    assert "h_star" in compare(then, now)
    assert "sim" not in compare(then, now)


def test_an_entry_of_protocol_1_is_ranked_and_its_page_names_that(stored, tmp_path):
    assert build(Board(stored / "leaderboard"), tmp_path) == {}
    [row] = csv.DictReader((tmp_path / "leaderboard.csv").read_text().splitlines())
    assert (row["rank_open"], row["protocol"], row["sim"]) == ("1", "1", "")
    assert "follow protocol 1" in (tmp_path / "reports/hard/pcbm-vit_tiny.html").read_text(encoding="utf-8")


def test_a_leaderboard_entry(stored):
    board = Board(stored / "leaderboard")
    entry = read_entry(board.folders()[0], board)
    assert entry.ranked and entry.by_image("h_star").mean() == pytest.approx(0.743, abs=0.001)


@pytest.fixture
def second(root):
    return root / "tests" / "stored" / "format-2"


def test_a_dataset_with_hidden_concepts(second):
    data = Dataset(second / "dataset")
    data.verify(pixels=True)
    assert data.label_space.concepts == ["square", "circle", "red", "blue"] and len(data.label_space.classes) == 8


def test_an_ingested_dataset_with_an_unknown_label(second):
    data = Dataset(second / "ingested")
    data.verify(pixels=True)
    assert data.label_space.concepts == ["blue", "green", "red", "bright"] and data.label_space.groups == [[0, 1, 2]]
    assert sum((data.concepts("task", split) < 0).sum() for split in data.manifest.splits["task"]) == 1
    assert {picture.size for picture in data.pictures("task", "test")} == {(20, 16)}


def test_a_network_gives_the_figures_of_its_report_of_protocol_2(second):
    then, now = Report.load(second / "report.json"), evaluate(second / "network", second / "dataset")
    assert then.protocol == 2 and then.verdict["status"] == "unfaithful" and len(then.images("h_own")) == 32
    for key in ("h_own", "acc_task", "acc_exact", "auroc", "sensitivity", "nec"):
        assert now.metric(key).value == pytest.approx(then.metric(key).value, abs=0.005)
