"""Limits and detection figures, against SciPy and scikit-learn, and their coverage on simulated tests."""

import importlib

import numpy as np
import pytest
import torch
from scipy import stats
from sklearn import metrics

from evaluator.metrics.detection import Decisions, areas, average_precision
from evaluator.metrics.half_samples import Halved
from evaluator.metrics.intervals import paired_difference
from evaluator.metrics.limits import by_student, halfway, mean_of_cells, proportion, share_of

RISKS = [0.025, 1e-3, 1e-5]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("risk", RISKS)
@pytest.mark.parametrize(("count", "total"), [(0, 1), (1, 1), (0, 30), (2, 3), (29, 30), (17, 5000)])
def test_a_proportions_limits_are_clopper_and_pearsons(count, total, risk):
    expected = stats.binomtest(count, total).proportion_ci(1 - 2 * risk, method="exact")
    assert proportion(count, total).limits(risk) == pytest.approx(tuple(expected), abs=1e-9)


def test_limits_for_more_rows_are_those_of_a_larger_test():
    assert proportion(9, 10).limits(0.01, times=7) == pytest.approx(proportion(63, 70).limits(0.01))


@pytest.mark.parametrize("count", [1e-321, 1e-40, 1e-17])
def test_a_share_next_to_nothing_has_the_limits_of_nothing(count):
    assert proportion(count, 30).limits() == pytest.approx(proportion(0, 30).limits())


def test_no_rows_give_no_figure():
    assert np.isnan(proportion(0, 0).interval()).all()
    assert np.isnan(share_of(np.ones(5), np.zeros(5)).value)


def test_a_means_limits_are_near_gaffkes_dirichlet_draws(rng):
    values = rng.beta(8, 2, 40)
    weights = rng.dirichlet(np.ones(41), 100_000)
    expected = [np.quantile(weights @ np.append(values, end), level) for end, level in ((0, 0.025), (1, 0.975))]
    assert mean_of_cells(values).limits() == pytest.approx(expected, abs=0.01)  # two moments are matched


def test_unknown_cells_do_not_count_as_trials():
    cells = np.full((1000, 1), np.nan)
    cells[:5] = 1
    assert mean_of_cells(cells).interval() == pytest.approx(proportion(5, 5).interval())


@pytest.mark.parametrize("risk", RISKS)
def test_two_models_that_always_agree_may_differ_as_often_as_an_unseen_event_occurs(risk):
    unseen = proportion(0, 50).limits(risk)[1]
    assert paired_difference(np.zeros(50)).limits(risk) == pytest.approx((-unseen, unseen))


@pytest.mark.parametrize(("risk", "most"), [(0.025, 0.025), (1e-3, 2e-3), (1e-5, 5e-5)])
@pytest.mark.parametrize(("positives", "negatives"), [(1, 2), (2, 30), (10, 100), (40, 40)])
def test_the_limits_of_balanced_accuracy_err_about_as_often_as_their_risk(positives, negatives, risk, most):
    hits, rejections = np.meshgrid(np.arange(positives + 1), np.arange(negatives + 1))
    low, high = halfway(proportion(hits, positives), proportion(rejections, negatives)).limits(risk)
    for recall in (0.5, 0.8, 0.9, 0.99):
        for specificity in (0.5, 0.9, 0.99):
            chances = stats.binom.pmf(hits, positives, recall) * stats.binom.pmf(rejections, negatives, specificity)
            truth = (recall + specificity) / 2
            assert max(chances[low > truth].sum(), chances[high < truth].sum()) <= most


def test_the_lowest_of_many_equal_figures_is_not_proven_low_by_being_picked(rng):
    counts = rng.binomial(50, 0.9, (400, 100))
    assert np.mean([proportion(row, 50).lowest().high >= 0.9 for row in counts]) > 0.97
    assert np.mean(proportion(counts.min(axis=1), 50).limits()[1] >= 0.9) < 0.7


def test_students_limits_equal_scipys():
    assert by_student(3, 0.5, 4).limits() == pytest.approx(stats.t.interval(0.95, 4, 3, 0.5))


def test_a_figure_that_is_higher_on_halves_reaches_down_to_its_value_on_endless_rows():
    figure = Halved(torch.tensor(0.2 + 100**-0.5), torch.full((10,), 0.2 + 50**-0.5), (0, 1)).figure
    assert figure.interval() == pytest.approx((0.3, 0.2, 0.3), abs=1e-6)


@pytest.mark.parametrize(("rows", "prevalence", "known"), [(400, 0.4, 1), (12, 0.3, 1), (300, 0.01, 1), (60, 0.1, 0.2)])
def test_detection_figures_equal_scikit_learns_on_the_known_labels(rng, rows, prevalence, known):
    truth = rng.random((rows, 25)) < prevalence
    scores = (2 * truth - 1 + rng.normal(size=truth.shape)).round(1)
    labels = np.where(rng.random(truth.shape) < known, truth, np.nan)
    tensors = torch.tensor(scores), torch.tensor(labels)
    decided = Decisions(tensors[0] > 0, tensors[1])
    figures = [areas(*tensors).each, decided.balanced_accuracy, decided.recall, decided.f1.each, decided.precision]
    found = np.stack([average_precision(*tensors).numpy(), *(figure.value for figure in figures)], axis=1)
    for concept, is_known in enumerate(~np.isnan(labels.T)):
        true, score = truth[is_known, concept], scores[is_known, concept]
        if not true.any():
            assert np.isnan(found[concept, :4]).all()
            f1 = metrics.f1_score(true, score > 0, zero_division=np.nan)
            assert found[concept, 4] == pytest.approx(f1, nan_ok=True)
        elif not true.all():
            expected = [rank(true, score) for rank in (metrics.average_precision_score, metrics.roc_auc_score)]
            decisions = metrics.balanced_accuracy_score, metrics.recall_score, metrics.f1_score
            expected += [measure(true, score > 0) for measure in decisions]
            expected.append(metrics.precision_score(true, score > 0, zero_division=np.nan))
            assert found[concept] == pytest.approx(expected, nan_ok=True)


def test_on_many_rows_the_interval_of_auroc_is_the_bootstraps(rng):
    truth = rng.random(1500) < 0.3
    scores = truth + rng.normal(size=1500)

    def area(positives, negatives, axis):
        return stats.mannwhitneyu(positives, negatives, axis=axis).statistic / truth.sum() / (~truth).sum()

    expected = stats.bootstrap((scores[truth], scores[~truth]), area, n_resamples=2000, method="percentile", rng=rng)
    found = areas(torch.tensor(scores)[:, None], torch.tensor(truth).float()[:, None]).mean.limits()
    assert found == pytest.approx(tuple(expected.confidence_interval), abs=0.003)


def test_auroc_within_strata_is_each_stratums_weighted_by_its_pairs(rng):
    strata = rng.integers(3, size=200)
    truth = rng.random(200) < np.array([0, 0.3, 0.8])[strata]
    scores = (truth + strata + rng.normal(size=200)).round()
    inside = [strata == stratum for stratum in (1, 2)]
    expected = np.average(
        [metrics.roc_auc_score(truth[rows], scores[rows]) for rows in inside],
        weights=[truth[rows].sum() * (~truth[rows]).sum() for rows in inside],
    )
    found = areas(torch.tensor(scores)[:, None], torch.tensor(truth).float()[:, None], torch.tensor(strata))
    assert found.mean.value == pytest.approx(expected)


@pytest.mark.parametrize("figures", ["concept_figures", "class_figures", "direction_figures", "estimated_figures"])
def test_intervals_cover_on_small_tests_with_rare_concepts_and_unknown_labels(root, monkeypatch, rng, figures):
    monkeypatch.syspath_prepend(root / "scripts")
    simulation = importlib.import_module("coverage_of_intervals")
    monkeypatch.setattr(simulation, "SIZES", (30, 300))
    bunched = (0,) if figures == "estimated_figures" else (0, 0.02)
    kinds = simulation.kinds(6, rng, concepts=(3, 12), bunched=bunched, confidence=(1,))
    found = simulation.tallies(getattr(simulation, figures), kinds, rng, repeats=15)
    assert found
    assert {key: tally.coverage for key, tally in found.items() if tally.coverage < 0.93} == {}
