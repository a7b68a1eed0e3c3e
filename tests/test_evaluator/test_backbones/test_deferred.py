"""A pinned backbone is built only when activations are missing."""

import shutil
import subprocess
import sys

import pytest
import torch
from tiny_models import save_timm

from elements_gen import ElementsError
from evaluator import Bench, evaluate, fit
from evaluator.backbones.deferred import DeferredNetwork


def test_scoring_on_cached_activations_imports_no_model_library(tiny, tiny_model, tmp_path):
    bench = Bench(tiny, f"timm:{tiny_model('timm')}", device="cpu")
    submission = fit("pcbm", bench)
    submission.save(tmp_path / "saved")
    expected = evaluate(tmp_path / "saved", bench).h_star.value
    program = (
        "import sys, evaluator; print(evaluator.evaluate(*sys.argv[1:], device='cpu').h_star.value, "
        "*{'timm', 'torchvision', 'transformers', 'open_clip', 'onnxruntime'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path / "saved", tiny.path], text=True)
    assert printed.split() == [str(expected)]


def test_it_is_built_for_new_images_and_refused_once_its_files_change(tiny, tiny_model, tmp_path, empty_cache):
    folder = shutil.copytree(tiny_model("timm"), tmp_path / "model")
    first = Bench(tiny, f"timm:{folder}", device="cpu").backbone
    second = Bench(tiny, first.spec, device="cpu").backbone
    assert isinstance(second, DeferredNetwork) and (second.spec, second.key) == (first.spec, first.key)
    assert torch.equal(
        second.activations(tiny, "task", "test"),
        first.encode(tiny.images("task", "test"), tiny.split("task", "test").rows),
    )
    save_timm(folder, seed=1)
    with pytest.raises(ElementsError, match="other weights"):
        Bench(tiny, first.spec, device="cpu")
