"""Each solver against scikit-learn on the same objective."""

import numpy as np
import pytest
import torch
from scipy.optimize import rosen, rosen_der
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.svm import SVC
from torch.nn.functional import binary_cross_entropy_with_logits

from evaluator.fitting.heads import _head_objective, fit_head, fit_mlp, fit_sparse_head, mean_cross_entropy
from evaluator.fitting.lbfgs import minimise, with_gradient
from evaluator.fitting.linear import product
from evaluator.fitting.probes import _objective, fit_probes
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
        losses = np.array([rosen(point) for point in points.numpy()])
        gradients = np.array([rosen_der(point) for point in points.numpy()])
        return torch.tensor(losses), torch.tensor(gradients)

    starts = torch.tensor([[-1.2, 1], [1, 1], [3, -2]], dtype=torch.float64)
    assert minimise(objective, starts, 1e-8).numpy() == pytest.approx(np.ones((3, 2)), abs=1e-6)


def test_with_gradient_differentiates_each_row_even_under_no_grad():
    with torch.no_grad():
        losses, gradients = with_gradient(lambda points: points.square().sum(dim=1))(tensor([[1, 2], [3, 0]]))
    assert losses.tolist() == [5, 9]
    assert gradients.tolist() == [[2, 4], [6, 0]]
    assert not losses.requires_grad


def test_the_cross_entropy_of_a_coin_is_log_two():
    assert mean_cross_entropy(torch.zeros(2, 1), torch.tensor([0])).item() == pytest.approx(np.log(2))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("rows", [1, 3])
def test_the_product_of_views_equals_torchs(dtype, rows):
    values = torch.arange(40, dtype=dtype).view(5, 8)
    left, right = values[:rows, 1:6], values.T
    assert torch.equal(product(left, right), left @ right.T)


@pytest.mark.parametrize("size", [0, 1, 100], ids=["at the start", "small logits", "huge logits"])
def test_the_probes_loss_and_gradient_equal_autograds(problem, size):
    inputs, targets = tensor(problem[0]), tensor(problem[1]).T
    rng = np.random.default_rng(1)
    weights = tensor(rng.random(targets.shape)) / 500
    dimensions = tensor(rng.random((4, 12)) < 0.6)
    parameters = tensor(rng.normal(size=(4, 13))) * size
    parameters[:, :-1] *= dimensions

    def losses(parameters):
        directions = parameters[:, :-1] * dimensions
        logits = directions @ inputs.T + parameters[:, -1:]
        row_losses = binary_cross_entropy_with_logits(logits, targets, weights, reduction="none")
        return row_losses.sum(dim=1) + 0.01 / 2 * directions.square().sum(dim=1)

    by_hand = _objective(inputs, inputs.T, targets, weights, dimensions, 0.01)
    torch.testing.assert_close(by_hand(parameters), with_gradient(losses)(parameters), rtol=1e-4, atol=1e-5)


def test_the_heads_gradient_equals_autograds():
    torch.manual_seed(0)
    inputs, classes, offsets, penalties = torch.randn(4, 50), torch.randint(3, (50,)), torch.randn(3, 1), torch.rand(4)

    def losses(parameters):
        weight = parameters.view(3, 4)
        loss = torch.nn.functional.cross_entropy((weight @ inputs + offsets).T, classes)
        return (loss + (penalties * weight.square()).sum() / 2)[None]

    parameters = torch.randn(1, 12)
    by_hand = _head_objective(inputs, classes, offsets, penalties)
    torch.testing.assert_close(by_hand(parameters), with_gradient(losses)(parameters))


def test_a_probe_is_the_same_in_whichever_batch_it_falls(problem):
    values, labels = tensor(problem[0]), tensor(problem[1])[:, :3]
    alone = fit_probes(values, labels)(values)
    among_many = fit_probes(values, labels.repeat(1, 100))(values)
    torch.testing.assert_close(among_many, alone.repeat(1, 100), rtol=0, atol=0.02)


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
    assert chances[:, :4] == pytest.approx(model.predict_proba(scaled), abs=2e-3)
    assert not chances[:, 4:].any()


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
    assert (head.weight == 0).sum() == pytest.approx((model.coef_ == 0).sum(), abs=1)
    assert (head.weight == 0).sum() > 12


def test_the_mlp_learns_what_a_linear_head_cannot():
    values = torch.randn(600, 2, generator=torch.Generator().manual_seed(0))
    classes = (values.prod(dim=1) > 0).long()
    linear, mlp = (
        (fit(values[:400], classes[:400], 2)(values[400:]).argmax(dim=1) == classes[400:]).float().mean()
        for fit in (fit_head, fit_mlp)
    )
    assert linear < 0.65
    assert mlp > 0.95


@pytest.mark.parametrize("cost", [0.01, 0.1])
def test_svms_equal_libsvms(problem, cost):
    values, labels, _ = problem
    signs = 2 * labels[:100].T - 1
    signs[1, 60:] = 0
    svms = fit_svms(tensor(values[:100]).expand(4, -1, -1), tensor(signs), cost)
    for k, concept_signs in enumerate(signs):
        used = concept_signs != 0
        model = SVC(kernel="linear", C=cost, tol=1e-6).fit(values[:100][used], concept_signs[used])
        assert svms(tensor(values))[:, k].numpy() == pytest.approx(model.decision_function(values), abs=0.01)
