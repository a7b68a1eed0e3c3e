"""The built site, in a real Chromium."""

import csv
import os
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import sync_playwright
from small_benchmark import HOSTILE

from evaluator.leaderboard.adding import add_method
from evaluator.leaderboard.board import Board
from evaluator.leaderboard.site import build

CHROMIUM = os.environ.get("CHROMIUM") or next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
VERIFIED = "[data-track=hard] table.sortable >> nth=0"


@pytest.fixture(scope="module")
def site(filled, tmp_path_factory):
    """Built with one broken entry among the good ones."""
    folder = tmp_path_factory.mktemp("site")
    root = shutil.copytree(filled, folder / "leaderboard")
    (root / "hard" / "lfcbm-resnet18" / "entry.json").write_text("{")
    assert list(build(Board(root), folder / "site")) == ["hard/lfcbm-resnet18"]
    return folder / "site"


@pytest.fixture(scope="module")
def browser(site):
    if not CHROMIUM:
        pytest.skip("no Chromium: install it, or set CHROMIUM")
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
        yield (
            playwright.chromium.launch(executable_path=CHROMIUM, args=flags),
            f"http://127.0.0.1:{server.server_port}/",
        )
    server.shutdown()


@pytest.fixture
def page(browser):
    page, problems = browser[0].new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.goto(browser[1])
    yield page
    page.close()
    assert not problems


def cells(page, column):
    return page.locator(VERIFIED).locator(f"tbody tr:visible > :nth-child({column})").all_inner_texts()


def test_tiers_rank_apart_and_controls_are_shown_unranked(page):
    by_name = dict(zip(cells(page, 2), cells(page, 1), strict=True))
    assert {by_name[name] for name in ("oracle", "chance", "random", "rescaled", "class-readback")} == {"–"}
    assert "cheat" not in by_name and "lfcbm" not in by_name and "1" in by_name.values()
    assert page.locator("[data-track=hard] table.sortable >> nth=1").locator("tbody td").first.inner_text() == "1"
    assert (
        page.locator("[data-track=hard] circle").count() == 9
        and "d committee" in page.locator("[data-track=hard]").inner_text()
    )


def test_sorting_and_filtering_work_by_keyboard(page):
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    assert page.locator("section:visible h2").all_inner_texts() == ["hard"]
    for _ in range(7):
        page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.textContent") == "95% interval"
    page.keyboard.press("Shift+Tab")
    for descending in (True, False):
        page.keyboard.press("Enter")
        figures = list(map(float, cells(page, 3)))
        assert figures == sorted(figures, reverse=descending) and figures[0] != figures[-1]


def test_the_view_of_one_backbone_ranks_within_it(page):
    page.select_option("#backbone", "timm/resnet50.a1_in1k")
    assert dict(zip(cells(page, 2), cells(page, 1), strict=True)) == {"oracle": "–", "chance": "–", HOSTILE: "1"}
    assert page.locator("[data-track=hard] circle:visible").count() == 3


def test_a_hostile_name_stays_text_on_the_page_in_its_report_and_in_the_csv(page):
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    with download.value.path().open(newline="", encoding="utf-8") as file:
        rows = {row["name"]: row for row in csv.DictReader(file)}
    assert "'" + HOSTILE in rows and float(rows["oracle"]["h_star"]) == 1
    assert page.locator("img").count() == 0
    page.get_by_role("link", name=HOSTILE).click()
    assert page.locator("h1").inner_text() == HOSTILE and page.evaluate("window.hacked") is None
    page.wait_for_load_state()
    assert page.evaluate("document.images.length > 5 && [...document.images].every(image => image.naturalWidth > 0)")


def test_no_page_is_wider_than_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.get_by_role("link", name="pcbm-svm").click()
    page.wait_for_load_state()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_other_preprocessing_does_not_pass_for_the_same_backbone(board, tmp_path):
    for folder in board.folders():
        if folder.parent.name != "ood":
            shutil.rmtree(folder)
    add_method(board, "ood", "pcbm", {"name": "resnet18.a1_in1k", "preprocessing": {"std": [9, 9, 9]}}, 1, name="other")
    assert not build(board, tmp_path / "site")
    with (tmp_path / "site" / "leaderboard.csv").open(newline="", encoding="utf-8") as file:
        assert len({row["backbone"] for row in csv.DictReader(file)}) == 2
