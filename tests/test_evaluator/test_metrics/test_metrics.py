"""The pure metrics, against answers known beforehand and against SciPy and scikit-learn."""

import itertools

import numpy as np
import pytest
import torch
from scipy import optimize, special, stats
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mutual_info_score, roc_auc_score

from evaluator.metrics import decoding, directions, divergence, label_errors, leakage
from evaluator.metrics.calibration import fit_calibration
from evaluator.metrics.concepts import auroc, best_thresholds
from evaluator.metrics.intervals import accuracy, difference, student_quantile
from evaluator.metrics.undefined import Undefined

GROUPS = [[0, 1, 2, 3], [4, 5, 6], [7, 8, 9]]
TRUTH = torch.tensor([[float(k in own) for k in range(10)] for own in itertools.product(*GROUPS)])
ALL = torch.ones(10, dtype=torch.bool)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def h_star(scores, has=ALL):
    return float(decoding.exact_share(decoding.decode(scores, has, GROUPS), TRUTH, GROUPS).mean())


def without(*concepts):
    return ALL.index_fill(0, torch.tensor(concepts), False)


def test_the_true_rule_on_known_cases():
    assert h_star(TRUTH) == 1 and h_star(-TRUTH) == 0
    assert h_star(torch.zeros(36, 10)) == pytest.approx(1 / 36)
    assert h_star(TRUTH - 5, without(0)) == pytest.approx(3 / 4)
    assert h_star(TRUTH, without(4, 5, 6)) == pytest.approx(1 / 3)
    tied = TRUTH.clone()
    tied[:, 4:6] = TRUTH[:, 4:6].amax(dim=1, keepdim=True)
    assert h_star(tied) == pytest.approx(2 / 3)
    assert decoding.tie_share(decoding.decode(tied, ALL, GROUPS), ALL) == pytest.approx(2 / 3)
    assert decoding.tie_share(decoding.decode(TRUTH, without(4, 5, 6), GROUPS), without(4, 5, 6)) == 0


def test_calibration_mends_offsets_but_cannot_turn_a_score_round():
    shifted = TRUTH * torch.rand(10).add(0.1) + 5 * torch.randn(10)
    assert h_star(shifted) < 0.1 and h_star(fit_calibration(shifted, TRUTH, ALL, GROUPS)(shifted)) == 1
    assert h_star(fit_calibration(-TRUTH, TRUTH, ALL, GROUPS)(-TRUTH)) < 0.1


def test_calibration_equals_scipys_bounded_fit():
    truth = torch.eye(3).repeat(100, 1)
    scores = truth * torch.tensor([2, 0.5, -0.3]) + torch.randn(300, 3) + torch.tensor([0, 4, 1])
    z = stats.zscore(scores.double().numpy())

    def loss(p):
        return -(special.log_softmax(z * p[:3] + p[3:], axis=1) * truth.numpy()).sum() / 300 + 1e-4 / 2 * p @ p

    best = optimize.minimize(loss, np.ones(6), bounds=[(0, None)] * 3 + [(None, None)] * 3, tol=1e-14).x
    found = fit_calibration(scores, truth, ALL[:3], [[0, 1, 2]])(scores).softmax(dim=1).numpy()
    assert found == pytest.approx(special.softmax(z * best[:3] + best[3:], axis=1), abs=2e-3)


def test_auroc_equals_scikit_learns_with_ties():
    truth = (torch.rand(300, 3) < 0.3).float()
    scores = (truth + torch.randn(300, 3)).round()
    expected = [[roc_auc_score(truth[:, j], scores[:, i]) for j in range(3)] for i in range(3)]
    assert auroc(scores, truth).numpy() == pytest.approx(np.array(expected))
    assert auroc(scores, torch.ones(300, 1)).isnan().all()


def test_no_threshold_beats_the_one_found():
    truth = torch.rand(80, 4) < torch.tensor([0.3, 0.5, 0, 1])
    scores = (truth + torch.randn(80, 4)).round(decimals=1)
    best = torch.stack([((scores > cut) == truth).sum(dim=0) for cut in torch.arange(-6, 6, 0.1) + 0.05]).amax(dim=0)
    assert ((scores > best_thresholds(scores, truth)) == truth).sum(dim=0).tolist() == best.tolist()


@pytest.mark.parametrize("right", [0, 1, 150, 200])
def test_an_accuracys_interval_is_clopper_and_pearsons(right):
    expected = stats.binomtest(right, 200).proportion_ci(method="exact")
    assert accuracy(np.arange(200) < right) == pytest.approx((right / 200, *expected))


def test_concepts_that_fail_together_count_as_one_trial():
    right = np.random.default_rng(0).random(300) < 0.8
    assert accuracy(np.tile(right[:, None], 10)) == pytest.approx(accuracy(right))


@pytest.mark.parametrize("freedom", [1, 2, 3.7, 30, 5000])
def test_students_quantile_equals_scipys(freedom):
    assert student_quantile(0.95, freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-4)


def test_a_difference_is_near_the_paired_t_interval_and_widens_with_seed_noise():
    rng = np.random.default_rng(0)
    one, other = (rng.random((2, 1, 2000)) < [[[0.8]], [[0.7]]]).astype(float)
    paired = difference(one, other).interval()
    assert paired[1:] == pytest.approx(stats.ttest_rel(one[0], other[0]).confidence_interval(), abs=1e-4)
    unsteady = (rng.random((3, 2000)) < [[0.6], [0.8], [1]]).astype(float)
    assert paired.low > 0 > difference(unsteady, other).interval().low


def test_least_squares_equals_scikit_learns_with_dead_rare_and_dependent_units():
    values = torch.randn(200, 8, dtype=torch.float64) * torch.logspace(-2, 2, 8)
    values[:, 0], values[1:, 1], values[:, 2] = 3, 0, values[:, 3] - 2 * values[:, 4]
    logits = values @ torch.randn(8, 2, dtype=torch.float64) + 0.1 * torch.randn(200, 2) + 7
    expected = LinearRegression(tol=1e-12).fit(values, logits)
    fit, _ = directions.least_squares(values, logits)
    assert fit.weight.numpy() == pytest.approx(expected.coef_, rel=1e-5, abs=1e-6)


def test_saturated_probabilities_are_left_out_of_the_direction():
    values, weight = torch.randn(400, 5), 4 * torch.randn(2, 5)
    logits = directions.as_logits((values @ weight.T).sigmoid().double().round(decimals=6), probabilities=True)
    fit, _ = directions.least_squares(values, logits)
    assert logits.isnan().any() and directions.cosines(fit.weight, weight).min() > 0.99999
    with pytest.raises(Undefined, match="too few"):
        directions.least_squares(values[:7], logits[:7])


def test_the_weighted_cosine_is_the_correlation_of_scores():
    values, (one, other) = torch.randn(100, 6) * torch.arange(6) + 2, torch.randn(2, 1, 6)
    expected = stats.pearsonr(values @ one[0], values @ other[0]).statistic
    assert directions.score_correlations(values @ one.T, values @ other.T).item() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("apart", [0, 1, 12])
def test_the_discriminator_finds_the_known_divergence_of_two_gaussians_of_unequal_size(apart):
    aux, task = torch.randn(2, 1500, 3), torch.randn(2, 6000, 3) + torch.tensor([apart, 0, 0])
    expected = 2 * (1 - 2 * stats.norm.cdf(-apart / 2))
    assert divergence.discriminator(aux[0], task[0], aux[1], task[1]) == pytest.approx(expected, abs=0.07)


def test_the_committee_ignores_a_harmless_shift_and_sees_a_broken_correlation():
    def sample(tied):
        concept = (torch.rand(1000, 1) < 0.5).float()
        other = concept if tied else (torch.rand(1000, 1) < 0.5).float()
        return torch.cat([concept, other, torch.zeros(1000, 2)], dim=1) + 0.05 * torch.randn(1000, 4), concept

    (aux, labels), (held, _) = sample(True), sample(True)
    committee = divergence.fit_committee(aux, labels)
    on_aux = divergence.votes(committee, held, 1)
    same, broken = (
        divergence.committee_gaps(on_aux, torch.ones(1000, 1), divergence.votes(committee, sample(tied)[0], 1))
        for tied in (True, False)
    )
    assert same < 0.15 and broken == pytest.approx(1, abs=0.1)
    pair = (on_aux[0, 0] != on_aux[0, 5]).float().mean()
    assert divergence.disagreement(on_aux)[0, 0, 5] == pytest.approx(float(pair), abs=1e-6)


def test_both_correlations_equal_numpys_and_leave_out_what_is_constant():
    truth = (torch.rand(300, 3) < 0.4).float()
    values = torch.cat([torch.randn(300, 4) + truth[:, :1], torch.full((300, 1), 0.3), truth[:, :1]], dim=1)
    errors = (1 - 2 * truth) * (torch.rand(300, 3) < 0.25)
    errors[:50, 0], errors[:, 1], errors[:, 2] = torch.nan, 0, -truth[:, 2]
    plain, _ = label_errors.correlations(values, errors)
    within, peaks = label_errors.correlations(values, errors, truth)
    known, present = np.c_[errors[50:, 0], values[50:, :4]], truth[50:, 0].numpy() > 0
    centred = known - np.where(present[:, None], known[present].mean(axis=0), known[~present].mean(axis=0))
    assert plain[0, :4].numpy() == pytest.approx(np.corrcoef(known.T)[0, 1:], abs=1e-5)
    assert within[0].numpy() == pytest.approx([*np.corrcoef(centred.T)[0, 1:], 0, 0], abs=1e-5)
    assert peaks[:, 0].isnan().tolist() == [False, True, True] and not plain[1].any() and plain[2].any()


def p_value(values, truth, wrong, seed=0):
    return label_errors.family_wise_p(label_errors.correlations(values, (1 - 2 * truth) * wrong, truth, 199, seed)[1])


def test_p_values_of_one_sided_random_errors_are_uniform():
    truth = (torch.rand(150, 2) < 0.4).float()
    values = torch.randn(150, 6) + truth.repeat(1, 3) * 3
    draws = [p_value(values, truth, (torch.rand(150, 2) < 0.4) * truth, seed) for seed in range(150)]
    assert stats.kstest(draws, "uniform").pvalue > 0.01


def test_one_stray_label_does_not_drown_a_systematic_error():
    truth, values = (torch.rand(600, 2) < 0.4).float(), torch.randn(600, 200)
    values[:, 1:] = values[:, 1:] ** 7
    wrong = torch.stack(
        [(values[:, 0] > 0) & (truth[:, 0] == 0) & (torch.rand(600) < 0.6), torch.arange(600) == 0], dim=1
    )
    assert p_value(values, truth, wrong) == 0.005


def test_the_gradient_identity_against_autograd():
    values, truth = torch.randn(300, 4, dtype=torch.float64), (torch.rand(300, 2) < 0.4).double()
    surrogate = torch.where(values[:, :1] > 1, 1 - truth, truth)
    weight = torch.zeros(2, 4, dtype=torch.float64, requires_grad=True)

    def loss(labels):
        return torch.nn.functional.binary_cross_entropy_with_logits(values @ weight.T, labels, reduction="sum") / 300

    for _ in range(300):
        weight.data -= 2 * torch.autograd.grad(loss(surrogate), weight)[0]
    gradient = torch.autograd.grad(loss(truth), weight)[0]
    assert gradient.abs().max() > 0.01 and torch.allclose(
        gradient, label_errors.error_gradient(values, surrogate - truth), atol=1e-9
    )


def test_leakage_of_discrete_scores_equals_scikit_learns_information():
    truth, classes = TRUTH.repeat(100, 1), torch.arange(36).repeat(100)
    scores = truth.clone()
    scores[:, 0] += 0.4 * truth[:, 4]
    expected = (
        mutual_info_score(classes, (scores[:, 0] * 10).long()) - mutual_info_score(classes, truth[:, 0].long())
    ) / np.log(36)
    assert leakage.score_leakage(scores, truth, classes).tolist() == pytest.approx([expected] + [0] * 9, abs=0.003)
    assert leakage.score_leakage(truth + 0.1 * torch.randn(3600, 10), truth, classes).max() < 0.005
