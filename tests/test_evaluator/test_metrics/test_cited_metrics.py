"""Metrics from the literature, against answers known beforehand and against their authors' recipes."""

import numpy as np
import pytest
import torch
from array_dataset import ArrayDataset
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import MLPClassifier

from evaluator import Bench, Projection, evaluate
from evaluator.fitting.linear import only_top
from evaluator.metrics import interventions, leakage

GROUPS = [[0, 1, 2], [3, 4, 5]]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def purity(scores, truth):
    return leakage.purity(torch.tensor(scores)[..., None], torch.tensor(truth))


def impurity(scores, truth):
    has = torch.ones(truth.shape[1], dtype=torch.bool)
    return leakage.impurity_over_folds(purity(scores, truth), purity(truth, truth), has)[0].interval()


def test_the_true_concepts_have_no_impurity_however_they_correlate(rng):
    truth = (rng.normal(size=(500, 1)) + rng.normal(size=(500, 4)) > 0).astype(float)
    assert impurity(truth, truth) == (0, 0, 0)


def test_noise_raises_the_impurity_of_pure_scores_on_few_rows_and_the_interval_reaches_zero(rng):
    truth = rng.integers(2, size=(200, 6)).astype(float)
    found = impurity(truth + rng.normal(0, 0.1, truth.shape), truth)
    assert found.value > 0.05 and found.low == 0


@pytest.mark.parametrize("leak", ["in its size", "added"])
def test_scores_that_each_tell_one_more_concept_have_an_impurity_of_a_half(rng, leak):
    truth = rng.integers(2, size=(2000, 4)).astype(float)
    sign, other = 2 * truth - 1, np.roll(truth, 1, axis=1)
    scores = sign * (2 + 2 * other) if leak == "in its size" else 3 * sign + 2 * other
    assert impurity(scores + rng.normal(0, 0.3, truth.shape), truth).value == pytest.approx(0.5, abs=0.01)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_purity_is_the_held_out_auc_of_a_network_with_32_rectified_units(rng):
    truth = (rng.random((4000, 3)) < [0.5, 0.3, 0.15]).astype(float)
    scores = (2 * truth - 1) * (1 + np.roll(truth, 1, axis=1)) + np.roll(truth, 2, axis=1) / 2
    scores += rng.normal(0, 0.5, truth.shape)

    def area(score, concept):
        network = MLPClassifier((32,), learning_rate_init=0.02, max_iter=30, random_state=0)
        return roc_auc_score(
            concept[2000:], network.fit(score[:2000], concept[:2000]).predict_proba(score[2000:])[:, 1]
        )

    expected = [[area(score[:, None], concept) for concept in truth.T] for score in scores.T]
    assert purity(scores, truth).mean(dim=0).numpy() == pytest.approx(np.array(expected), abs=0.025)


def test_one_question_settles_a_whole_group():
    assert interventions.questions([[0, 3], [2, 4, 5]], 7).tolist() == [0, 1, 2, 0, 2, 2, 3]


def test_a_fallible_expert_names_one_concept_of_a_group_and_is_right_as_often_as_stated(rng):
    truth = torch.eye(3)[rng.integers(3, size=(5000, 2))].flatten(1)
    answers = interventions.fallible_answers(truth, GROUPS, 0.8)
    for group in GROUPS:
        assert (answers[:, group].sum(dim=1) == 1).all()
        assert (answers == truth)[:, group].all(dim=1).float().mean() == pytest.approx(0.8, abs=0.02)


def test_the_least_certain_group_is_asked_about_first():
    certainty = torch.tensor([[1.0, 1, 1, 0, 0, 9], [2, 2, 2, 1, 1, 1]])
    assert interventions.least_certain_first(certainty, interventions.questions(GROUPS, 6)).tolist() == [[0, 1], [1, 0]]


@pytest.fixture
def two_groups(rng):
    """Its activations are its concepts, and its class is their combination."""
    chosen = rng.integers(3, size=(2000, 2))
    concepts = np.eye(3, dtype=int)[chosen].reshape(-1, 6)
    return Bench(ArrayDataset(concepts, concepts, chosen @ [3, 1], GROUPS))


def projection(bench, weight, head):
    space = bench.vocabulary
    return Projection(
        (8 * weight, torch.full((6,), -4.0)),
        space.concepts,
        head=(head, None),
        classes=space.classes,
        head_reads="decisions",
    )


TRUE_HEAD = torch.cat([torch.eye(3).repeat_interleave(3, dim=0), torch.eye(3).repeat(3, 1)], dim=1)


def test_a_model_that_is_wrong_in_both_groups_is_mended_by_two_questions(two_groups):
    wrong = torch.block_diag(*[torch.eye(3).roll(1, dims=0)] * 2)
    report = evaluate(projection(two_groups, wrong, TRUE_HEAD), two_groups, only="intervention")
    assert report.detail["intervention"] == [0, 0, 1]
    assert report.intervention.value == pytest.approx(1 / 3)


@pytest.mark.parametrize(("rest", "expected"), [(0, 2), (9e-6, 2), (-2e-5, 6)])
def test_nec_counts_the_weights_above_a_hundred_thousandth(two_groups, rest, expected):
    model = projection(two_groups, torch.eye(6), TRUE_HEAD + rest * (1 - TRUE_HEAD))
    assert evaluate(model, two_groups, only="nec").nec.value == expected


def test_the_random_dictionary_is_as_sparse_as_the_model(rng):
    chosen = rng.integers(3, size=(3000, 2))
    concepts = np.eye(3, dtype=int)[chosen].reshape(-1, 6)
    activations = (concepts - 1 / 3) @ rng.normal(size=(6, 24)) + rng.normal(size=(3000, 24))
    bench = Bench(ArrayDataset(activations, concepts, chosen @ [3, 1], GROUPS))
    weight, keys = torch.tensor(rng.normal(size=(24, 512))).float(), ["auroc", "auroc_random", "h_star_random"]
    dense, sparse = (
        evaluate(model, bench, scale="unscaled", match=True, only=keys)
        for model in (lambda rows: rows @ weight, lambda rows: only_top(rows @ weight, 4))
    )
    assert sparse.auroc_random.value == pytest.approx(sparse.auroc.value, abs=0.04)
    assert dense.auroc_random.value == pytest.approx(dense.auroc.value, abs=0.04)
    assert sparse.h_star_random.high < dense.h_star_random.low
