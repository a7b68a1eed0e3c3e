"""An exported module gets the report that it got live."""

from types import SimpleNamespace

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from torch import nn
from torchvision import transforms as v1
from torchvision.models import ResNet18_Weights
from torchvision.transforms import v2

from evaluator import ElementsError, evaluate, module_submission, read_submission
from evaluator.runtime.quiet_export import quietly
from evaluator.submissions.graph_preprocessing import as_tensor_steps

NORMALISE = v1.Normalize([0.5, 0.4, 0.3], [0.2, 0.3, 0.4])
PREPROCESS = v1.Compose([v1.Resize(40), v1.CenterCrop(32), v1.ToTensor(), NORMALISE])


class Bottleneck(nn.Module):
    def __init__(self, classes):
        super().__init__()
        torch.manual_seed(0)
        self.encoder = nn.Sequential(nn.Conv2d(3, 8, 5, 4), nn.BatchNorm2d(8), nn.ReLU())
        self.scorer, self.head = nn.Linear(8, 10), nn.Linear(10, classes)
        self.head.weight.data[:, 4:] = 0

    def forward(self, images):
        scores = 10 * self.scorer(self.encoder(images).mean(dim=(2, 3)))
        return {"scores": scores, "classes": self.head(scores), "embeddings": torch.stack([scores, -scores], dim=2)}

    def intervene(self, embeddings, truth, corrected):
        return self.head(torch.where(corrected, 8 * truth - 4, embeddings[..., 0]))


@pytest.fixture(scope="module")
def exported(tiny, tmp_path_factory):
    folder, classes = tmp_path_factory.mktemp("network"), tiny.vocabulary.classes
    model = Bottleneck(len(classes))
    about = {"scale": "logit", "trained_on": "task", "layer": "encoder", "method": "joint", "seed": 0}
    report = evaluate(model, tiny, preprocess=PREPROCESS, classes=classes, save=folder, export=True, **about)
    assert model.training
    return folder, report


def test_the_stored_network_gets_every_metric(exported, tiny):
    folder, live = exported
    stored = evaluate(folder, tiny)
    for key, metric in live.metrics.items():
        is_unsteady = key == "h_star_calibrated"  # near chance, the last bits of the scores move its fit
        assert stored.metric(key).value == pytest.approx(metric.value, abs=0.1 if is_unsteady else 0.02), key
    assert stored.nec.value == 4 and None not in (stored.sim.value, stored.sensitivity.value, stored.h_own.value)
    assert stored.intervention.value is not None and stored.intervention == live.intervention
    assert "embeddings" in stored.intervention.model_extra.values()
    assert (stored.provenance["method"], stored.provenance["seed"]) == ("joint", 0)


def test_the_files_say_nothing_of_this_machine(exported):
    for name in ("model.onnx", "head.onnx"):
        content = (exported[0] / name).read_bytes()
        assert b".py" not in content and b"site-packages" not in content


@pytest.mark.parametrize(
    "preprocess",
    [
        PREPROCESS,
        timm.data.create_transform(96, interpolation="bicubic"),
        ResNet18_Weights.DEFAULT.transforms(),
        v1.Compose([v1.ToTensor(), v1.Resize((30, 50)), NORMALISE]),
        v2.Compose([v2.Resize(48), v2.CenterCrop(51), v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]),
    ],
)
def test_preprocessing_as_tensor_steps_matches_pillow(preprocess):
    pixels = np.random.default_rng(0).integers(0, 256, (64, 64, 3), dtype=np.uint8)
    images = torch.tensor(pixels).permute(2, 0, 1)[None] / 255
    for step in as_tensor_steps(preprocess, 64, torch.device("cpu")):
        images = step(images)
    differences = (images[0] - preprocess(Image.fromarray(pixels))).abs()
    assert differences.max() < 0.04 and (differences > 1e-4).float().mean() < 0.002


def test_a_model_that_cannot_be_exported_gets_the_reason_and_its_table(tiny, tmp_path):
    model, own_step = Bottleneck(len(tiny.vocabulary.classes)), v1.Compose([v1.Grayscale(3), v1.ToTensor()])
    with pytest.raises(ElementsError, match=r"(?s)holds Grayscale.*saved as a table"):
        evaluate(model, tiny, scale="logit", preprocess=own_step, save=tmp_path, export=True)
    assert not read_submission(tmp_path).scorer.can_be_rerun
    before = (tmp_path / "submission.yaml").read_text()
    with pytest.raises(ElementsError, match="without `export`"):
        evaluate(model, tiny, scale="logit", name="other", preprocess=own_step, save=tmp_path, export=True)
    assert (tmp_path / "submission.yaml").read_text() == before


def colours(images):
    return images.mean(dim=(2, 3)).repeat(1, 4)[:, :10] - 0.8


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (lambda images: colours(images) + torch.compiler.is_exporting(), "differ from the model's"),
        (lambda images: colours(images) if images.mean() > 0 else -colours(images), "branches on"),
    ],
)
def test_a_graph_that_is_not_the_model_is_not_saved(synthetic, tmp_path, model, words):
    with pytest.raises(ElementsError, match=words):
        module_submission(model, synthetic, scale="logit").save(tmp_path)
    assert not (tmp_path / "submission.yaml").exists()


class Annotated:
    """Like pytorch-concepts' `AnnotatedTensor`: no tensor itself, and it needs its batch size as a number."""

    def __init__(self, tensor, labels):
        self.tensor, self.annotations = tensor, SimpleNamespace(labels=labels)
        self.sizes = {tensor.shape[0]}


def test_a_librarys_own_output_is_exported_at_a_fixed_batch_size_and_in_silence(synthetic, tmp_path, capsys):
    def model(activations):
        return SimpleNamespace(logits=Annotated(activations[:, :10], synthetic.vocabulary.concepts))

    live = evaluate(model, synthetic, scale="logit", reads="activations", save=tmp_path, export=True, only="auroc")
    assert read_submission(tmp_path).scorer.graph.fixed_batch_size
    assert evaluate(tmp_path, synthetic, only="auroc").auroc.value == pytest.approx(live.auroc.value)
    assert capsys.readouterr().out == ""


def test_an_output_that_names_its_columns_in_another_order_is_refused(synthetic):
    with pytest.raises(ElementsError, match="calls column 0"):
        evaluate(
            lambda images: Annotated(colours(images), synthetic.vocabulary.concepts[::-1]), synthetic, scale="logit"
        )


def test_the_exporter_prints_nothing(capsys):
    with quietly():
        print("Applied 2 of general pattern rewrite rules.")
    assert capsys.readouterr() == ("", "")
