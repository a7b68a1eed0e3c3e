"""Whatever a caller has set in torch, the figures are the same and the settings come back."""

import subprocess
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import torch

from evaluator import Bench, ElementsError, diagnose_labels, diagnose_shift, evaluate, fit
from evaluator.runtime import devices
from evaluator.runtime.devices import choose_device, exact_fp32
from evaluator.runtime.torch_settings import default_dtype

BACKENDS = torch.backends
SWITCHES = (BACKENDS, BACKENDS.cudnn, BACKENDS.cudnn.conv, BACKENDS.cudnn.rnn, BACKENDS.cuda.matmul)
SWITCHES += (BACKENDS.mkldnn.conv, BACKENDS.mkldnn.matmul, BACKENDS.mkldnn.rnn)


def settings():
    found = [switch.fp32_precision for switch in SWITCHES]
    for read in (lambda: BACKENDS.cudnn.allow_tf32, torch.get_float32_matmul_precision):
        try:
            found.append(read())
        except RuntimeError:
            found.append("unreadable")
    return found


@pytest.fixture
def fresh_switches():
    before = [switch.fp32_precision for switch in SWITCHES]
    yield
    BACKENDS.cudnn.allow_tf32 = True
    torch.set_float32_matmul_precision("highest")
    for switch, setting in zip(SWITCHES, before, strict=True):
        switch.fp32_precision = setting


CHANGES = {
    "none": lambda: None,
    "medium products": lambda: torch.set_float32_matmul_precision("medium"),
    "the older cuDNN switch": lambda: setattr(BACKENDS.cudnn, "allow_tf32", False),
    "the older product switch": lambda: setattr(BACKENDS.cuda.matmul, "allow_tf32", True),
    "TF32 everywhere": lambda: setattr(BACKENDS, "fp32_precision", "tf32"),
    "one newer switch": lambda: setattr(BACKENDS.cudnn.conv, "fp32_precision", "ieee"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_tf32_is_off_every_switch_can_be_read_and_all_come_back(fresh_switches, change):
    CHANGES[change]()
    before = settings()
    with exact_fp32():
        with BACKENDS.cudnn.flags(enabled=False):
            pass
        assert not BACKENDS.cuda.matmul.allow_tf32
        assert settings()[-2:] == [False, "highest"]
        assert set(settings()[:-2]) <= {"none", "ieee"}
    assert settings() == before


def test_a_thread_that_finishes_does_not_turn_tf32_on_for_one_that_still_works():
    before, entered, first_has_left, seen = settings(), threading.Event(), threading.Event(), []

    def second():
        with exact_fp32():
            entered.set()
            first_has_left.wait()
            seen.append(BACKENDS.cudnn.conv.fp32_precision)

    thread = threading.Thread(target=second)
    with exact_fp32():
        thread.start()
        entered.wait()
    first_has_left.set()
    thread.join()
    assert seen == ["none"]
    assert settings() == before


@contextmanager
def meta_by_default():
    with torch.device("meta"):
        yield


SURROUNDINGS = {
    "autocast": lambda: torch.autocast("cpu", torch.bfloat16),
    "float64": lambda: default_dtype(torch.float64),
    "inference mode": torch.inference_mode,
    "another default device": meta_by_default,
}


def figures(data):
    bench = Bench(data, "synthetic", device="cpu")
    rows, truth = bench.activations("task", "train"), bench.labels("task", "train")
    reports = [
        evaluate(fit("lfcbm", bench, labels="random25"), bench),
        diagnose_labels(rows, truth, bench.labels("task", "train", "systematic15")),
        diagnose_shift(rows[:60], rows[60:120]),
    ]
    return [report.metrics for report in reports]


@pytest.fixture(scope="module")
def plain_figures(tiny):
    return figures(tiny)


@pytest.mark.parametrize("surrounding", SURROUNDINGS)
def test_the_callers_surroundings_change_no_figure(tiny, plain_figures, surrounding):
    with SURROUNDINGS[surrounding]():
        assert figures(tiny) == plain_figures


@pytest.fixture
def no_gpu_works(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(BACKENDS.mps, "is_available", lambda: False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    devices.gpu_fault.cache_clear()
    yield
    devices.gpu_fault.cache_clear()


def test_a_gpu_that_torch_has_no_kernels_for_is_named(no_gpu_works, monkeypatch, capsys):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nSearch for it.")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    with pytest.raises(ElementsError, match=r"cannot drive this machine's GPU \(CUDA error: no kernel image"):
        choose_device("cuda")
    assert choose_device("auto").type == "cpu"
    assert "cannot drive" in capsys.readouterr().err


def test_a_gpu_that_only_the_driver_sees_is_named(no_gpu_works, monkeypatch):
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: SimpleNamespace(stdout="Tesla V100\nTesla V100\n"))
    monkeypatch.setattr(torch.version, "cuda", None)
    with pytest.raises(ElementsError, match="Tesla V100: it was built without CUDA"):
        choose_device("cuda")
