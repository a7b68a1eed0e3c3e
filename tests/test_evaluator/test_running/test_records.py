import functools
import re
import sys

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


def test_seeds_resume_and_leave_no_seed_of_an_earlier_call(synthetic, tmp_path, monkeypatch):
    fit_seeds("pcbm", synthetic, [0, 1, 7], out=tmp_path)
    seeds, real = [], execution.fitted
    monkeypatch.setattr(execution, "fitted", lambda plan: seeds.append(plan.seed) or real(plan))
    models = fit_seeds("pcbm", synthetic, 3, out=tmp_path)
    assert seeds == [2] and [model.about.seed for model in models] == [0, 1, 2]
    assert sorted(path.name for path in tmp_path.glob("seed-*")) == ["seed-0", "seed-1", "seed-2"]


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
