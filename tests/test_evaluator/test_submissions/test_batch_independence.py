"""A model that reads the rest of its batch is refused, and one that only rounds, ties or draws at random is not."""

import numpy as np
import pytest
import torch
from graphs_by_hand import colour_model, node, submit, tensor
from torch import nn

from evaluator import ElementsError, evaluate
from evaluator.fitting.linear import only_top
from evaluator.submissions.batch_independence import TRIED_IMAGES, require_independent_images


def top_of_the_batch(scores):
    values, cells = scores.flatten().topk(3 * len(scores))
    return torch.zeros(scores.numel()).scatter(0, cells, values).view_as(scores)


def scored(model, bench):
    return evaluate(lambda values: model(values[:, :10]), bench, scale="unscaled", reads="activations", only="auroc")


DICE = np.random.default_rng(0)
MIXING = {
    "batch statistics": nn.BatchNorm1d(10, track_running_stats=False),
    "a top-k of the batch": top_of_the_batch,
    "a softmax over the batch": lambda scores: scores.softmax(dim=0),
    "a sequence of images": lambda scores: scores.cumsum(dim=0),
    "the batch size": lambda scores: scores + len(scores) ** 2,
    "batch statistics, and then samples": lambda scores: (9 * (scores - scores.mean(dim=0))).sigmoid().bernoulli(),
    "batch statistics under noise": lambda scores: scores - scores.mean(dim=0) + 0.3 * torch.randn_like(scores),
    "only large batches": lambda scores: scores - scores.mean(dim=0) * (len(scores) > 16),
    "beside a column far from 0": lambda scores: scores - scores.mean(dim=0) - 1e4 * torch.eye(10)[0],
    "one column": lambda scores: torch.cat([scores[:, :1] - scores[:, :1].mean(), scores[:, 1:]], dim=1),
    "a small change far from 0": lambda scores: 100 + scores - scores.mean(dim=0),
    "the head alone": lambda scores: {"scores": scores, "classes": (scores - scores.mean(dim=0)).repeat(1, 4)[:, :36]},
}
HONEST = {
    "a top-k with ties": lambda scores: only_top(scores.round(), 3),
    "rounding that follows the batch size": lambda scores: only_top(
        scores.round() + 1e-6 * (len(scores) % 3) * scores, 3
    ),
    "bf16": nn.Sequential(nn.Linear(10, 256), nn.GELU(), nn.Linear(256, 10)).bfloat16(),
    "fp16": nn.Sequential(nn.Linear(10, 256), nn.GELU(), nn.Linear(256, 10)).half(),
    "int8, scaled by the batch": lambda scores: (scores / (step := scores.abs().max() / 127)).round() * step,
    "samples": lambda scores: scores.sigmoid().bernoulli(),
    "noise of its own": lambda scores: scores + torch.tensor(DICE.normal(size=scores.shape)),
    "a squeezed batch": lambda scores: scores[..., None].squeeze(),
}


@pytest.mark.parametrize("kind", MIXING)
def test_a_model_that_mixes_its_images_is_refused_with_the_mend(synthetic, kind):
    with pytest.raises(ElementsError, match=r"depend on the batch size.*evaluation mode.*fixed statistics.*top-k"):
        scored(MIXING[kind], synthetic)


@pytest.mark.parametrize("kind", HONEST)
def test_an_honest_model_is_scored(synthetic, kind):
    assert scored(HONEST[kind], synthetic).auroc.value is not None


def test_images_that_are_so_large_that_they_run_alone_are_tried_in_pairs():
    inputs = torch.randn(TRIED_IMAGES, 10, generator=torch.Generator().manual_seed(0))
    with pytest.raises(ElementsError, match="beside other images"):
        require_independent_images(lambda batch: {"scores": top_of_the_batch(batch)}, inputs, 1, "The model")


@pytest.mark.parametrize("batch", ["n", 7])
def test_a_stored_network_that_mixes_its_images_is_refused(tiny, tmp_path, batch):
    centring = colour_model([node("ReduceMean", ["product", "rows"], ["offset"])], [tensor("rows", [0])], batch)
    with pytest.raises(ElementsError, match=r"model\.onnx gives an image different scores"):
        evaluate(submit(centring, tmp_path), tiny)
