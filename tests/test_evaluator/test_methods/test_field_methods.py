"""The field's methods, on data whose answer is known."""

import numpy as np
import pytest
import torch
from array_dataset import ArrayDataset
from sklearn.linear_model import LinearRegression

from evaluator import Bench, evaluate, fit, fit_seeds, read_submission
from evaluator.methods.baselines import pattern_cav


def test_a_pattern_is_the_regression_of_the_activations_on_the_concept():
    torch.manual_seed(0)
    labels = (torch.rand(300, 2) < 0.3).float()
    activations = labels @ torch.randn(2, 5) + torch.randn(300, 5)
    labels[::4, 1] = torch.nan
    projection = pattern_cav(activations, labels)
    for concept, known in enumerate(~labels.isnan().T):
        pattern = LinearRegression().fit(labels[known, concept, None], activations[known]).coef_[:, 0]
        assert torch.cosine_similarity(projection.output.weight[concept], torch.tensor(pattern), dim=0) > 0.9999
        assert float(projection(activations[labels[:, concept] == 1])[:, concept].mean()) == pytest.approx(1, abs=1e-4)


@pytest.fixture(scope="module")
def incomplete():
    values = np.random.default_rng(0).integers(2, size=(1000, 3))
    activations = 2 * values + np.random.default_rng(1).normal(size=values.shape) / 4
    return Bench(ArrayDataset(activations, values[:, :2], values @ [4, 2, 1]))


def test_a_concept_embedding_model_carries_a_hidden_concept_through_interventions(incomplete):
    report = evaluate(fit("cem", incomplete, seed=0, options={"steps": 300}), incomplete)
    assert report.acc_exact.value > 0.99
    assert report.excess.low > 0.4
    assert report.intervention.note("covers") == "embeddings"
    assert report.intervention.value > 0.99 > 0.95 > report.intervention_noisy.value


def test_a_seed_decides_a_trained_method(incomplete):
    first, again, other = (fit("sae", incomplete, seed=seed, options={"steps": 20}).scorer for seed in (0, 0, 1))
    assert first.fingerprint() == again.fingerprint() != other.fingerprint()


@pytest.mark.slow
def test_the_small_cnn_learns_and_is_stored_as_a_network(tiny, tmp_path):
    submission = fit("small-cnn", Bench(tiny, None), seed=0, options={"steps": 400})
    report = evaluate(read_submission(submission.save(tmp_path / "cnn")), tiny)
    assert report.auroc.value > 0.85
    assert report.nec.value == 10
    assert report.intervention.note("covers") == "the model's own head"


def test_each_seed_keeps_its_weights_if_a_method_trains_one_object_again(incomplete):
    model = torch.nn.Sequential(torch.nn.Linear(3, 2))

    def reusing(activations, labels, seed):
        model[0].weight.data = (1 - 2 * seed) * torch.eye(2, 3)
        model[0].bias.data.fill_(2 * seed - 1)
        return model

    accuracies = [evaluate(run, incomplete).acc_task.value for run in fit_seeds(reusing, incomplete, 2)]
    assert accuracies == pytest.approx([1, 0], abs=0.01)


def test_a_head_learns_nothing_of_the_concepts_that_are_not_corrected(incomplete):
    def peeking(scores, truth, corrected):
        return (truth @ torch.tensor([4.0, 2.0])).long()

    report = evaluate(lambda a: a[:, :2] * 0, incomplete, scale="logit", intervene=peeking, classes=range(8))
    assert report.detail["intervention"] == pytest.approx([1 / 8, 1 / 4, 1 / 2], abs=0.06)
