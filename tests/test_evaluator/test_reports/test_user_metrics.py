"""A metric that is declared outside the package."""

import json

import pytest
import torch
from scipy import stats

from evaluator import ElementsError, Measurement, Report, Undefined, compare, evaluate, fit_seeds, metric, remove_metric
from evaluator.reports.registry import definitions
from evaluator.testing import assert_greater


@pytest.fixture(autouse=True)
def private_registry(monkeypatch):
    monkeypatch.setattr("evaluator.reports.registry._declared", dict(definitions()))


def margin(evaluation):
    """Mean score on the side of the truth."""
    return (evaluation.scores * (2 * evaluation.truth - 1)).mean(dim=1)


def test_it_reaches_reports_comparisons_and_assertions(synthetic):
    metric(better="higher")(margin)
    clean, noisy = (
        [evaluate(run, synthetic) for run in fit_seeds("pcbm", synthetic, labels=labels)]
        for labels in (None, "random25")
    )
    figures = clean[0].images("margin")
    expected = stats.ttest_1samp(figures, 0).confidence_interval()
    assert (clean[0].margin.low, clean[0].margin.high) == pytest.approx(expected)
    assert compare(clean, noisy)["margin"]["low"] > 0
    assert_greater(clean, noisy, "margin")


def test_a_stored_report_shows_it_where_it_is_not_declared(truth, synthetic, tmp_path, cli):
    metric("my margin", better="higher")(margin)
    evaluate(truth, synthetic).save(tmp_path / "a.json")
    evaluate(truth.with_columns_swapped("red", "green"), synthetic).save(tmp_path / "b.json")
    remove_metric("margin")
    lines = cli("compare", tmp_path / "a.json", tmp_path / "b.json").out.splitlines()
    assert "A better" in next(line for line in lines if "my margin" in line)


def test_a_report_that_lacks_a_newer_metric_has_it_as_null(truth, synthetic, tmp_path):
    stored = json.loads(evaluate(truth, synthetic).to_json())
    del stored["metrics"]["auroc"]
    (tmp_path / "old.json").write_text(json.dumps(stored))
    assert Report.load(tmp_path / "old.json").metrics["auroc"].value is None


def test_it_may_be_undefined_or_give_a_figure_for_each_concept(truth, synthetic):
    @metric()
    def nothing(evaluation):
        raise Undefined("Not here.")

    metric(key="share")(lambda evaluation: Measurement.of_concepts(evaluation.truth.mean(dim=0)))
    report = evaluate(truth, synthetic)
    assert report.nothing.reason == "Not here."
    assert report.concepts["square"]["share"] == 0.25


def test_it_cannot_spoil_the_other_metrics(truth, synthetic):
    metric(key="vandal")(lambda evaluation: evaluation.truth.zero_().sum() + evaluation.scores.zero_().sum())
    assert [evaluate(truth, synthetic).h_star.value for _ in range(2)] == [1, 1]


def test_a_built_in_key_and_a_result_of_the_wrong_shape_are_refused(truth, synthetic):
    with pytest.raises(ElementsError, match="built-in"):
        metric(key="h_star")(margin)
    metric(key="matrix")(lambda evaluation: torch.eye(3))
    with pytest.raises(ElementsError, match=r"matrix returns shape \(3, 3\)"):
        evaluate(truth, synthetic)
