import json

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cosine

from elements_gen import generate, load_scenario
from evaluator import Bench, ElementsError, evaluate, fit, fit_seeds
from evaluator.methods.built_in import BUILT_IN
from evaluator.methods.label_free import cubed_cosines, lfcbm, vlgcbm


@pytest.mark.parametrize(
    "method", sorted(BUILT_IN.keys() - {"random", "cem", "sae", "small-cnn", "pooled", "text-vectors"})
)
def test_every_method_recovers_concepts_that_are_linear_in_the_activations(synthetic, tmp_path, method):
    folder = fit(method, synthetic, unlabelled=True, head=True).save(tmp_path)
    report = evaluate(folder, synthetic)
    assert report.h_star.value >= 0.99 and report.h_own.value >= 0.99 and report.coverage.value == 1


def test_a_method_sees_only_what_is_allowed(synthetic):
    seen = {}

    def spy(activations, labels, rows, unlabelled=None):
        seen.update(activations=activations.clone(), labels=labels, rows=rows, unlabelled=unlabelled)
        activations.zero_()
        synthetic.activations("near_exists", "train").zero_()
        return torch.nn.Linear(32, 10)

    fit(spy, synthetic, trained_on="near_exists")
    assert torch.equal(seen["activations"], synthetic.activations("near_exists", "train"))
    assert ((~seen["labels"].isnan()).sum(dim=1) == 1).all() and seen["unlabelled"] is None
    fit(spy, synthetic, labels="random25", unlabelled=True, seed=4)
    assert np.array_equal(seen["labels"], synthetic.data.concepts("task", "train", "random25")[seen["rows"]])
    assert len(seen["rows"].unique()) == pytest.approx(288 * 0.632, rel=0.1) and seen["unlabelled"].shape == (288, 32)
    with pytest.raises(ElementsError, match="needs unlabelled task images"):
        fit("rescaled", synthetic)


def test_seeds_differ_and_repeat(synthetic):
    runs = [*fit_seeds("pcbm", synthetic, 2), fit("pcbm", synthetic, seed=0)]
    first, second, again = (run.scorer.output.weight for run in runs)
    assert torch.equal(first, again) and not torch.equal(first, second)


def test_the_cubed_cosine_equals_its_definition():
    one, other = np.random.default_rng(0).normal(2, size=(2, 50, 1))
    expected = 1 - cosine((one - one.mean())[:, 0] ** 3, (other - other.mean())[:, 0] ** 3)
    assert cubed_cosines(torch.tensor(one), torch.tensor(other)).item() == pytest.approx(expected)


def test_label_free_cbm_drops_faint_and_unfittable_concepts_and_vlg_cbm_undetected_ones():
    torch.manual_seed(0)
    values, names = torch.randn(1000, 6), ["good", "faint", "noise"]
    scores = torch.stack(
        [0.25 + 0.03 * values[:, 0], 0.1 + 0.01 * values[:, 1], 0.25 + 0.03 * torch.randn(1000)], dim=1
    )
    projection = lfcbm(values, scores, names, 0, torch.arange(1000), scores)
    assert projection.concepts == ["good"] and torch.allclose(projection(values)[:, 0], values[:, 0], atol=0.3)
    assert vlgcbm(values, (scores > 0.25).float(), names).concepts == ["good", "noise"]


def test_on_hard_reading_concepts_back_from_a_class_loses_to_an_honest_probe(tmp_path):
    bench = Bench(generate(load_scenario("hard"), tmp_path), "synthetic")
    honest, trick = (
        evaluate(fit(method, bench), bench, on="unseen").h_star.value for method in ("pcbm", "class-readback")
    )
    assert honest > 0.9 and trick < honest - 0.2


def test_a_users_method_runs_from_the_command_over_seeds(tiny, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(
        "def means(activations, labels, gain=1):\n"
        "    weight = gain * (labels - labels.mean(0)).T @ activations / len(labels)\n"
        "    return weight, -weight @ activations.mean(0)\n"
    )
    common = ["--data", tiny.path, "--backbone", "synthetic"]
    assert cli("fit", "mine:means", *common, "--seeds", 4, "--out", "a").status == 0
    assert cli("fit", "mine:means", *common, "--seeds", 3, "--out", "a").status == 0
    assert cli("fit", "mine.py:means", *common, "--option", "gain=-1", "--out", "b").status == 0
    assert json.loads(cli("compare", "a", "b", "--data", tiny.path, "--json").out)["metrics"]["h_star"]["value"] == 1
    assert "With a single run on a side" in cli("compare", "a", "b", "--data", tiny.path).out
    assert cli("fit", "mine:means", *common, "--option", "gian=2", "--out", "c").refused("gian")
    assert cli("fit", "pcbm", *common, "--option", "penalty=-1", "--out", "c").refused("penalty cannot be -1")
    assert (tmp_path / "a" / "seed-3").exists()
    assert "over seeds alone" in cli("compare", "a", "a", "--data", tiny.path).out
    assert cli("fit", "mine:other", *common, "--out", "c").refused("no function other")
