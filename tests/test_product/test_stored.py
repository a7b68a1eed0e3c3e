"""What an earlier release wrote must open whole. The files under `stored/` are never regenerated."""

import pytest

from elements_gen import Dataset
from evaluator import Report, evaluate
from evaluator.leaderboard.board import Board
from evaluator.leaderboard.entries import read_entry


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


def test_a_leaderboard_entry(stored):
    board = Board(stored / "leaderboard")
    entry = read_entry(board.folders()[0], board)
    assert entry.ranked and entry.h_star_by_image().mean() == pytest.approx(0.743, abs=0.001)
