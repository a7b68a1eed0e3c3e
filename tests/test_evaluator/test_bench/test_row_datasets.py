"""A dataset without scenes: four groups, a free concept, oblong images, and a class rule or none."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from elements_gen import LabelSpace, NearestRow, RowDataset
from evaluator import Bench, evaluate, fit, oracle, write_page

GROUPS = [[0, 1], [2, 3], [4, 5], [6, 7]]
CONCEPTS = [*"abcdefgh", "free"]
ROWS = np.array([[*np.eye(2)[list(bits[:4])].ravel(), bits[4]] for bits in itertools.product([0, 1], repeat=5)], int)


class Stripes(RowDataset):
    """Each concept lights one band of the image."""

    name, digest, image_size = "stripes", "stripes", 32
    domains = ("task",)

    def __init__(self, class_rule):
        self.label_space = LabelSpace(CONCEPTS, [f"class {number}" for number in range(32)], GROUPS, class_rule)

    def has(self, domain, split):
        return split in ("train", "validation", "test")

    def split(self, domain, split):
        return SimpleNamespace(rows=64, pixel_digest=f"{split}stripes")

    def classes(self, domain, split):
        return np.arange(64) % 32

    def concepts(self, domain, split, labels=None):
        return ROWS[self.classes(domain, split)]

    def images(self, domain, split, rows=None):
        bands = self.concepts(domain, split)[slice(None) if rows is None else rows].repeat(4, axis=1)
        yield np.broadcast_to(255 * bands[:, None, :, None], (len(bands), 32, 36, 3)).astype(np.uint8)


def read_bands(images):
    return 8 * images[:, 0, 0, ::4] - 4


@pytest.fixture(params=[NearestRow(ROWS), None], ids=["a row for each class", "a fitted rule"])
def data(request):
    return Stripes(request.param)


def test_a_faithful_model_is_right_and_what_needs_scenes_is_null(data):
    report = evaluate(read_bands, data, scale="logit")
    assert [report.metric(key).value for key in ("h_star", "h_star_calibrated", "h", "acc_task")] == [1, 1, 1, 1]
    assert "cannot be drawn again" in report.sensitivity.reason


def test_a_free_concept_is_decoded_by_its_threshold_and_calibration_mends_that(data, tmp_path):
    report = evaluate(lambda images: read_bands(images) + 9 * torch.eye(9)[8], data, scale="logit")
    assert report.h_star.value == 0.5
    assert report.h_star_calibrated.value == 1
    write_page(report, data, tmp_path / "page.html")
    assert "read as" in (tmp_path / "page.html").read_text()


def test_a_swap_in_the_fourth_group_is_seen(data):
    bench = Bench(data, None)
    assert evaluate(oracle(bench).with_columns_swapped("g", "h"), bench).h_star.value == 0


def test_a_backbone_reads_oblong_images(data, tiny_model, empty_cache):
    bench = Bench(data, f"timm:{tiny_model('timm')}")
    assert evaluate(fit("pcbm", bench), bench).auroc.value > 0.6


def test_rows_that_are_equally_near_share_the_answer():
    rule = NearestRow(np.array([[1, 1, 0], [1, 0, 1], [0, 0, 0]]))
    assert rule(np.array([[1, 1, 1], [1, 0.5, 0.5], [0, 0, 0]])).tolist() == [[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]]
