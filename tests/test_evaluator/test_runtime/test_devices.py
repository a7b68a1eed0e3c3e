"""A GPU against the CPU where there is one; and everywhere, whole jobs on a pretend one."""

import json

import numpy as np
import pytest
import torch
from pretend_gpu import Misplaced, lacking_kernels, pretend_gpu
from torch import nn

from elements_gen import generate
from evaluator import Bench, Projection, benchmark, diagnose_labels, diagnose_shift, evaluate, fit, label
from evaluator.methods.built_in import BUILT_IN
from evaluator.workflows.studies.runner import Settings, run_study

SMALL = {
    "name": "small",
    "image_size": 64,
    "concepts": {"shape": ["square", "circle"], "color": ["red", "green"], "texture": ["solid", "spots_polka"]},
    "task": {"splits": {"train": 64, "validation": 24, "test": 24, "reference": 32}},
    "domains": {"dark": {"background": "#282828", "splits": {"train": 32, "test": 16}}},
    "labels": {"noisy": [{"kind": "flip", "rate": 0.2}]},
}
GPUS = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
REAL_GPUS = [
    pytest.param(name, marks=[pytest.mark.gpu, pytest.mark.skipif(not there, reason=f"no {name}")])
    for name, there in GPUS.items()
]


@pytest.mark.parametrize("device", REAL_GPUS)
@pytest.mark.parametrize(
    ("method", "labels"), [("pcbm", None), ("pcbm", "systematic15"), ("pcbm-svm", None), ("vlgcbm", "random25")]
)
def test_a_gpu_gives_the_cpus_figures(cnn, device, method, labels):
    gpu = Bench(cnn.data, cnn.backbone.spec, device=device)
    assert gpu.activations("task", "test").device.type == device
    assert torch.allclose(gpu.activations("task", "test").cpu(), cnn.activations("task", "test"), atol=1e-3)
    here, there = (evaluate(fit(method, bench, labels=labels, head=True), bench) for bench in (cnn, gpu))
    for key, metric in here.metrics.items():
        tolerance = 0.25 if key in ("h_star_worst", "rho_model") else 0.03
        assert there.metrics[key].value == pytest.approx(metric.value, abs=tolerance), key


@pytest.fixture(params=["pretend-cuda", pytest.param("pretend-mps", marks=pytest.mark.slow), *REAL_GPUS])
def gpu(request, empty_cache):
    """The device's name. Every operator that ran on a pretend one must have a kernel for it."""
    if request.param in GPUS:
        yield request.param
        return
    kind = request.param.removeprefix("pretend-")
    with pretend_gpu(kind) as device:
        yield kind
    assert len(device.operators) > 20
    assert lacking_kernels(device.operators, kind) == []


FAULTS = {
    "mixed devices": lambda values: values + torch.ones(3),
    "numpy": lambda values: values[1:].numpy(),
    "an array": lambda values: np.asarray(values),
    "a CPU generator": lambda values: torch.rand(3, device=values.device, generator=torch.Generator()),
    "an index on the device": lambda values: torch.ones(3)[values.long()],
    "float64": lambda values: values.double(),
    "float64 on the way out": lambda values: values.to(torch.ones(1, dtype=torch.float64)),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_pretend_device_fails_where_a_real_one_does(fault):
    with pretend_gpu("mps"), pytest.raises(Misplaced):
        FAULTS[fault](torch.ones(3).to("mps"))


def test_an_operator_that_mps_lacks_is_found():
    with pretend_gpu("mps") as device:
        values = torch.ones(3, device="mps")
        values.take(values.long()).sum()
    assert lacking_kernels(device.operators, "mps") == ["aten::take"]
    assert lacking_kernels(device.operators, "cuda") == []


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return generate(SMALL, tmp_path_factory.mktemp("small"))


def values(report):
    return {key: metric.value for key, metric in report.metrics.items()}


def test_the_main_job_gives_the_cpus_figures(gpu, tiny_model, tmp_path):
    backbone = f"timm:{tiny_model('timm')}"
    reports = benchmark(SMALL, tmp_path / "run", backbone=backbone)
    assert {report.provenance["device"] for report in reports} == {gpu}
    on_cpu = evaluate(tmp_path / "run/submissions/pcbm-noisy", tmp_path / "run/data", device="cpu")
    assert values(reports[-1]) == pytest.approx(values(on_cpu), abs=0.05)


def test_every_method_is_fitted_and_saved(gpu, small, tmp_path):
    bench = Bench(small, "synthetic")
    for method in sorted(BUILT_IN.keys() - {"text-vectors", "pooled"}):  # those need a backbone that reads pixels
        options = {"steps": 5} if method in ("cem", "sae", "small-cnn") else {}
        submission = fit(method, bench, seed=0, unlabelled=True, head=method == "pcbm", options=options)
        if isinstance(submission.scorer, Projection):
            submission.save(tmp_path / method)
        if method in ("pcbm", "lfcbm", "class-readback"):  # a head, unscaled scores, and hidden layers
            assert evaluate(submission, bench).h_star.value > 0.8


def test_cnn_trains_and_a_users_method_runs(gpu, small):
    def mean_difference(activations, labels):
        weight = (labels - labels.mean(dim=0)).T @ activations
        return weight, -weight @ activations.mean(dim=0)

    assert fit(mean_difference, Bench(small, "cnn")).scorer.output.weight.device.type == gpu


class Embedding(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Conv2d(3, 12, 8, 8), nn.BatchNorm2d(12), nn.ReLU())
        self.head = nn.Linear(12, 8)

    def forward(self, images):
        embeddings = self.encoder(images).mean(dim=(2, 3)).view(-1, 6, 2)
        return {"scores": embeddings.sum(dim=2) - 1, "embeddings": embeddings, "classes": self.classify(embeddings)}

    def classify(self, embeddings):
        return self.head(embeddings.flatten(1))

    def intervene(self, embeddings, truth, corrected):
        return self.classify(torch.where(corrected[..., None], truth[..., None], embeddings))


@pytest.mark.parametrize("metrics_on_the_cpu", [False, True])
def test_a_module_is_scored_wherever_it_and_the_metrics_are(gpu, small, metrics_on_the_cpu):
    torch.manual_seed(0)
    model = Embedding().to(gpu if metrics_on_the_cpu else "cpu")
    report = evaluate(
        model,
        small,
        scale="logit",
        trained_on="dark",
        layer="encoder",
        classes=range(8),
        intervene=model.intervene,
        device="cpu" if metrics_on_the_cpu else gpu,
    )
    assert None not in [values(report)[key] for key in ("h_own", "sim", "intervention", "leakage", "sensitivity")]


def test_both_diagnostics(gpu):
    rows = np.random.default_rng(0).normal(size=(80, 6))
    truth = rows[:, :2] > 0
    assert diagnose_shift(rows[:40], rows[40:] + 5, truth[:40, :1]).d_discriminator.value == 2
    assert diagnose_labels(rows, truth, truth | (rows[:, 2:4] > 0)).systematic


@pytest.fixture(params=["siglip", "owlvit", "dinov2"])
def labeller(request, tiny_model):
    return str(tiny_model(request.param))


def test_a_labeller(labeller, gpu, tmp_path):
    assert 0 < label(generate(SMALL, tmp_path / "data"), labeller, "made", rows={"train": 8}) < 1


@pytest.mark.parametrize(
    "name",
    [
        "random-projections",
        "label-errors",
        "table",
        "shift",
    ],
)
@pytest.mark.slow
def test_a_study(gpu, tiny_model, tmp_path, name):
    large_enough = {"extends": "tiny", "image_size": 128, "task": {"splits": {"train": 180, "test": 72}}}
    (tmp_path / "scenario.yaml").write_text(json.dumps(large_enough if name in ("table", "shift") else SMALL))
    scenario = str(tmp_path / "scenario.yaml")
    backbone = f"timm:{tiny_model('timm')}" if name == "shift" else "synthetic"  # its photos need one that reads pixels
    result = run_study(name, tmp_path / "out", Settings(scenario, backbone, seeds=1, draws=5, label_rows=0))
    assert result["provenance"]["device"] == gpu
    assert len(result["rows"]) >= 5
