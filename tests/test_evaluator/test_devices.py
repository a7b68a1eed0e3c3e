"""A GPU against the CPU where there is one; and everywhere, device placement on fake tensors."""

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.overrides import TorchFunctionMode

from evaluator import Bench, evaluate, fit
from evaluator.backbones.network import Normaliser
from evaluator.backbones.pipeline import run_batches
from evaluator.backbones.spec import Preprocessing
from evaluator.devices import computing_in
from evaluator.fitting.heads import fit_head, fit_mlp
from evaluator.fitting.svm import fit_svms
from evaluator.metrics import causal, concepts, directions, divergence, leakage, rule

GPUS = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}


@pytest.mark.gpu
@pytest.mark.parametrize(
    "device",
    [pytest.param(name, marks=pytest.mark.skipif(not there, reason=f"no {name}")) for name, there in GPUS.items()],
)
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


class Answering(TorchFunctionMode):
    """Fake tensors hold no values, so each solver is told to go on for two rounds and then to stop."""

    def __init__(self):
        super().__init__()
        self.asked = 0

    def __torch_function__(self, function, _types, arguments=(), options=None):
        if function is torch.Tensor.__bool__:
            self.asked += 1
            return self.asked % 3 > 0
        return function(*arguments, **(options or {}))


@pytest.fixture
def fake():
    """Makes tensors on a second device. Mixing one with a CPU tensor raises, as it would on a GPU."""
    with FakeTensorMode(), Answering():
        yield lambda *shape, dtype=torch.float32: torch.empty(shape, dtype=dtype, device="cuda")


def test_fake_tensors_do_catch_a_misplaced_one(fake):
    with pytest.raises(RuntimeError, match=r"(?i)device"):
        fake(3) + torch.ones(3)


def test_bytes_become_activations_on_the_device(fake):
    images = fake(6, 32, 32, 3, dtype=torch.uint8)
    normalise = Normaliser(Preprocessing(size=24, crop=16, mean=(0, 0, 0), std=(1, 1, 1)), images.device)
    with computing_in("fp32", torch.device("cpu")):
        found = run_batches(lambda batch: {"a": normalise(batch).mean(dim=(2, 3))}, [images, images], 12, None)["a"]
    assert (found.device, found.shape) == (images.device, (12, 3))


def test_fits_and_metrics_stay_on_the_device(fake):
    values, labels, classes, has = fake(90, 8), fake(90, 4), fake(90, dtype=torch.long), fake(4, dtype=torch.bool)
    committee = divergence.fit_committee(values, labels)
    votes, head = divergence.votes(committee, values, 4), fit_head(labels, classes, 5)
    results = [
        head(labels),
        fit_mlp(labels, classes, 5)(labels),
        fit_svms(fake(4, 10, 8), fake(4, 10), 0.1)(values),
        divergence.discriminator(values, values, values, values),
        divergence.committee_gaps(votes, labels, votes),
        rule.confusion(rule.choices(labels, has, [[0, 1], [2, 3]]), labels, [[0, 1], [2, 3]]),
        concepts.best_thresholds(labels, labels),
        directions.score_correlations(fake(4, 8), fake(4, 8), values),
        causal.cross_talk(causal.response_matrix(labels, classes), [[0, 1], [2, 3]], has),
        leakage.intervention_curve(lambda cells: head(labels * cells), classes, 4),
        leakage.score_leakage(labels, labels, classes),
        leakage.impurity(leakage.purity(labels, labels), labels),
    ]
    assert {result.device for result in results} == {values.device}


def test_fp32_turns_tf32_off_and_puts_the_setting_back():
    before = torch.backends.cudnn.conv.fp32_precision
    with computing_in("fp32", torch.device("cpu")):
        assert torch.backends.cudnn.conv.fp32_precision == torch.backends.cuda.matmul.fp32_precision == "ieee"
    assert torch.backends.cudnn.conv.fp32_precision == before != "ieee"
