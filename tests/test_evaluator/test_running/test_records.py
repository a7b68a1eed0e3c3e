import functools
import random
import re
import sys

import numpy as np
import pytest
import torch
from cluster import cluster

from evaluator import Bench, ElementsError, evaluate, fit, fit_seeds, read_submission
from evaluator.methods.baselines import pcbm
from evaluator.running import execution


def signed(activations, labels, seed, sign=1, note="plain"):
    return pcbm(activations, labels if sign > 0 else 1 - labels)


def test_a_record_says_all_that_decides_the_model(synthetic, tmp_path):
    fit("pcbm-svm", synthetic, trained_on="ood", seed=4, options={"cost": 0.5}).save(tmp_path)
    run = evaluate(tmp_path, synthetic).provenance["run"]
    assert re.fullmatch(r"0\.1\.0\+(g[0-9a-f]{12}|.*source\.[0-9a-f]{12})", run.pop("version"))
    assert re.fullmatch("[0-9a-f]{32}", run.pop("code"))
    assert run == {
        **{"method": "pcbm-svm", "built_in": True, "options": {"examples": 50, "cost": 0.5}, "seed": 4},
        **{"dataset": "tiny", "dataset_digest": synthetic.data.digest, "backbone": synthetic.backbone_spec.record()},
        **{"trained_on": "ood", "labels": None, "unlabelled": False, "classes": True, "head": False},
        "precision": "fp32",
    }


@pytest.mark.parametrize(
    "method",
    [
        functools.partial(signed, sign=-1),
        functools.update_wrapper(functools.partial(signed, sign=-1), signed),
        torch.no_grad()(functools.update_wrapper(functools.partial(signed, sign=-1), signed)),
    ],
)
def test_the_options_of_a_partial_are_the_ones_that_it_passes(method, synthetic):
    assert fit(method, synthetic).about.run["options"] == {"sign": -1, "note": "plain"}


@pytest.mark.parametrize("note", ["no", "1e3", "#fff", "a: b", "", None, [], {"Key": [1e-7, True]}])
def test_an_option_comes_back_from_the_file_as_it_went_in(note, synthetic, tmp_path):
    model = fit(signed, synthetic, options={"note": note})
    assert read_submission(model.save(tmp_path)).about.run == model.about.run


def test_a_model_from_elsewhere_states_its_own_options(truth, synthetic, tmp_path):
    evaluate(truth, synthetic, options={"epochs": 3}, seed=2, save=tmp_path)
    assert evaluate(tmp_path, synthetic).provenance["run"] == {"method": "oracle", "options": {"epochs": 3}, "seed": 2}


def test_a_method_that_keeps_a_log_stays_one_method(synthetic):
    losses = []

    def logging(activations, labels):
        losses.append(len(losses))
        return pcbm(activations, labels)

    assert len({fit(logging, synthetic, seed=seed).about.run["code"] for seed in range(3)}) == 1


def test_a_method_that_reads_its_bench_stays_one_method(tiny):
    bench = Bench(tiny, "synthetic")

    def cheating(activations, labels):
        return bench.backbone.directions, torch.zeros(10)

    first = fit(cheating, bench)
    evaluate(first, bench)
    assert fit(cheating, bench).about.run["code"] == first.about.run["code"]


@pytest.fixture
def files(tmp_path):
    def write(folder, sign, imports="top"):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "settings_of_mine.py").write_text(f"SIGN = {sign:+}")
        line = "from settings_of_mine import SIGN"
        top, inside = (line, "pass") if imports == "top" else ("", line)
        (tmp_path / folder / "method_of_mine.py").write_text(
            f"from evaluator.methods.baselines import pcbm\n{top}\n"
            f"def fit(activations, labels):\n    {inside}\n"
            "    return pcbm(activations, labels if SIGN > 0 else 1 - labels)\n"
        )
        return f"{tmp_path / folder}/method_of_mine.py:fit"

    yield write
    for name in ("settings_of_mine", "method_of_mine"):
        sys.modules.pop(name, None)


def area(method, bench):
    return round(evaluate(fit(method, bench), bench, only="auroc").auroc)


@pytest.mark.parametrize("imports", ["top", "inside"])
def test_files_of_one_name_in_two_folders_stay_two_with_what_they_import(imports, files, synthetic):
    right, inverted = files("v1", 1, imports), files("v2", -1, imports)
    assert [area(method, synthetic) for method in (right, inverted, right, inverted)] == [1, 0, 1, 0]


def test_a_named_file_is_read_again_after_an_edit(files, synthetic):
    assert [area(files("v1", sign), synthetic) for sign in (1, -1)] == [1, 0]


def test_a_file_that_is_named_like_a_library_is_refused(synthetic, tmp_path):
    (tmp_path / "random.py").write_text("def sample(activations, labels): pass")
    with pytest.raises(ElementsError, match="another module called random"):
        fit(f"{tmp_path}/random.py:sample", synthetic)


def test_fit_says_which_concepts_a_method_dropped(synthetic, capsys):
    def picky(activations, labels, concepts):
        return pcbm(activations, labels[:, 2:]).renamed(concepts[2:])

    fit(picky, synthetic)
    assert "picky-task: It dropped 2 of the 10 concepts: square, circle." in capsys.readouterr().err


def test_seeds_resume_and_only_those_of_another_setting_are_removed(synthetic, tmp_path, monkeypatch):
    fit_seeds("pcbm", synthetic, [0, 1, 7], out=tmp_path)
    seeds, real = [], execution.fitted
    monkeypatch.setattr(execution, "fitted", lambda plan: seeds.append(plan.seed) or real(plan))
    models = fit_seeds("pcbm", synthetic, 3, out=tmp_path)
    assert seeds == [2] and [model.about.seed for model in models] == [0, 1, 2]
    assert sorted(path.name for path in tmp_path.glob("seed-*")) == ["seed-0", "seed-1", "seed-2", "seed-7"]
    fit_seeds("pcbm", synthetic, [1], out=tmp_path, options={"penalty": np.float32(0.5)})
    assert [path.name for path in tmp_path.glob("seed-*")] == ["seed-1"]


def test_a_fit_that_changes_its_option_does_not_change_the_next(synthetic):
    def popping(activations, labels, settings):
        return signed(activations, labels, 0, settings.pop("sign", 1))

    settings = {"sign": -1}
    models = fit_seeds(popping, synthetic, 2, options={"settings": settings})
    assert [round(evaluate(model, synthetic, only="auroc").auroc) for model in models] == [0, 0]
    assert settings == {"sign": -1}


def test_the_order_within_an_option_counts(synthetic, tmp_path):
    def by_the_first(activations, labels, signs):
        return signed(activations, labels, 0, next(iter(signs.values())))

    orders = [{"a": 1, "b": -1}, {"b": -1, "a": 1}]
    models = (fit(by_the_first, synthetic, options={"signs": signs}, out=tmp_path) for signs in orders)
    assert [round(evaluate(model, synthetic, only="auroc").auroc) for model in models] == [1, 0]


def test_a_seed_fixes_numpy_and_random_and_leaves_them_as_they_were(synthetic):
    def drawing(activations, labels):
        return torch.from_numpy(np.random.normal(size=(10, activations.shape[1]))), torch.full([10], random.random())

    before = random.getstate(), np.random.get_state()[1].tolist()
    first, again, other = (fit(drawing, synthetic, seed=seed).scorer.output for seed in (1, 1, 2))
    assert first.weight.equal(again.weight) and first.bias.equal(again.bias) and not first.bias.equal(other.bias)
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before


def test_a_failing_fit_says_which_it_was(synthetic):
    def failing(activations, labels, seed):
        return pcbm(activations, labels * (1 / (1 - seed)))

    with pytest.raises(ZeroDivisionError, match="the fit of failing-task, seed 1 on tiny"):
        fit_seeds(failing, synthetic)


@pytest.mark.slow
def test_a_worker_with_several_threads_exports_every_seed(synthetic, tmp_path):
    def network(activations, labels):
        return torch.nn.Sequential(torch.nn.Linear(activations.shape[1], 10), torch.nn.Tanh(), torch.nn.Linear(10, 10))

    with cluster(tmp_path, workers=1, threads=3) as (address, _):
        fit_seeds(network, synthetic, 3, out=tmp_path / "out", scheduler=address)
    assert len(list(tmp_path.glob("out/seed-*/model.onnx"))) == 3


def test_workers_fit_what_this_process_fits(cnn, files, tmp_path):
    methods = [files("v1", 1), files("v2", -1)]
    with cluster(tmp_path, workers=1, threads=1) as (address, _):
        there = [fit(method, cnn, seed=1, out=tmp_path / str(n), scheduler=address) for n, method in enumerate(methods)]
    for method, model in zip(methods, there, strict=True):
        here = fit(method, cnn, seed=1)
        assert model.about.run == here.about.run
        torch.testing.assert_close(model.scorer.output.weight, here.scorer.output.weight, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("settings", [{"device": "nonsense"}, {"precision": "bf16"}])
def test_evaluate_refuses_what_contradicts_its_bench(settings, truth, synthetic):
    with pytest.raises(ElementsError):
        evaluate(truth, synthetic, **settings)
    assert evaluate(truth, synthetic, device="cpu", precision="fp32", only="h_star").h_star == 1
