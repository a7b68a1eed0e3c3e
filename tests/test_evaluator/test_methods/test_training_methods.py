"""Methods that take feature maps or images, and return modules."""

import json

import numpy as np
import pytest
import torch
from torch import nn

from evaluator import Bench, ElementsError, Projection, benchmark, evaluate, fit, read_submission
from evaluator.fitting.heads import fit_sparse_head
from evaluator.testing import Lab
from evaluator.views.terminal import print_benchmark


def pooling(width, pool=nn.AdaptiveAvgPool2d):
    return nn.Sequential(pool(1), nn.Flatten(), nn.Dropout(), nn.BatchNorm1d(width), nn.Linear(width, 10))


def on_images(images):
    model = pooling(3)
    model.scale = "unscaled"
    return model


def on_maps(feature_maps, labels):
    return pooling(feature_maps.shape[1], nn.AdaptiveMaxPool2d)


def on_activations(activations, labels):
    model = nn.Sequential(nn.Linear(activations.shape[1], 16), nn.Tanh(), nn.Linear(16, 12))
    model.layer, model.match = "1", True
    return model


def test_images_are_the_allowed_rows_and_nothing_else(tiny):
    bench, seen = Bench(tiny, None, device="cpu"), {}

    def method(images, rows, unlabelled, classes=None):
        seen.update(images=images, rows=rows, unlabelled=unlabelled, classes=classes)
        return on_images(images)

    about = fit(method, bench, labels="random25", seed=1, unlabelled=True, classes=False).about
    rows, pixels = seen["rows"], torch.tensor(np.concatenate(list(tiny.images("task", "train")))).permute(0, 3, 1, 2)
    batch = next(iter(torch.utils.data.DataLoader(seen["images"], len(rows))))
    assert len(rows.unique()) < len(rows) and torch.equal(batch["image"], pixels[rows] / 255)
    assert torch.equal(batch["concepts"], bench.labels("task", "train", "random25")[rows])
    assert (batch["label"] == -1).all() and seen["classes"] is None and not about.used_classes and not about.backbone
    assert all(isinstance(value, torch.Tensor) for value in vars(seen["images"]).values())
    others = seen["unlabelled"][:]
    assert others["concepts"].isnan().all() and (others["label"] == -1).all()
    assert not torch.equal(seen["unlabelled"].pixels, pixels) and seen["unlabelled"].pixels.sum() == pixels.sum()

    assert fit(method, bench, seed=1, unlabelled=True).about.used_classes
    assert torch.equal(seen["images"][:]["label"], bench.rows("task", "train").classes[rows])


def test_classes_can_be_withheld(synthetic):
    for settings in ({"method": "joint"}, {"method": "pcbm", "head": True}):
        with pytest.raises(ElementsError, match="needs classes, which are not allowed"):
            fit(bench=synthetic, classes=False, **settings)
        assert fit(bench=synthetic, **settings).about.used_classes
    assert not fit("pcbm", synthetic).about.used_classes


def test_the_head_is_fitted_on_the_allowed_rows(synthetic):
    projection = fit("pcbm", synthetic, trained_on="ood", head=True).scorer
    scores, classes = projection(synthetic.activations("ood", "train")), synthetic.rows("ood", "train").classes
    assert torch.allclose(projection.head.weight, fit_sparse_head(scores, classes, len(projection.classes)).weight)


def test_feature_maps_are_those_of_the_resampled_rows(cnn):
    def method(feature_maps, labels, rows):
        assert torch.allclose(feature_maps.mean(dim=(2, 3)), cnn.activations("task", "train")[rows], atol=1e-3)
        return on_maps(feature_maps, labels)

    assert fit(method, cnn, seed=0).about.backbone == cnn.backbone_spec


def test_unnamed_columns_are_to_be_matched(synthetic, tmp_path):
    def dictionary(activations, labels):
        return Projection(nn.Linear(activations.shape[1], 16_384), scale="unscaled")

    stored = read_submission(fit(dictionary, synthetic).save(tmp_path))
    assert stored.about.match and stored.scorer.concepts[-1] == "z16383"


@pytest.mark.parametrize(
    "method", [on_activations, *(pytest.param(method, marks=pytest.mark.slow) for method in (on_maps, on_images))]
)
def test_a_returned_module_scores_the_same_when_saved(cnn, tmp_path, method):
    submission = fit(method, cnn, seed=0)
    live, stored = evaluate(submission, cnn), evaluate(submission.save(tmp_path), cnn)
    assert live.h.value is not None and (tmp_path / "model.onnx").stat().st_size < 50_000
    for key, metric in live.metrics.items():
        assert stored.metric(key).value == pytest.approx(metric.value, abs=0.02), key


@pytest.mark.slow
def test_the_lab_takes_methods_on_images_and_trained_modules(tiny):
    lab = Lab("no-such-backbone")
    assert [report.provenance["seed"] for report in lab.run(on_images, tiny, seeds=[4])] == [4]
    reports = lab.evaluate([pooling(3), pooling(3)], tiny, scale="unscaled")
    assert [report.provenance["seed"] for report in reports] == [0, 1]


@pytest.mark.slow
def test_the_benchmark_shows_means_and_keeps_every_seed(tiny, tmp_path, capsys):
    reports = benchmark(tiny, tmp_path, backbone="synthetic", methods=[on_images, "pcbm"], seeds=2)
    mine = [report for report in reports if report.name == "on_images-task"]
    assert len(mine) == 2 and len(json.loads((tmp_path / "results.json").read_text())) == len(reports)
    assert (tmp_path / "submissions/on_images-task-seed-1/model.onnx").exists()
    print_benchmark(reports)
    [row] = [line for line in capsys.readouterr().out.splitlines() if line.startswith("on_images")]
    assert row.split()[1] == f"{np.mean([report.h.value for report in mine]):.2f}"
