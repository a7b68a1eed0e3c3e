"""The error without labels, ties, rules behind label errors, and half-samples, against answers known beforehand."""

import numpy as np
import pytest
import torch
from scipy import stats

from evaluator import diagnose_labels, diagnose_shift, rank_auxiliary_sets
from evaluator.metrics import directions, divergence
from evaluator.metrics.decoding import exact_share
from evaluator.metrics.estimates import concept_chances, estimated_errors, least_shares, true_error
from evaluator.metrics.half_samples import over_half_samples
from evaluator.metrics.label_rules import find_rules, outright_faults
from evaluator.metrics.ties import exclusive_groups, find_ties
from evaluator.testing import assert_greater

GROUPS, NAMES = [[0, 1, 2], [3, 4, 5]], ["square", "circle", "plus", "red", "green", "blue"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def draw(rng, rows=3000, tie=0.0):
    shapes, colors = rng.integers(0, 3, (2, rows))
    return np.hstack([np.eye(3)[shapes], np.eye(3)[np.where(rng.random(rows) < tie, shapes, colors)]])


@pytest.mark.parametrize(("noise", "offset", "cross_talk"), [(0.1, 0, 0), (0.3, 0, 0), (0.2, 0.4, 0), (0.15, 0, 0.5)])
def test_the_estimate_is_near_the_true_error_under_noise_offsets_and_cross_talk(rng, noise, offset, cross_talk):
    truth = draw(rng)
    scores = truth - 0.5 + offset + rng.normal(0, noise, truth.shape)
    scores[:, :3] += cross_talk * truth[:, 3:]
    scores = torch.tensor(scores)
    chances = concept_chances(scores, GROUPS, logits=True)
    assert estimated_errors(chances, scores > 0).mean() == pytest.approx(
        ((scores > 0).numpy() != truth).mean(), abs=0.01
    )
    decoded = np.hstack([np.eye(3)[scores[:, group].argmax(dim=1)] for group in GROUPS])
    right = (decoded == truth).all(axis=1).mean()
    assert exact_share(torch.tensor(decoded), chances, GROUPS).mean() == pytest.approx(right, abs=0.03)


def test_a_free_concepts_estimate_is_the_overlap_of_two_gaussians(rng):
    logits = torch.tensor(2 * (rng.choice([-1, 1], (8000, 1)) + rng.normal(size=(8000, 1))))
    errors = estimated_errors(concept_chances(logits, [], logits=True), logits > 0)
    assert errors.mean() == pytest.approx(stats.norm.cdf(-1), abs=0.015)


def test_constant_scores_give_finite_chances():
    assert concept_chances(torch.zeros(50, 7), GROUPS, logits=True).isfinite().all()


def test_ties_are_found_with_their_correlation_and_not_by_chance(rng):
    assert [find_ties(draw(rng, 100), NAMES, GROUPS) for _ in range(50)] == [[]] * 50
    labels = draw(rng, tie=0.8)
    tie = find_ties(labels, NAMES, GROUPS)[0]
    columns = NAMES.index(tie.concept), NAMES.index(tie.other.name)
    assert columns[1] - columns[0] == 3
    assert tie.correlation == pytest.approx(stats.pearsonr(*labels[:, columns].T).statistic)


def test_a_missing_combination_and_a_tied_look_are_ties(rng):
    labels = draw(rng)
    [tie] = find_ties(labels[labels[:, 0] * labels[:, 4] == 0], NAMES, GROUPS)
    assert tie.words() == "square is seldom present when green is present"
    [tie, *_] = find_ties(labels, NAMES, GROUPS, {"the noise": 0.2 * labels[:, 2], "the size": rng.random(3000)})
    assert (tie.concept, tie.other.name, tie.other.threshold) == ("plus", "the noise", 0.1)


def test_exclusive_groups_are_found_in_any_order_of_columns(rng):
    labels = np.hstack([draw(rng, 200), rng.integers(0, 2, (200, 1))])[:, [0, 3, 6, 1, 4, 5, 2]]
    assert exclusive_groups(labels) == [[0, 3, 6], [1, 4, 5]]


def ranking_of_a_pair(rng, opposed):
    """In one set the second concept is the opposite of the first, with the chance `opposed`."""

    def rows(opposed):
        first = rng.integers(0, 2, 300)
        labels = np.stack([first, np.where(rng.random(300) < opposed, 1 - first, rng.integers(0, 2, 300))], axis=1)
        return labels + rng.normal(0, 0.05 if opposed else 0.4, labels.shape), labels

    (tied, tied_labels), (fair, fair_labels), (task, _) = rows(opposed), rows(0), rows(0)
    return rank_auxiliary_sets({"tied": tied, "fair": fair}, task, {"tied": tied_labels, "fair": fair_labels})


def test_a_set_that_ties_a_pair_ranks_last(rng):
    report = ranking_of_a_pair(rng, 0.9)
    ranked = report.detail["ranking"]["concept_0"]
    assert [(row["set"], row["rank"], row.get("floor")) for row in ranked] == [("fair", 1, None), ("tied", 2, True)]
    assert "tied concepts" in report.detail["sets"]["tied"]["metrics"]["bound"]["reason"]


def test_a_pair_that_excludes_itself_in_one_set_alone_is_remarked_on(rng):
    [note] = ranking_of_a_pair(rng, 1).notes
    assert note.startswith("Every row of tied has exactly one of concept_0/concept_1, unlike those of another set.")


def test_a_sets_figures_and_rank_do_not_depend_on_a_multi_object_set_beside_it(rng):
    moves = rng.normal(size=(6, 16))
    labels = {"good": draw(rng, 600), "bad": (rng.random((600, 6)) < 0.4).astype(float)}
    sets = {name: values @ moves + rng.normal(0, 0.5, (600, 16)) for name, values in labels.items()}
    sets["bad"] += rng.normal(0, 3, 16)
    task = draw(rng, 600) @ moves + rng.normal(0, 0.5, (600, 16))
    report, alone = rank_auxiliary_sets(sets, task, labels), diagnose_shift(sets["good"], task, labels["good"])
    assert report.detail["sets"]["good"]["metrics"] == alone.model_dump()["metrics"]
    assert {row["rank"] for rows in report.detail["ranking"].values() for row in rows if row["set"] == "good"} == {1}


@pytest.mark.parametrize(("columns", "limits"), [(slice(None), ["", ""]), ([0, 3], ["≥", "≤"])])
def test_under_a_shift_only_free_concepts_make_the_estimates_limits(rng, columns, limits):
    labels, on_task = draw(rng, 600), draw(rng, 600)
    aux, task = (values + rng.normal(0, 0.3, values.shape) for values in (labels, on_task))
    report = diagnose_shift(aux, task + 0.1, labels[:, columns])
    assert [report.estimated_error.limit, report.estimated_h_star.limit] == limits
    assert (report.estimated_error.high == 1) == (report.estimated_h_star.low == 0) == bool(limits[0])


def test_errors_found_among_the_absences_of_a_rare_concept_do_not_raise_the_lower_limit(rng):
    truth = torch.eye(3)[rng.choice(3, 2000, p=[0.01, 0.495, 0.495])]
    logits = 4 * truth - 2 + torch.tensor(rng.normal(size=(2000, 3)))
    estimate = estimated_errors(concept_chances(logits, GROUPS[:1], logits=True), logits > 0).mean()
    assert estimate > 2 * ((logits > 0) != truth).float().mean()
    assert true_error(estimate, least_shares(truth, GROUPS[:1]).mean(), 2000, is_floor=False).interval().low == 0


def test_a_rule_names_its_cue_direction_and_rows(rng):
    truth, size = draw(rng), rng.random(3000)
    surrogate = np.abs(truth - (rng.random(truth.shape) < 0.02))
    surrogate[truth[:, 3] > 0, 2] = 1
    surrogate[size > 0.8, 4] = 0
    added, missed = find_rules(surrogate - truth, truth, NAMES, {"the size": size})
    assert (NAMES[added.concept], added.direction, added.conditions[0][0].name) == ("plus", "added", "red")
    assert added.rows.tolist() == np.flatnonzero((truth[:, 3] > 0) & (truth[:, 2] == 0)).tolist()
    assert (NAMES[missed.concept], missed.direction) == ("green", "missed")
    assert missed.conditions[0][0].threshold == pytest.approx(0.8, abs=0.02)


def test_errors_that_are_always_made_are_outright_and_frequent_ones_are_not(rng):
    truth = draw(rng, 600)
    surrogate = np.stack([0 * truth[:, 0], 1 + 0 * truth[:, 1], 1 - truth[:, 2], *truth[:, 3:].T], axis=1)
    surrogate[:, 3] *= rng.random(600) < 0.15
    assert outright_faults(surrogate - truth, truth) == {0: "always missed", 1: "always added", 2: "inverted"}


def test_misses_and_false_alarms_that_cancel_are_systematic_and_their_cue_is_named(rng):
    activations = rng.normal(size=(2000, 16))
    true = activations[:, :2] > 0
    surrogate = true ^ ((activations[:, 9:10] > 0.5) & [True, False])
    report = diagnose_labels(activations, true, surrogate)
    assert report.rho_within.value < 0.1
    assert report.systematic
    assert report.detail["label_rules"][0]["cues"][0] == "activation 9"


def test_errors_that_follow_a_concept_which_the_activations_lack_are_not_called_random(rng):
    true = rng.integers(0, 2, (1000, 2)).astype(float)
    surrogate = np.stack([true.max(axis=1), true[:, 1]], axis=1)
    true[::2, 1] = np.nan
    verdict = diagnose_labels(rng.normal(size=(1000, 4)), true, surrogate, ["a", "b"]).verdict
    assert verdict["cause"] == "cannot say"
    assert "a is added when b is present (100% of such images, 0% of others)" in verdict["explanation"]


def test_the_assertions_take_reports_of_ones_own_data(rng):
    aux, task = rng.normal(size=(2, 200, 5))
    assert assert_greater(diagnose_shift(aux + 3, task), diagnose_shift(aux, task), "d_discriminator").value > 1.5


def test_one_wide_column_does_not_hide_a_shift(rng):
    aux, task = rng.normal(size=(2, 400, 8)) * [1000, *[1] * 7]
    task[:, 1] += 8
    assert diagnose_shift(aux, task).d_discriminator.value > 1.95
    assert divergence.discriminator(*torch.tensor(aux).float().split(100)) < 0.3


def test_half_samples_give_the_standard_error_of_a_mean(rng):
    columns = torch.tensor(rng.normal(size=(400, 500)))
    in_halves = over_half_samples(lambda halve, _: columns[halve(400)].mean(dim=0), torch.device("cpu"))
    assert in_halves.var(dim=0).mean().sqrt() == pytest.approx(1 / 20, rel=0.03)


def test_least_squares_gives_the_share_of_a_direction_that_is_noise(rng):
    activations, weight = torch.tensor(rng.normal(size=(600, 100)) * np.logspace(-2, 0, 100)), torch.ones(40, 100)
    logits = activations @ weight.double().T + torch.tensor(rng.normal(0, 0.4, (600, 40)))
    fit, noise = directions.least_squares(activations, logits)
    true_shares = (fit.weight - weight).square().sum(dim=1) / fit.weight.square().sum(dim=1)
    assert noise.mean() == pytest.approx(float(true_shares.mean()), rel=0.1)
