"""Methods that read pixels, on images that are large."""

import pytest
import torch

from elements_gen import generate
from evaluator import Bench, ElementsError, fit
from evaluator.methods import end_to_end
from evaluator.methods.image_rows import gathered, shrunk


def test_small_cnn_holds_large_images_shrunk_and_scores_them_as_it_learned_them(tmp_path, monkeypatch):
    data = generate({"name": "large", "image_size": 600, "task": {"splits": {"train": 36, "test": 2}}}, tmp_path)
    batches = []
    monkeypatch.setattr(end_to_end, "train", lambda model, loss, loader, *_, **__: batches.append(next(iter(loader))))
    model = fit("small-cnn", Bench(data, None)).scorer.parts.model.eval()
    assert batches[0]["image"].shape[1:] == (3, 200, 200)
    pixels = torch.tensor(next(data.images("task", "test"))).permute(0, 3, 1, 2)
    scores = [model(images / 255)["scores"] for images in (pixels, shrunk(pixels, 256))]
    torch.testing.assert_close(*scores, rtol=0, atol=1e-3)


def test_rows_that_do_not_fit_in_memory_are_refused_with_their_size():
    image = torch.zeros(1, 3, 1024, 1024, dtype=torch.uint8)
    with pytest.raises(ElementsError, match=r"10,000,000 rows of shape \(3, 1024, 1024\) take 29,296.9 GB"):
        gathered([image], torch.zeros(10_000_000, dtype=torch.long))
