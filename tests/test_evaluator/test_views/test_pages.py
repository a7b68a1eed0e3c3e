"""The benchmark's report and a model's page, in a real Chromium."""

# ruff: noqa: F811  (the fixtures of `browsing` are imported by name)
import re
import shutil
from statistics import fmean
from xml.etree import ElementTree

import numpy as np
import pytest
from array_dataset import ArrayDataset
from browsing import brightness, downloaded, fits_a_phone, fits_paper, page, shows_its_images, tab  # noqa: F401
from made_up_reports import at_noise, made_up
from scenarios import small
from small_benchmark import HOSTILE

from evaluator import ElementsError, Metric, benchmark, evaluate, fit, write_page
from evaluator.metrics.intervals import difference
from evaluator.views import report_plots
from evaluator.views.benchmark_page import write_pages
from evaluator.views.failures import images_wrong_on
from evaluator.views.seed_means import mean_report

TWO_TESTS = ((0, 0.7, "task"), (1, 0.9, "task"), (0, 0.1, "ood"), (1, 0.3, "ood"))


@pytest.fixture(scope="module")
def swapped(truth, synthetic):
    return evaluate(truth.with_columns_swapped("red", "green"), synthetic).model_copy(update={"name": "swapped"})


@pytest.fixture(scope="module")
def seeds(synthetic):
    return [evaluate(fit("pcbm", synthetic, labels="random25", seed=seed), synthetic) for seed in range(2)]


@pytest.fixture(scope="module")
def out(swapped, seeds, synthetic, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    write_pages([swapped, *seeds], synthetic.data, folder)
    return folder


def test_the_report_defines_its_domains_shows_its_intervals_and_leads_to_each_model(page, out, swapped):
    page.goto((out / "report.html").as_uri())
    assert shows_its_images(page)
    assert "size: 0.5 to 0.8" in page.locator("#domain-ood + p").inner_text()
    assert "every object carries it" in page.locator("#domain-near_forall + p").inner_text()
    shown = page.locator("#results td.key").first.inner_text().split()
    assert shown == ["0.333", *swapped.h_star.interval_text().split()]
    assert fits_a_phone(page)
    page.get_by_role("link", name="swapped", exact=True).click()
    assert not page.locator("#results").is_visible()
    assert page.locator(".verdict:visible").inner_text().startswith("Unfaithful: misnamed concepts.")
    assert set(page.locator(".failing:visible tbody th").all_inner_texts()) == {"red", "green"}
    assert shows_its_images(page)
    assert fits_a_phone(page)
    page.get_by_role("link", name="All models").click()
    assert page.locator("#results").is_visible()
    page.emulate_media(color_scheme="dark")
    assert brightness(page, "backgroundColor") < 50 < 200 < brightness(page, "color")


def test_the_report_sent_alone_has_no_dead_link(page, out, tmp_path):
    page.goto(shutil.copy(out / "report.html", tmp_path / "alone.html").as_uri())
    targets = page.locator("a[href]").evaluate_all("links => links.map(link => link.getAttribute('href'))")
    ids = page.locator("[id]").evaluate_all("all => all.map(one => '#' + one.id)")
    assert set(targets) - {"#top"} <= set(ids)
    assert len(ids) == len(set(ids))


def test_a_link_to_an_image_stays_within_its_model(page, out):
    page.goto((out / "report.html").as_uri() + "#model-swapped")
    page.locator(".failing:visible a").first.click()
    assert page.locator("h1:visible").inner_text().startswith("swapped")
    assert page.locator("figure:target").is_visible()


def test_the_report_says_what_fails_and_what_the_cause_means(page, out):
    page.goto((out / "report.html").as_uri())
    assert "fails h*, acc task, AUROC" in page.locator("#results tbody th").first.inner_text()
    assert "misnamed concepts\nIts scores are good" in page.locator(".causes:visible").inner_text()


@pytest.mark.parametrize("address", ["", "#model-pcbm-random25"])
def test_printing_cuts_off_no_column(page, out, address):
    page.goto((out / "report.html").as_uri() + address)
    assert fits_paper(page)


def test_a_page_names_how_each_figure_is_read_and_keeps_the_labels_errors_apart(page, out):
    page.goto((out / "reports" / "pcbm-random25.html").as_uri())
    own, of_labels, *_ = (" ".join(text.split()) for text in page.locator(".concepts thead").all_inner_texts())
    assert "recall by threshold" in own
    assert "wins its group by top score" in own
    assert "labels missed" in of_labels
    assert "labels missed" not in own


def test_all_13_label_rules_are_shown(seeds, synthetic, tmp_path):
    rules = [{"words": f"rule {number}.", "errors": 1, "images": []} for number in range(13)]
    write_pages([seeds[0].model_copy(update={"detail": {"label_rules": rules}})], synthetic.data, tmp_path)
    assert "<li>rule 12.</li>" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<h3>rule 12." in (tmp_path / "reports" / "pcbm-random25.html").read_text(encoding="utf-8")


def test_the_charts_of_two_label_sets_save_under_different_names(page, seeds, synthetic, tmp_path):
    other = evaluate(fit("pcbm", synthetic, labels="systematic15"), synthetic)
    write_pages([seeds[0], other], synthetic.data, tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    names = set()
    for button in page.get_by_role("button", name="Save SVG").all():
        with page.expect_download() as download:
            button.click()
        names.add(download.value.suggested_filename)
    assert len(names) == 2 + 2 * 2


def test_the_intervention_curve_counts_groups_and_that_of_protocol_2_concepts(swapped):
    (axes,) = report_plots.plot_intervention_curve(swapped).axes
    assert (axes.get_xlabel(), list(axes.lines[0].get_xdata())) == ("groups of concepts corrected", [0, 1, 2, 3])
    earlier = swapped.model_copy(update={"provenance": swapped.provenance | {"protocol": 2}})
    assert report_plots.plot_intervention_curve(earlier).axes[0].get_xlabel() == "concepts corrected"


def test_null_metrics_are_folded_away_with_their_reasons(page, out, swapped):
    page.goto((out / "reports" / "swapped.html").as_uri())
    defined = [metric for metric in swapped.metrics.values() if metric.value is not None]
    assert page.locator(".metrics tbody tr").count() == len(defined) < len(swapped.metrics)
    assert swapped.nec.reason not in page.locator("main").inner_text()
    page.locator(".undefined summary").press("Enter")
    assert swapped.nec.reason in page.locator("main").inner_text()


def test_a_chart_is_saved_as_svg_and_printed_alone_on_a_page_of_its_size(page, out):
    page.goto((out / "reports" / "swapped.html").as_uri())
    chart = page.locator("figure.chart").first
    saved = ElementTree.fromstring(downloaded(page, chart.get_by_role("button", name="Save SVG")))
    assert {"true concept", "read as", "share of the row's images", "red", "An empty cell is 0."} <= {*saved.itertext()}
    page.evaluate("() => { window.print = () => { window.printed = true } }")
    chart.get_by_role("button", name="Print to PDF").click()
    assert page.evaluate("window.printed")
    (width,) = re.findall(rb"/MediaBox \[0 0 ([\d.]+)", page.pdf(prefer_css_page_size=True))
    assert float(width) == pytest.approx(0.75 * (int(saved.get("width")) + 16), abs=2)


def test_a_page_of_seeds_leads_with_their_mean_and_its_interval(page, seeds, synthetic, tmp_path):
    write_page(seeds, synthetic.data, tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    figures = np.stack([seed.images("h_star") for seed in seeds])
    _, low, high = difference(figures, np.zeros((1, figures.shape[1]))).interval()
    assert seeds[0].h_star.value != seeds[1].h_star.value
    expected = f"{fmean(seed.h_star.value for seed in seeds):.3f} {max(0, low):.3f} to {min(1, high):.3f}"
    assert page.locator(".leading b").first.inner_text().split() == expected.split()
    assert mean_report(seeds).auroc.low is None


def test_other_models_are_not_taken_for_seeds(seeds, swapped, synthetic, tmp_path):
    with pytest.raises(ElementsError, match="not seeds of one thing"):
        write_page([seeds[0], swapped], synthetic.data, tmp_path / "page.html")
    with pytest.raises(ElementsError, match="one or more"):
        write_page([], synthetic.data, tmp_path / "page.html")


def test_a_failing_concept_has_the_images_on_which_it_is_wrong(swapped):
    images = [
        {"id": "0", "true": "square red", "predicted": "square green"},
        {"id": "1", "true": "circle red (dark_red green)", "predicted": "plus red"},
        {"id": "2", "true": "a red bird", "predicted": "without green, plus; with dark_red"},
    ]
    report = swapped.model_copy(update={"detail": {"worst_images": images}})
    shown = {name: [image["id"] for image in images_wrong_on(name, report)] for name in ("red", "green")}
    assert shown == {"red": ["0"], "green": ["0", "2"]}


def test_312_hostile_concepts_with_no_images_and_no_classes(page, swapped, tmp_path):
    data = ArrayDataset(np.zeros((10, 1)), np.zeros((10, 312), dtype=int), np.zeros(10, dtype=int))
    concepts = {f"{HOSTILE * 2}{k}": {"auroc": 1 - k / 700, "status": "unfaithful"} for k in range(312)}
    no_classes = {key: Metric(value=None, reason="No classes.") for key in ("h_star", "h", "ceiling")}
    changes = {
        "name": HOSTILE,
        "concepts": concepts,
        "metrics": swapped.metrics | no_classes,
        "detail": {"purity": np.eye(312).clip(0.5).tolist(), "worst_images": swapped.detail["worst_images"]},
        "provenance": swapped.provenance | {"dataset_digest": data.digest},
    }
    report = swapped.model_copy(update=changes)
    write_page(report, data, tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    assert page.locator("img").count() == 0
    assert page.locator(".leading span").all_inner_texts() == ["acc task", "AUROC"]
    assert page.locator(".failing tbody th").first.inner_text() == f"{HOSTILE * 2}311"
    assert "Only the 24 weakest of 312 concepts." in page.locator("svg").text_content()
    assert fits_a_phone(page)
    assert "24 weakest of 312" in report_plots.plot_impurity(report).get_supxlabel()


def test_the_pages_of_a_multi_label_task_with_seeds_say_what_its_accuracy_is(tmp_path):
    task = {"mixed": True, "objects": 3, "splits": {"train": 72, "validation": 36, "test": 36, "reference": 36}}
    benchmark(small(task, multilabel=[{"color": "red"}]), tmp_path, backbone="synthetic", seeds=2)
    assert "over labels</text>" in (tmp_path / "report.html").read_text(encoding="utf-8")
    model = (tmp_path / "reports" / "pcbm-task.html").read_text(encoding="utf-8")
    assert "here the mean balanced accuracy over labels" in model
    assert "Means over 2 seeds" in model


def test_the_charts_are_matplotlib_figures_of_the_reports_numbers(swapped, seeds, tmp_path):
    figure = report_plots.plot_confusion(swapped)
    matrix, bar = figure.axes
    assert np.array_equal(matrix.images[0].get_array(), swapped.detail["confusion"])
    assert bar.get_ylabel() == "share of the row's images"
    figure.savefig(tmp_path / "chart.pdf")
    (axes,) = report_plots.plot_h_against_h_star([swapped, *seeds]).axes
    assert list(axes.lines[0].get_xdata()) == pytest.approx([1 / 3, fmean(seed.h_star.value for seed in seeds)])
    (axes,) = report_plots.plot_estimates_against_error(swapped).axes
    assert list(axes.lines[0].get_xdata()) == [1 - swapped.acc_task.value]
    (axes,) = report_plots.plot_intervention_curve(swapped).axes
    assert list(axes.lines[0].get_ydata()) == swapped.detail["intervention"]
    for plot in (report_plots.plot_responses, report_plots.plot_invariance, report_plots.plot_leakage):
        assert plot(seeds[0]).axes[0].get_yticklabels()[0].get_text() == "square"
    assert report_plots.plot_label_errors(seeds[0]).axes[1].get_ylabel() == "ρ within"
    with pytest.raises(ElementsError, match="were not matched"):
        report_plots.plot_matches(swapped)


def test_a_chart_averages_seeds_alone_and_names_a_sweep_by_value(seeds):
    on_two_tests = [made_up(seed=seed, metrics={"h_star": value}, on=on) for seed, value, on in TWO_TESTS]
    (axes,) = report_plots.plot_h_against_h_star(on_two_tests).axes
    assert list(axes.lines[0].get_xdata()) == pytest.approx([0.8, 0.2])
    assert [label.get_text() for label in axes.get_yticklabels()] == [
        "pcbm-task, tested on task",
        "pcbm-task, tested on ood",
    ]
    (axes,) = report_plots.plot_h_against_h_star(at_noise(4, 0.2, [0.1, 0.3])).axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["pcbm-noisy, noise 0.2"]
    with pytest.raises(ElementsError, match="of one report"):
        report_plots.plot_confusion(seeds)


def test_a_cause_that_only_some_seeds_have_is_counted():
    causes = (["unexplained"], ["shift"], ["dead concepts", "shift"])
    runs = [made_up(seed=seed).model_copy(update={"verdict": {"causes": found}}) for seed, found in enumerate(causes)]
    assert mean_report(runs).verdict["causes"] == [
        "shift (2 of 3 seeds)",
        "unexplained (1 of 3 seeds)",
        "dead concepts (1 of 3 seeds)",
    ]
    assert mean_report(runs[1:]).verdict["causes"][0] == "shift"
