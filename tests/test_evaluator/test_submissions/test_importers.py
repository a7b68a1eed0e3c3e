"""Checkpoints as the three projects write them, scored against those projects' own formulas."""

import hashlib
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from tiny_models import save_timm
from torch import nn
from torchvision.models import ResNet50_Weights

from evaluator import ElementsError, evaluate, import_checkpoint, read_submission

NAMES = ["a red thing", "circle", "stripes"]


@pytest.fixture
def values():
    torch.manual_seed(0)
    return torch.randn(20, 32)


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def imported(cli, method, path, *options):
    assert cli("import", method, path, "--out", path.parent / "out", *options).status == 0
    return read_submission(path.parent / "out")


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_a_pcbm_bank_gives_margins(values, tmp_path, cli, protocol):
    rng = np.random.default_rng(0)
    bank = {
        name: (
            rng.normal(size=(1, 32)),
            0.9,
            np.float64(0.8),
            rng.normal(size=1),
            {"max": np.float64(1), "pos_count": np.int64(50)},
        )
        for name in ("red", 7)
    }
    (tmp_path / "bank.pkl").write_bytes(pickle.dumps(bank, protocol))
    submission = imported(cli, "pcbm", tmp_path / "bank.pkl", "--backbone", "synthetic")
    expected = np.concatenate(
        [(values.numpy() @ w.T + b) / np.linalg.norm(w) for w, _, _, b, _ in bank.values()], axis=1
    )
    assert submission.scorer(values).numpy() == pytest.approx(expected, abs=1e-5)
    assert (submission.scorer.concepts, submission.about.scale) == (["red", "7"], "logit")


def test_a_bank_made_from_text_is_unscaled_and_no_bank_guesses_its_backbone(tmp_path):
    (tmp_path / "bank.pkl").write_bytes(pickle.dumps({"red": (np.ones((1, 32), np.float16), None, None, 0, {})}))
    assert import_checkpoint("pcbm", tmp_path / "bank.pkl", backbone="synthetic").about.scale == "unscaled"
    with pytest.raises(ElementsError, match="names no backbone"):
        import_checkpoint("pcbm", tmp_path / "bank.pkl")


def saved(folder, tensors, **args):
    folder.mkdir()
    for name, value in tensors.items():
        torch.save(value, folder / f"{name}.pt")
    (folder / "concepts.txt").write_text("\n".join(NAMES))
    (folder / "args.txt").write_text(json.dumps({"backbone": "resnet50", "feature_layer": "layer4"} | args))
    return folder


def tag_as_cuda(path):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(
                name, data.replace(b"X\x03\0\0\0cpu", b"X\x06\0\0\0cuda:0") if name.endswith(".pkl") else data
            )
    assert b"cuda:0" in path.read_bytes()


def test_a_label_free_cbm_folder_with_its_head(values, tmp_path, cli, synthetic, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    published = Path(torch.hub.get_dir(), "checkpoints", Path(ResNet50_Weights.IMAGENET1K_V1.url).name)
    published.parent.mkdir(parents=True)
    published.write_bytes(b"weights")
    t = {
        "W_c": torch.randn(3, 32),
        "proj_mean": torch.randn(1, 3),
        "proj_std": torch.rand(1, 3) + 1,
        "W_g": torch.zeros(2, 3),
        "b_g": torch.tensor([0.0, 1]),
    }
    folder = saved(tmp_path / "lfcbm", t)
    tag_as_cuda(folder / "W_c.pt")
    spec = imported(cli, "lfcbm", folder).about.backbone
    assert (spec.source, spec.name, spec.preprocessing.size, spec.preprocessing.crop) == (
        "torchvision",
        "resnet50.IMAGENET1K_V1",
        256,
        224,
    )
    assert spec.sha256 == hashlib.sha256(b"weights").hexdigest()
    (tmp_path / "classes.txt").write_text("square red solid\ncircle red solid\n")
    submission = imported(
        cli,
        "lfcbm",
        folder,
        "--backbone",
        "synthetic",
        "--alias",
        "a red thing=red",
        "--classes",
        tmp_path / "classes.txt",
    )
    assert torch.allclose(submission.scorer(values), (values @ t["W_c"].T - t["proj_mean"]) / t["proj_std"], atol=1e-5)
    report = evaluate(submission, synthetic)
    assert (report.coverage.value, report.h_own.value) == pytest.approx((0.2, 1 / 36))


@pytest.mark.parametrize("hidden", [0, 1, 2])
def test_a_vlg_cbm_folder(values, tmp_path, cli, hidden):
    layer = nn.ModuleDict(
        {
            "model": nn.Sequential(
                nn.Linear(32, 3), *[part for _ in range(hidden) for part in (nn.ReLU(), nn.Linear(3, 3))]
            )
        }
    )
    mean, std = torch.randn(3), torch.rand(3) + 1
    tensors = {
        "cbl": layer.state_dict(),
        "train_concept_features_mean": mean,
        "train_concept_features_std": std,
        "backbone": {"w": mean},
    }
    submission = imported(cli, "vlgcbm", saved(tmp_path / "vlg", tensors, backbone="resnet50_v2"))
    assert torch.allclose(submission.scorer(values), (layer["model"](values) - mean) / std, atol=1e-5)
    assert (
        submission.about.backbone.weights == tmp_path / "out" / "backbone.pt"
        and submission.about.backbone.preprocessing.size == 232
    )


def bank_of(width, path):
    path.write_bytes(pickle.dumps({"red": (np.ones((1, width)), 1.0, 1.0, np.zeros(1), {})}))
    return path


def test_an_import_keeps_to_the_revision_that_it_was_made_on(hub, tiny_model, tiny, tmp_path):
    commit = hub.put_folder("timm/resnet18.a1_in1k", tiny_model("timm"))
    submission = import_checkpoint("pcbm", bank_of(96, tmp_path / "bank.pkl"), backbone="resnet18")
    folder = submission.save(tmp_path / "out")
    hub.put_folder("timm/resnet18.a1_in1k", save_timm(tmp_path / "newer", seed=1))
    spec = read_submission(folder).about.backbone
    assert (spec.name, spec.revision) == ("resnet18.a1_in1k", commit)
    assert spec.sha256 == hashlib.sha256((tiny_model("timm") / "model.safetensors").read_bytes()).hexdigest()
    assert evaluate(folder, tiny).provenance["backbone"]["sha256"] == spec.sha256


def test_an_import_is_refused_once_the_weights_that_it_carries_change(tiny_model, tiny, tmp_path):
    bank = bank_of(96, tmp_path / "bank.pkl")
    backbone = {"name": "timm/test_resnet", "weights": tiny_model("timm") / "model.safetensors"}
    folder = import_checkpoint("pcbm", bank, backbone=backbone).save(tmp_path / "out")
    (save_timm(tmp_path / "other", seed=1) / "model.safetensors").replace(folder / "backbone.safetensors")
    with pytest.raises(ElementsError, match="other weights"):
        evaluate(folder, tiny)
    with pytest.raises(ElementsError, match="other weights"):
        import_checkpoint("pcbm", bank, backbone=backbone | {"sha256": "0" * 64})
    with pytest.raises(ElementsError, match="Name its `weights`"):
        import_checkpoint("pcbm", bank, backbone="cnn")


def test_code_in_a_checkpoint_is_refused_and_never_run(tmp_path, cli):
    payload = Payload(tmp_path / "ran")
    (tmp_path / "bank.pkl").write_bytes(pickle.dumps({"red": payload}))
    (tmp_path / "objects.pkl").write_bytes(pickle.dumps({"red": (np.array([None]), 0, 0, 0, {})}))
    sources = [
        ("pcbm", tmp_path / "bank.pkl"),
        ("pcbm", tmp_path / "objects.pkl"),
        ("lfcbm", saved(tmp_path / "lf", {"W_c": payload})),
    ]
    for method, path in sources:
        assert cli("import", method, path, "--out", tmp_path / "out", "--backbone", "cnn").refused(
            "nothing in it was run"
        )
    assert not payload.path.exists() and not (tmp_path / "out").exists()


def test_a_backbone_that_we_cannot_load_is_not_replaced_by_a_namesake(tmp_path, cli):
    tensors = {"W_c": torch.ones(3, 8), "proj_mean": torch.ones(1, 3), "proj_std": torch.ones(1, 3)}
    assert cli(
        "import", "lfcbm", saved(tmp_path / "lf", tensors, backbone="resnet18_places"), "--out", tmp_path / "out"
    ).refused("resnet18_places")
