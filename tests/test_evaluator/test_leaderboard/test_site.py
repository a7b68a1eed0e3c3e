"""The site of a few real entries, in a real Chromium."""

# ruff: noqa: F811  (the fixtures of `browsing` are imported by name)
import csv
import itertools
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from statistics import fmean

import pytest
from browsing import PHONE, brightness, downloaded, fits_a_phone, fits_paper, page, shows_its_images, tab  # noqa: F401
from playwright.sync_api import expect
from small_benchmark import HOSTILE

from elements_gen import ElementsError
from evaluator.leaderboard.benchmarks import VERSION_1
from evaluator.leaderboard.board import Board
from evaluator.leaderboard.entries import read_entry, write_entry
from evaluator.leaderboard.site import build, prepare
from evaluator.methods.built_in import BUILT_IN
from evaluator.metrics.intervals import difference
from evaluator.reports.verdict import CAUSES

TRACKS = [track.name for track in VERSION_1.tracks]
RESNET = "timm/resnet18.a1_in1k"
COUNTED = ("hard", "near-exists", "ood", "systematic-labels", "shortcut")
COPIED = (
    *(f"{track}/pcbm-resnet18" for track in TRACKS),
    *("hard/oracle", "hard/pcbm-vit_tiny", "hard/composed-resnet18", "hard/rescaled-resnet18", "hard/sae-resnet18"),
    "hard/composed-vit_tiny",
    *("ood/joint-resnet18", "intervention/joint-resnet18", "intervention/cem-vit_tiny", "intervention/chance"),
)
VERIFIED = "[data-track]:visible table.sortable >> nth=0"


def copy_entry(board, key, new_key, **changes):
    folder = shutil.copytree(board.root / key, board.root / new_key)
    write_entry(read_entry(folder, board).model_copy(update=changes), folder)


@pytest.fixture(scope="module")
def copies(root, tmp_path_factory):
    board = Board(tmp_path_factory.mktemp("leaderboard"))
    for key in COPIED:
        shutil.copytree(root / "leaderboard" / key, board.root / key)
    copy_entry(board, "hard/composed-resnet18", "hard/cheat", name=HOSTILE, tier="self-reported")
    (board.root / "hard" / "broken").mkdir()
    return board


@pytest.fixture(scope="module")
def site(copies, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    assert list(build(copies, folder)) == ["hard/broken"]
    return folder


@pytest.fixture
def front(page, site):
    page.goto((site / "index.html").as_uri())
    return page


def entry(copies, key):
    return read_entry(copies.root / key, copies)


def ranks(page):
    rows = page.locator(VERIFIED).locator("tbody tr:visible")
    return dict(rows.evaluate_all("rows => rows.map(row => [row.dataset.key.split('/')[1], row.cells[0].innerText])"))


def line(page, method):
    row = page.locator(f"#methods-by-track tr[data-backbone='{RESNET}']", has=page.get_by_text(method, exact=True))
    return dict(zip(("overall", *TRACKS), row.locator("td").all_inner_texts(), strict=True))


def test_no_baseline_is_said_not_to_apply():
    tracks = VERSION_1.tracks
    misfits = [(track.name, name) for track in tracks for name in track.baselines if track.misfit(BUILT_IN[name])]
    assert misfits == [("intervention", "pcbm")]  # a control there, for that very reason


def test_the_overall_figure_counts_a_fit_once_and_a_gap_is_a_gap(front, copies):
    overall = fmean(entry(copies, f"{track}/pcbm-resnet18").mean("h_star") for track in COUNTED)
    assert line(front, "pcbm")["overall"] == f"{overall:.3f}"
    joint = line(front, "joint")
    assert [joint[key] for key in ("overall", "hard", "systematic-labels")] == ["1 of 5 tracks", "not run", "n/a"]
    assert joint["intervention"] == f"{entry(copies, 'intervention/joint-resnet18').mean('intervention'):.3f}"
    assert "it needs the classes" in front.locator("#method-joint + dd").inner_text()


def test_tiers_rank_apart_controls_are_unranked_and_a_backbone_ranks_within_itself(front):
    shown = ranks(front)
    assert [shown[name] for name in ("oracle", "rescaled-resnet18", "pcbm-resnet18")] == ["–", "–", "4"]
    assert front.locator("[data-key='hard/cheat'] .rank").inner_text() == "1"
    front.select_option("#backbone", RESNET)
    assert ranks(front)["pcbm-resnet18"] == "2"
    assert "pcbm-vit_tiny" not in ranks(front)
    assert "oracle" in ranks(front)


@pytest.fixture
def served(site):
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}/index.html"
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("is_served", [False, True])
def test_a_view_survives_a_reload_and_the_way_back_and_is_what_the_csv_holds(page, site, served, is_served):
    page.goto(served if is_served else (site / "index.html").as_uri())
    page.select_option("#track", "intervention")
    page.select_option("#backbone", RESNET)
    page.locator(VERIFIED).get_by_role("button", name="intervention", exact=True).focus()
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")

    def view():
        return page.input_value("#track"), page.input_value("#backbone"), list(ranks(page))

    expected = ("intervention", RESNET, ["chance", "pcbm-resnet18", "joint-resnet18"])
    assert view() == expected
    page.reload()
    assert view() == expected
    page.locator(VERIFIED).get_by_role("link", name="joint").click()
    assert shows_its_images(page)
    page.go_back()
    assert view() == expected
    rows = csv.DictReader(downloaded(page, page.locator("#export")).splitlines())
    assert [(row["track"], row["name"]) for row in rows] == [("intervention", n) for n in ("chance", "pcbm", "joint")]


def test_the_paired_interval_of_any_two_entries_is_that_of_the_library(front, copies):
    for track in ("hard", "intervention"):
        figures = {key: entry(copies, key).by_image() for key in COPIED if key.startswith(f"{track}/")}
        pairs = list(itertools.product(figures, repeat=2))
        found = front.evaluate("pairs => Promise.all(pairs.map(pair => pairedDifference(...pair)))", pairs)
        for (first, second), shown in zip(pairs, found, strict=True):
            expected = difference(figures[first], figures[second]).interval()
            assert [shown[key] for key in expected._fields] == pytest.approx(expected, abs=1e-6)
    assert front.evaluate("pairedDifference('hard/oracle', 'ood/pcbm-resnet18')") is None


def test_a_comparison_can_be_sent_as_a_link(front, copies):
    front.select_option("#a", "hard/pcbm-resnet18")
    front.select_option("#b", "hard/composed-resnet18")
    front.goto(front.url)
    gap = difference(*(entry(copies, f"hard/{name}-resnet18").by_image() for name in ("pcbm", "composed"))).interval()
    words = f"B is better. In h*, A − B is {gap.value:.3f}, with a 95% interval of {gap.low:.3f} to {gap.high:.3f}"
    expect(front.locator("#difference")).to_contain_text(words.replace("-", "−"))


def test_a_report_leads_with_the_mean_that_was_clicked_and_leads_back(front, copies, site):
    row = front.locator("[data-key='hard/pcbm-resnet18']")
    clicked, probes = row.locator(".key").inner_text(), entry(copies, "hard/pcbm-resnet18")
    assert clicked.split()[0] == f"{probes.mean('h_star'):.3f}" != probes.reports[0].h_star.text()
    row.get_by_role("link").click()
    assert front.locator(".leading b").first.inner_text() == clicked
    assert front.locator(".failing img").count() > 0
    assert fits_a_phone(front)
    front.get_by_role("link", name="Compare").click()
    expect(front.locator("#a")).to_have_value("hard/pcbm-resnet18")
    titles = [path.read_text(encoding="utf-8").partition("</title>")[0] for path in site.glob("reports/*/*.html")]
    assert len(set(titles)) == len(titles) == len(COPIED) + 1


def test_seeds_with_different_causes_each_have_their_own_headline(front, site):
    front.goto((site / "reports/hard/composed-vit_tiny.html").as_uri())
    assert front.locator(".verdict b").all_inner_texts()[:3] == [
        "Unfaithful. The 3 seeds differ in their causes.",
        "Seed 0. Unfaithful: unexplained.",
        "Seed 1. Unfaithful: tied concepts, shift.",
    ]


def test_the_leader_of_hard_shows_its_worst_concepts_though_none_fails_alone(front, site):
    front.goto((site / "reports/hard/composed-vit_tiny.html").as_uri())
    assert "No concept fails alone" in front.locator("main").inner_text()
    assert front.locator(".failing tbody th").first.inner_text() == "spots_polka"


def test_the_table_says_what_fails_beside_a_high_h_star_and_under_which_protocol(front):
    front.select_option("#track", "near-exists")
    shown = front.locator("[data-key='near-exists/pcbm-resnet18'] .why").inner_text()
    assert shown.splitlines() == ["unfaithful by protocol 2", "fails balanced accuracy"]


def test_a_picture_of_near_exists_says_which_concept_it_is_for(front):
    front.select_option("#track", "near-exists")
    shown = front.locator("[data-track]:visible .samples figcaption").all_inner_texts()
    assert shown[:4] == ["train with square", "train without square", "train with red", "train without red"]


def test_the_glossary_has_every_cause(front):
    words = front.locator("#term-cause + dd").inner_text()
    assert all(cause.meaning in words for name, cause in CAUSES.items() if name != "none found")


@pytest.mark.parametrize("track", ["hard", "intervention"])
def test_printing_cuts_off_no_column(front, track):
    front.select_option("#track", track)
    assert fits_paper(front)


def test_a_hostile_name_stays_text_on_the_page_in_its_report_and_in_the_csv(front):
    assert "'" + HOSTILE in [
        row["name"] for row in csv.DictReader(downloaded(front, front.locator("#export")).splitlines())
    ]
    assert front.evaluate("window.hacked") is None
    assert front.locator("img[src=x]").count() == 0
    front.get_by_role("link", name=HOSTILE).click()
    assert shows_its_images(front)
    assert front.locator("h1").inner_text().startswith(HOSTILE)
    assert front.evaluate("window.hacked") is None


def test_a_phone_shows_rank_backbone_and_figure_and_every_link_within_the_page_leads_somewhere(front):
    assert fits_a_phone(front)
    row = front.locator("[data-key='hard/pcbm-vit_tiny']")
    figure = row.locator(".key").bounding_box()
    assert figure["x"] + figure["width"] <= PHONE["width"]
    assert row.locator("th small").inner_text() == "vit_tiny"
    targets = front.locator("a[href^='#']").evaluate_all("links => links.map(link => link.hash.slice(1))")
    assert set(targets) <= set(front.locator("[id]").evaluate_all("all => all.map(one => one.id)"))
    assert front.locator("[title]").count() == 0
    front.emulate_media(color_scheme="dark")
    assert brightness(front, "backgroundColor") < 50 < 200 < brightness(front, "color")


def test_namesake_backbones_are_told_apart_and_docs_are_linked_on_request(copies, site, cli, tmp_path):
    board, key = Board(tmp_path / "leaderboard"), "ood/pcbm-resnet18"
    shutil.copytree(copies.root / key, board.root / key)
    reports = entry(copies, key).reports
    for report in reports:
        report.provenance["backbone"]["preprocessing"]["std"] = [9, 9, 9]
    copy_entry(board, key, "ood/other", reports=reports)
    assert cli("leaderboard", "build", "--root", board.root, "--out", tmp_path / "site", "--link-docs").status == 0
    rows = csv.DictReader((tmp_path / "site" / "leaderboard.csv").read_text(encoding="utf-8").splitlines())
    assert len({row["backbone"] for row in rows}) == 2
    for address in ('"manual/index.html"', '"manual/api.html"'):
        assert address in (tmp_path / "site" / "index.html").read_text(encoding="utf-8")
        assert address not in (site / "index.html").read_text(encoding="utf-8")


def test_an_image_that_cannot_be_drawn_fails_its_entry_alone(copies):
    key = "hard/pcbm-resnet18"
    forged = entry(copies, key)
    forged.reports[0].detail["worst_images"][0]["id"] = "unseen/test/1800-00000000"
    with pytest.raises(ElementsError, match="no such row"):
        prepare(forged, copies.root / key, copies)


def test_an_entrants_own_network_is_not_shown_as_the_tracks_shift(root, tmp_path):
    board = Board(tmp_path / "leaderboard")
    for key in ("shortcut/small-cnn", "shortcut/pcbm-resnet18"):
        shutil.copytree(root / "leaderboard" / key, board.root / key)
    assert build(board, tmp_path / "site") == {}
    text = (tmp_path / "site" / "index.html").read_text(encoding="utf-8")
    table = text.partition("Diagnostics of shortcut")[2].partition("</table>")[0]
    assert "resnet18" in table
    assert "its own" not in table
