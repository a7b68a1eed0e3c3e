import importlib
import sys
import threading
from functools import partial

import pytest
from cluster import cluster

from elements_gen import generate
from evaluator import (
    Bench,
    ElementsError,
    Report,
    evaluate,
    fit,
    metric,
    read_submission,
    remove_metric,
    run_grid,
    to_frame,
)
from evaluator.methods.baselines import pcbm
from evaluator.running import execution

SCENARIO = {
    "name": "swept",
    "image_size": 64,
    "concepts": {"shape": ["square", "circle"], "color": ["red", "blue"], "texture": ["solid", "spots_polka"]},
    "task": {"splits": {"train": 96, "test": 48}},
    "domains": {"noisy": {"sweep": {"noise": [0.05, 0.2]}}},
    "labels": {"flips": {"sweep": {"error_rate": [0.1, 0.2]}, "steps": [{"kind": "flip"}]}},
}
METHOD = """
from evaluator.methods.baselines import pcbm

def sign():
    return {sign}

def own(activations, labels):
    return pcbm(activations, labels if sign() > 0 else 1 - labels)
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return generate(SCENARIO, tmp_path_factory.mktemp("swept"))


@pytest.fixture
def run(data, tmp_path):
    return partial(run_grid, scenario=data, out=tmp_path / "grid", backbone="synthetic", seeds=1, trained_on="task")


@pytest.fixture
def fitted(monkeypatch):
    done, real = [], execution.fitted
    monkeypatch.setattr(execution, "fitted", lambda plan: done.append((plan.name, plan.seed)) or real(plan))
    return done


@pytest.fixture
def edited(tmp_path, monkeypatch):
    """The user's method, from a module that is written and imported anew."""
    (folder := tmp_path / "code").mkdir()
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(sign):
        (folder / "own_method.py").write_text(METHOD.format(sign=sign))
        sys.modules.pop("own_method", None)
        importlib.invalidate_caches()
        return importlib.import_module("own_method").own

    yield load
    sys.modules.pop("own_method", None)


def test_a_grid_gives_what_single_calls_give_and_records_the_swept_values(run, data, tmp_path):
    reports = run(["pcbm", "random"], trained_on="noisy", labels="flips_2", on="noisy_1")
    frame = to_frame(reports).fillna({"noise": 0, "labels.error_rate": 0})
    assert frame[["name", "noise", "labels.error_rate", "on.noise"]].values.tolist() == [
        ["pcbm-noisy_1", 0.05, 0, 0.05],
        ["pcbm-noisy_2", 0.2, 0, 0.05],
        ["pcbm-flips_2", 0, 0.2, 0.05],
        ["random", 0, 0, 0.05],
    ]
    bench = Bench(data, "synthetic")
    alone = evaluate(fit("pcbm", bench, labels="flips_2", seed=0), bench, on="noisy_1")
    assert reports[2].sim.value == pytest.approx(alone.sim.value)
    alone.save(tmp_path / "report.json")
    assert Report.load(tmp_path / "report.json").provenance["swept"] == reports[2].provenance["swept"]


def test_a_rerun_fits_only_what_is_missing_or_edited(run, fitted, edited):
    first = run(edited(1))
    assert run(edited(1), seeds=2)[:1] == first
    assert fitted == [("own-task", 0), ("own-task", 1)]
    assert run(edited(-1))[0].h_star < 0.1 < 0.9 < first[0].h_star


def test_a_grid_keeps_the_model_of_each_setting(run, fitted, data, tmp_path):
    weak, strong = (run("pcbm", options={"penalty": penalty})[0] for penalty in (0.01, 3))
    assert run("pcbm", options={"pcbm": {"penalty": 0.01}}) == [weak] and len(fitted) == 2
    model = read_submission(tmp_path / "grid" / strong.provenance["submission"])
    assert model.about.run["options"] == {"penalty": 3}
    assert evaluate(model, data).metrics == strong.metrics


def test_another_test_or_metric_scores_the_saved_model_without_a_fit(run, fitted):
    run("pcbm", only="h_star")
    [report] = run("pcbm", on="noisy_2")
    assert report.provenance["on"] == "noisy_2" and report.verdict and len(fitted) == 1


def test_a_saved_model_that_was_damaged_is_not_taken_for_the_fit(run, fitted, tmp_path):
    first = run("pcbm")
    (tmp_path / "grid" / first[0].provenance["submission"] / "projection.safetensors").unlink()
    assert run("pcbm") == first and len(fitted) == 2


def test_code_whose_change_might_not_show_is_fitted_again(run, fitted, capsys):
    lock = threading.Lock()

    def locking(activations, labels):
        with lock:
            return pcbm(activations, labels)

    assert run(locking) == run(locking) and len(fitted) == 2
    assert "locking is fitted again" in capsys.readouterr().err


def test_a_search_goes_to_the_methods_that_have_the_option(run):
    searched, plain = run(["pcbm", "pattern-cav"], search={"penalty": [0.01, 1]}, precision="bf16")
    assert searched.provenance["run"]["search"]["candidates"] == {"penalty": [0.01, 1]}
    assert "search" not in plain.provenance["run"] and plain.provenance["run"]["precision"] == "bf16"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"trained_on": "noisey"}, "noisy_"),
        ({"labels": "task"}, "no label set"),
        ({"seeds": [1, 1]}, "distinct"),
        ({"seeds": 10**12}, "1,000"),
        ({"options": {"rate": 1}}, "methods' names"),
        ({"methods": ["pcbm", "joint"], "search": {"concept_weight": [1, -1]}}, "cannot be -1"),
        ({"only": ["h_stars"]}, "h_star"),
        ({"methods": [lambda a, b: 0, lambda a, b: 1]}, "Two methods"),
    ],
)
def test_bad_settings_are_refused_before_any_fit(run, fitted, settings, words):
    with pytest.raises(ElementsError, match=words):
        run(**{"methods": "pcbm"} | settings)
    assert fitted == []


def test_workers_get_the_present_code_and_metrics_though_they_lack_the_module(run, edited, tmp_path):
    with cluster(tmp_path, workers=1, threads=2) as (address, _):
        metric(key="answer")(lambda evaluation: 42)
        try:
            first = run([edited(1), "joint"], scheduler=address, seeds=2)
        finally:
            remove_metric("answer")
        [second] = run(edited(-1), scheduler=address)
    assert [report.answer for report in first] == [42] * 4
    assert second.h_star < 0.1 < 0.9 < first[0].h_star
    assert "answer" not in second.metrics
    assert read_submission(tmp_path / "grid" / first[3].provenance["submission"]).about.run["method"] == "joint"
