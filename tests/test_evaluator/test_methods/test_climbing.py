"""The methods of docs/climbing.md, on planted activations."""

import itertools

import numpy as np
import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from elements_gen import ElementsError
from evaluator.fitting.additive import discriminant, fit_additive
from evaluator.methods.baselines import pcbm, rescaled
from evaluator.methods.pooling import pooled
from evaluator.methods.recombining import composed, recombined
from evaluator.methods.self_training import self_trained

GROUPS = [[0, 1, 2], [3, 4, 5]]
TYPES = torch.tensor([[float(column in pair) for column in range(6)] for pair in itertools.product(*GROUPS)])
UNSEEN = torch.tensor([True, False, False, False, True, False, False, False, True])
WIDTH = 24
METHODS = {
    "recombined": lambda activations, labels, groups: recombined(activations, labels, groups, seed=0),
    "composed": composed,
    "self-trained": lambda activations, labels, groups: self_trained(activations, labels, groups, activations + 1),
}


@pytest.fixture(autouse=True)
def seeded_and_without_gradients():
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        yield


def draw(types, moves, count=900, noise=0.3):
    labels = types[torch.arange(count) % len(types)]
    return labels @ moves + noise * torch.randn(count, moves.shape[1]), labels


def accuracy(model, inputs, labels, groups=GROUPS):
    scores = model(inputs)
    right = [scores[:, group].argmax(dim=1) == labels[:, group].argmax(dim=1) for group in groups]
    return torch.stack(right).all(dim=0).float().mean()


def test_the_additive_model_predicts_combinations_that_it_never_saw():
    moves = torch.randn(6, WIDTH)
    model = fit_additive(*draw(TYPES[~UNSEEN], moves, noise=0))
    torch.testing.assert_close(model(TYPES), TYPES @ moves, atol=1e-4, rtol=0)


def test_the_discriminant_agrees_with_scikit_learn():
    classes = torch.arange(300) % 3
    points = torch.randn(3, 5)[classes] + torch.randn(300, 5) @ (torch.eye(5) + 0.3) + 7
    means = torch.stack([points[classes == number].mean(dim=0) for number in range(3)])
    ours = discriminant(means, points - means[classes], ridge=0)(points).softmax(dim=1)
    theirs = LinearDiscriminantAnalysis(solver="lsqr").fit(points, classes).predict_proba(points)
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


@pytest.mark.parametrize("name", ["recombined", "composed"])
def test_a_faint_group_is_read_in_unseen_combinations(name):
    moves = torch.eye(6, WIDTH) * torch.tensor([6, 6, 6, 1, 1, 1])[:, None]
    train, seen, unseen = (draw(TYPES[kept], moves, noise=0.18) for kept in (~UNSEEN, ~UNSEEN, UNSEEN))
    model, baseline = METHODS[name](*train, GROUPS), pcbm(*train)
    assert accuracy(model, *unseen) > max(0.95, accuracy(baseline, *unseen) + 0.05)
    assert accuracy(model, *seen) > accuracy(baseline, *seen) - 0.03


@pytest.mark.parametrize("price", [0.01, 0.1])
def test_composed_hands_its_price_to_unseen_combinations(price):
    activations, labels = draw(TYPES[~UNSEEN], torch.eye(6, WIDTH))
    (classifier,) = composed(activations, labels, GROUPS, price=price).hidden
    assert UNSEEN[classifier(activations).argmax(dim=1)].float().mean() == pytest.approx(price, abs=0.003)


def test_recombined_loses_no_more_than_its_price():
    train = draw(TYPES[~UNSEEN], torch.eye(6, WIDTH), noise=0.4)
    losses = [
        accuracy(pcbm(*train), *train) - accuracy(recombined(*train, GROUPS, 0, price=price), *train)
        for price in (0.01, 1)
    ]
    assert losses[0] <= 0.01 < losses[1]


def test_with_nothing_to_mend_the_methods_are_pcbm():
    moves = torch.randn(6, WIDTH)
    train, some_unseen = draw(TYPES, moves), draw(TYPES[~UNSEEN], moves)
    assert torch.equal(recombined(*train, GROUPS, 0).directions, pcbm(*train).directions)
    assert torch.equal(recombined(*some_unseen, [], 0).directions, pcbm(*some_unseen).directions)
    assert torch.equal(self_trained(*train, GROUPS, draw(TYPES, moves)[0]).directions, pcbm(*train).directions)


@pytest.mark.parametrize("groups", [GROUPS, []])
def test_self_training_follows_concepts_whose_directions_turn(groups):
    moves = torch.eye(6, WIDTH)
    turned = 0.5 * moves + moves.roll(6, dims=1)
    train, (unlabelled, _), (test, truth) = (draw(TYPES, each, noise=0.2) for each in (moves, turned, turned))
    assert accuracy(rescaled(*train, unlabelled + 1), test + 1, truth) < 0.9
    model = self_trained(*train, groups, unlabelled + 1)
    assert accuracy(model, test + 1, truth) > 0.97
    assert accuracy(model, *train) > 0.97


@pytest.mark.parametrize("name", METHODS)
def test_a_free_concept_and_some_unknown_labels_are_fitted(name):
    types = torch.cat([TYPES[~UNSEEN].repeat(2, 1), (torch.arange(12) // 6)[:, None]], dim=1)
    activations, truth = draw(types, torch.randn(7, WIDTH))
    model = METHODS[name](activations, truth.masked_fill(torch.rand(truth.shape) < 0.05, torch.nan), GROUPS)
    assert accuracy(model, activations, truth) > 0.97
    assert torch.equal(model(activations)[:, 6] > (0.5 if model.scale == "probability" else 0), truth[:, 6] == 1)


@pytest.mark.parametrize("name", METHODS)
def test_probe_domains_are_refused(name):
    activations, labels = draw(TYPES, torch.randn(6, WIDTH))
    with pytest.raises(ElementsError, match=f"{name} needs at least 20 rows with a label for every concept"):
        METHODS[name](activations, labels.masked_fill(labels == 0, torch.nan), GROUPS)


def test_312_concepts_are_fitted_or_refused():
    groups = torch.arange(312).view(26, 12).tolist()
    types = torch.nn.functional.one_hot(torch.randint(12, (20, 26)), 12).flatten(1).float()
    train = draw(types, torch.randn(312, WIDTH), count=200)
    for name in ("recombined", "self-trained"):
        assert accuracy(METHODS[name](*train, groups), *train, groups) > 0.9
    assert pooled(train[0][..., None, None], train[1])(train[0][..., None, None]).isfinite().all()
    with pytest.raises(ElementsError, match="over 2,000"):
        composed(*train, groups)


def test_composed_refuses_a_row_that_is_no_combination_and_a_price_that_is_no_share():
    activations, labels = draw(TYPES, torch.randn(6, WIDTH))
    with pytest.raises(ElementsError, match="cannot be 2"):
        composed(activations, labels, GROUPS, price=2)
    labels[0] = 1
    with pytest.raises(ElementsError, match="one concept of each group"):
        composed(activations, labels, GROUPS)


def planted_maps(present, ground, noise):
    """Channel 0 shows the concept at one of 36 places, and channel 1 the ground at all of them."""
    places = noise * torch.randn(len(present), 4, 36)
    places[torch.arange(len(present)), 0, torch.randint(36, present.shape)] += present
    places[:, 1] += ground[:, None]
    return places.unflatten(2, (6, 6))


def share_right(logits, present):
    return ((logits[:, 0] > 0) == present).float().mean()


def test_pooling_finds_a_concept_that_the_mean_drowns():
    present = torch.arange(400.0) % 2
    train, test = (planted_maps(present, 0 * present, noise=0.15) for _ in range(2))
    labels = present.masked_fill(torch.rand(400) < 0.5, torch.nan)[:, None]
    assert share_right(pcbm(train.mean(dim=(2, 3)), labels)(test.mean(dim=(2, 3))), present) < 0.8
    assert share_right(pooled(train, labels)(test), present) > 0.95


def test_the_ground_penalty_breaks_a_perfect_tie():
    present = torch.arange(400.0) % 2
    tied, untied = planted_maps(present, present, 0.1), planted_maps(present, 1 - present, 0.1)
    assert share_right(pooled(tied, present[:, None], ground_weight=0)(untied), present) < 0.5
    assert share_right(pooled(tied, present[:, None], ground_weight=300)(untied), present) > 0.9


def test_pooled_probes_are_exported_to_onnx(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    present = torch.arange(40.0) % 2
    maps = planted_maps(present, present, 0.1)
    module = pooled(maps, torch.stack([present, 0 * present, torch.nan * present], dim=1)).eval()
    torch.onnx.export(module, (maps,), tmp_path / "pooled.onnx", input_names=["maps"], verbose=False)
    (scores,) = onnxruntime.InferenceSession(tmp_path / "pooled.onnx").run(None, {"maps": maps.numpy()})
    np.testing.assert_allclose(scores, module(maps), atol=1e-4, equal_nan=False)
    assert (scores[:, 1:] < 0).all()
