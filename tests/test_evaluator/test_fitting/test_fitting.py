"""Each solver against scikit-learn on the same objective."""

import numpy as np
import pytest
import torch
from scipy.optimize import rosen, rosen_der
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.svm import SVC

from evaluator.fitting.heads import fit_head, fit_mlp, fit_sparse_head
from evaluator.fitting.lbfgs import minimise
from evaluator.fitting.probes import fit_probes
from evaluator.fitting.svm import fit_svms


@pytest.fixture(scope="module")
def problem():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(500, 12)) * np.geomspace(0.2, 8, 12) + 3
    logits = (values - 3) @ rng.normal(size=(12, 4)) / 3 + rng.logistic(size=(500, 4))
    return values, (logits > 0).astype(float), logits.argmax(axis=1)


def tensor(values):
    return torch.tensor(values, dtype=torch.float32)


def test_each_problem_of_a_batch_finds_its_own_minimum():
    def objective(points):
        return torch.tensor([rosen(p) for p in points.numpy()]), torch.tensor(
            np.array([rosen_der(p) for p in points.numpy()])
        )

    starts = torch.tensor([[-1.2, 1], [1, 1], [3, -2]], dtype=torch.float64)
    assert minimise(objective, starts, 1e-8).numpy() == pytest.approx(np.ones((3, 2)), abs=1e-6)


def test_probes_equal_scikit_learns_with_unknown_labels_weights_and_a_subset_of_dimensions(problem):
    values, labels, _ = problem
    rng, labels = np.random.default_rng(1), labels.copy()
    labels[rng.random(labels.shape) < 0.3] = np.nan
    weights, dimensions = rng.integers(0, 4, labels.shape), rng.random((4, 12)) < 0.6
    probes = fit_probes(tensor(values), tensor(labels), tensor(weights), tensor(dimensions))
    scaled = (values - values.mean(axis=0)) / np.sqrt(values.var(axis=0).mean())
    for k, known in enumerate(~np.isnan(labels.T)):
        model = LogisticRegression(C=1 / (0.01 * weights[known, k].sum()), tol=1e-10, max_iter=2000)
        model.fit(scaled[known][:, dimensions[k]], labels[known, k], weights[known, k])
        assert probes(tensor(values))[:, k].numpy() == pytest.approx(
            model.decision_function(scaled[:, dimensions[k]]), abs=0.02
        )


def test_constant_labels_and_activations_give_a_finite_probe():
    probes = fit_probes(
        torch.ones(30, 5), torch.stack([torch.ones(30), torch.zeros(30), torch.arange(30) % 3 > 0], dim=1)
    )
    assert probes(torch.ones(1, 5)).sigmoid()[0].tolist() == pytest.approx([1, 0, 2 / 3], abs=1e-3)


def test_the_head_equals_scikit_learns(problem):
    values, _, classes = problem
    scaled = (values - values.mean(axis=0)) / values.std(axis=0)
    model = LogisticRegression(C=1 / (1e-5 * 500), tol=1e-10, max_iter=5000).fit(scaled, classes)
    chances = fit_head(tensor(values), torch.tensor(classes), 6)(tensor(values)).softmax(dim=1).numpy()
    assert chances[:, :4] == pytest.approx(model.predict_proba(scaled), abs=2e-3) and not chances[:, 4:].any()


@pytest.mark.filterwarnings("ignore")
def test_the_sparse_head_equals_scikit_learns(problem):
    values, _, classes = problem
    scaled = (values - values.mean(axis=0)) / values.std(axis=0)
    model = LogisticRegression(C=1 / (0.02 * 500), l1_ratio=0.99, solver="saga", tol=1e-8, max_iter=5000).fit(
        scaled, classes
    )
    head = fit_sparse_head(tensor(scaled), torch.tensor(classes), 4, penalty=0.02)
    assert log_loss(classes, head(tensor(scaled)).softmax(dim=1)) == pytest.approx(
        log_loss(classes, model.predict_proba(scaled)), abs=1e-3
    )
    assert (head.weight == 0).sum() == pytest.approx((model.coef_ == 0).sum(), abs=1) and (head.weight == 0).sum() > 12


def test_the_mlp_learns_what_a_linear_head_cannot():
    values = torch.randn(600, 2, generator=torch.Generator().manual_seed(0))
    classes = (values.prod(dim=1) > 0).long()
    linear, mlp = (
        (fit(values[:400], classes[:400], 2)(values[400:]).argmax(dim=1) == classes[400:]).float().mean()
        for fit in (fit_head, fit_mlp)
    )
    assert linear < 0.65 and mlp > 0.95


@pytest.mark.parametrize("cost", [0.01, 0.1])
def test_svms_equal_libsvms(problem, cost):
    values, labels, _ = problem
    signs = 2 * labels[:100].T - 1
    signs[1, 60:] = 0
    svms = fit_svms(tensor(values[:100]).expand(4, -1, -1), tensor(signs), cost)
    for k, own in enumerate(signs):
        model = SVC(kernel="linear", C=cost, tol=1e-6).fit(values[:100][own != 0], own[own != 0])
        assert svms(tensor(values))[:, k].numpy() == pytest.approx(model.decision_function(values), abs=0.01)
