"""What the repository has frozen or published."""

import pytest

from elements_gen import generate
from evaluator.leaderboard.benchmarks import DIGESTS, VERSION_1
from evaluator.leaderboard.board import Board
from evaluator.leaderboard.checking import check
from evaluator.leaderboard.entries import read_entry


@pytest.fixture(scope="module")
def board(root):
    return Board(root / "leaderboard")


@pytest.mark.parametrize("name", DIGESTS)
def test_the_frozen_datasets_still_have_their_digests(name, tmp_path):
    assert generate(name, tmp_path).digest == DIGESTS[name]


def test_every_entry_opens_and_every_track_has_its_reference_rows(board):
    assert [outcome for outcome in check(board, recompute=False) if not outcome[1]] == []
    names = {(entry.track, entry.name) for entry in (read_entry(folder, board) for folder in board.folders())}
    assert names >= {
        (track.name, name) for track in VERSION_1.tracks for name in ("oracle", "chance", "random", "pcbm")
    }


def test_hard_leaves_room_and_resists_the_read_back_trick(board):
    entries = [read_entry(folder, board) for folder in board.root.glob("hard/*")]
    baselines = [entry for entry in entries if entry.name in ("pcbm", "pcbm-svm", "lfcbm", "rescaled")]
    assert max(entry.mean("h_star") for entry in baselines) <= 0.85
    honest, trick = (
        [entry.mean("h_star") for entry in entries if entry.name == name] for name in ("pcbm", "class-readback")
    )
    assert max(trick) < min(honest)


@pytest.mark.slow
def test_the_hard_tracks_figures_recompute(board):
    assert [outcome for outcome in check(board, sorted(board.root.glob("hard/*"))) if not outcome[1]] == []
