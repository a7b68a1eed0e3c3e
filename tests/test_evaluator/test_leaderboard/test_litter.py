"""What a file manager leaves in a leaderboard's folders changes nothing."""

import shutil

import pytest

from evaluator.leaderboard.board import Board
from evaluator.leaderboard.checking import check
from evaluator.leaderboard.entries import read_entry, write_entry
from evaluator.leaderboard.site import build


@pytest.fixture
def stored_board(root, tmp_path):
    return Board(shutil.copytree(root / "tests" / "stored" / "format-1" / "leaderboard", tmp_path / "leaderboard"))


def test_litter_at_any_depth_fails_neither_check_nor_build(stored_board, tmp_path):
    (entry,) = stored_board.folders()
    removed_entry, site = entry.with_name("removed"), tmp_path / "site"
    for folder in (stored_board.root, entry.parent, entry, entry / "run-0", removed_entry, site):
        folder.mkdir(exist_ok=True)
        for name in (".DS_Store", "._entry.json", "desktop.ini"):
            (folder / name).write_text("litter")
        (folder / "Thumbs.db").write_bytes(bytes(2 << 20))
    assert [passed for _, passed, _ in check(stored_board, recompute=False)] == [True]
    assert [passed for _, passed, _ in check(stored_board, list(entry.parent.iterdir()), recompute=False)] == [True]
    assert build(stored_board, site) == {}


def test_an_entry_cannot_list_a_file_that_goes_unchecked(stored_board):
    (folder,) = stored_board.folders()
    entry = read_entry(folder, stored_board)
    entry.files["run-0/Thumbs.db"] = "0" * 64
    write_entry(entry, folder)
    ((_, passed, outcome),) = check(stored_board, recompute=False)
    assert not passed
    assert "a name that file managers use" in outcome


def test_building_again_removes_old_pages_and_keeps_a_users_file(stored_board, tmp_path):
    build(stored_board, tmp_path / "site")
    (page,) = (tmp_path / "site" / "reports").rglob("*.html")
    page.with_name("notes.txt").write_text("mine")
    page.with_name("removed-entry.html").write_text("old")
    build(stored_board, tmp_path / "site")
    assert {path.name for path in page.parent.iterdir()} == {page.name, "notes.txt"}
