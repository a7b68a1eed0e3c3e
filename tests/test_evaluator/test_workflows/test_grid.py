import importlib
import sys
from functools import partial

import pytest
from cluster import cluster

from elements_gen import generate
from evaluator import Bench, ElementsError, Report, evaluate, fit, metric, remove_metric, run_grid, to_frame
from evaluator.workflows import grid
from evaluator.workflows.fingerprints import fingerprint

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
    done = []
    monkeypatch.setattr(
        grid, "fit", lambda *given, **how: done.append((how["name"], how["seed"])) or fit(*given, **how)
    )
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


def defined(source, file="cell"):
    names = {"__name__": "__main__"}
    exec(compile(source, file, "exec"), names)
    return names["f"]


@pytest.mark.parametrize(
    "source",
    [
        "def f(): return N",
        "def f(x=N): return x",
        "def f(*, x=N): return x",
        "RATE = {'a': {N, 'b'}}\ndef f(): return [RATE for _ in 'ab']",
        "def g(x): return g(x - N)\ndef f(): return g(3)",
        "def make(x): return lambda: x\nf = make(N)",
        "import functools\nf = functools.partial(max, N)",
        "import functools\n@functools.cache\ndef g(): return N\ndef f(): return g()",
        "import torch\nW = torch.ones(2) * N\ndef f(): return W",
        "import torch\n@torch.no_grad()\ndef f():\n import math\n return N",
        "from torch import nn\nclass A(nn.Module):\n def forward(s): return super().x + N\ndef f(): return A()",
        "import dataclasses\n@dataclasses.dataclass\nclass A:\n x: int = N\nB = A()\ndef f(): return B",
    ],
)
def test_a_fingerprint_follows_the_code_and_not_where_it_stands(source):
    first = fingerprint(defined(source.replace("N", "1"))).digest
    assert fingerprint(defined("\n" + source.replace("N", "1"), "another cell")).digest == first
    assert fingerprint(defined(source.replace("N", "2"))).digest != first


def test_code_that_cannot_be_hashed_never_passes_for_the_same():
    function = defined("import threading\nL = threading.Lock()\ndef f(): return L")
    assert fingerprint(function).digest != fingerprint(function).digest


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"trained_on": "noisey"}, "noisy_"),
        ({"labels": "task"}, "no label set"),
        ({"seeds": [1, 1]}, "distinct"),
        ({"seeds": 10**12}, "1,000"),
        ({"options": {"rate": 1}}, "methods' names"),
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
