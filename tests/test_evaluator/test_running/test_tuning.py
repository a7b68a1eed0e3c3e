"""`split`, `only` and `search`: none of them reads a label of the test."""

import numpy as np
import pytest
import torch

from elements_gen import ingest
from evaluator import Bench, ElementsError, compare, evaluate, fit, read_submission
from evaluator.methods.baselines import pcbm

SPLITS = ["train"] * 60 + ["validation"] * 100 + ["reference"] * 40 + ["test"] * 100
PENALTIES = [1e-4, 1e-2, 1, 100]


def noisy_bench(folder, scrambled=False):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, (300, 3))
    activations = np.c_[truth + rng.normal(0, 0.4, truth.shape), rng.normal(0, 0.5, (300, 30))]
    if scrambled:
        truth[200:] = rng.permutation(truth[200:])
    classes = [f"kind {row[0]}{row[1]}" for row in truth]
    names = ["a", "b", "c"]
    return Bench(
        ingest(activations=activations, out=folder, concepts=truth, concept_names=names, classes=classes, split=SPLITS)
    )


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    return noisy_bench(tmp_path_factory.mktemp("honest"))


@pytest.fixture(scope="module")
def scrambled(tmp_path_factory):
    return noisy_bench(tmp_path_factory.mktemp("scrambled"), scrambled=True)


def test_a_search_takes_the_candidate_that_is_best_on_validation(honest):
    def on_validation(model):
        return evaluate(model, honest, split="validation", only="acc_exact").acc_exact.value

    by_hand = [on_validation(fit("pcbm", honest, seed=1, options={"penalty": penalty})) for penalty in PENALTIES]
    model = fit("pcbm", honest, seed=1, search={"penalty": PENALTIES})
    search = model.about.run["search"]
    assert len(set(by_hand)) > 2 and search["acc_exact"] == pytest.approx(by_hand)
    assert search["chosen"] == model.about.run["options"] == {"penalty": PENALTIES[np.argmax(by_hand)]}
    assert on_validation(model) == max(by_hand)


@pytest.mark.parametrize(
    ("method", "search"),
    [("pcbm", {"penalty": PENALTIES}), ("lfcbm", {"fit_cutoff": [-1, 0.3, 2]}), ("sae", {"steps": [5, 50]})],
)
def test_scrambling_the_tests_labels_changes_no_choice(method, search, honest, scrambled):
    first, second = (fit(method, bench, seed=0, search=search) for bench in (honest, scrambled))
    assert first.about.run["search"] == second.about.run["search"]
    assert first.scorer.fingerprint() == second.scorer.fingerprint()


@pytest.mark.parametrize("method", ["pcbm", "vlgcbm"])
def test_scrambling_the_tests_labels_changes_no_figure_of_validation(method, honest, scrambled):
    first, second = (evaluate(fit(method, bench), bench, split="validation") for bench in (honest, scrambled))
    assert first.metrics == second.metrics and first.verdict == second.verdict
    assert evaluate(fit(method, scrambled), scrambled).auroc < 0.6 < first.auroc


def test_without_validation_no_candidate_trains_on_the_rows_that_judge_it(synthetic):
    seen = []

    def watched(activations, labels, rows, penalty=1):
        seen.append(set(rows.tolist()))
        return pcbm(activations, labels, penalty)

    model = fit(watched, synthetic, trained_on="ood", search={"penalty": [1, 2]})
    count = synthetic.data.split("ood", "train").rows
    assert model.about.run["search"]["chosen_on"] == "a fifth of train"
    assert seen[0] == seen[1] and len(seen[0]) == pytest.approx(0.8 * count, abs=1) and len(seen[2]) == count


def test_a_search_is_judged_by_the_labels_trained_with_and_not_by_the_truth(synthetic):
    def either(activations, labels, peeks=False):
        return (synthetic.backbone.directions, torch.full((10,), -0.5)) if peeks else pcbm(activations, labels)

    search = fit(either, synthetic, labels="systematic15", search={"peeks": [True]}).about.run["search"]
    assert search["acc_exact"][0] < 0.9
    assert fit(either, synthetic, search={"peeks": [True]}).about.run["search"]["acc_exact"] == [1]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"search": {"penalty": 0.1}}, "list of candidates"),
        ({"search": {"penalty": []}}, "list of candidates"),
        ({"search": {"penalti": [1]}}, "options are: penalty"),
        ({"search": {"penalty": [1]}, "options": {"penalty": 1}}, "both set and searched"),
        ({"search": {"penalty": range(1, 10**12)}}, "limit of 1,000"),
    ],
)
def test_a_bad_search_is_refused(settings, words, honest):
    with pytest.raises(ElementsError, match=words):
        fit("pcbm", honest, **settings)


def test_only_gives_the_named_metrics_with_the_same_figures_and_no_verdict(honest):
    model = fit("pcbm", honest)
    whole, part = evaluate(model, honest), evaluate(model, honest, only=["auroc", "h_star"])
    assert part.metrics == {key: whole.metrics[key] for key in ("h_star", "auroc")} and part.verdict == {}


def test_reports_of_two_splits_are_not_compared(honest):
    model = fit("pcbm", honest)
    with pytest.raises(ElementsError, match="different test images"):
        compare(evaluate(model, honest), evaluate(model, honest, split="validation"))


def test_the_commands_search_and_score_validation(honest, cli, tmp_path):
    data, out = ("--data", honest.data.path), tmp_path / "model"
    assert cli("fit", "pcbm", *data, "--search", "penalty=0.001,1e-2", "--out", out).status == 0
    assert read_submission(out).about.run["search"]["candidates"] == {"penalty": [0.001, 0.01]}
    result = cli(
        "evaluate", out, *data, "--split", "validation", "--only", "h_star,auroc", "--html", tmp_path / "a.html"
    )
    assert "task/validation" in result.out and "AUROC" in result.out and "aithful" not in result.out
    assert "100 validation rows" in (tmp_path / "a.html").read_text()
