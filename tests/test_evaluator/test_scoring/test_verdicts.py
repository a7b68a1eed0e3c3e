"""The verdict on models whose fault is planted."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from array_dataset import ArrayDataset
from scenarios import small

from elements_gen import generate
from evaluator import Bench, evaluate, fit
from evaluator.submissions.table_files import frame_table


@pytest.fixture(scope="module")
def logits(truth):
    values = 8 * truth.scorer.values - 4 + np.random.default_rng(0).normal(0, 0.3, truth.scorer.values.shape)
    return pd.DataFrame(values, pd.Index(truth.scorer.ids, name="id"), truth.scorer.columns)


def noise(table):
    return table * 0 + np.random.default_rng(1).normal(size=table.shape)


PLANTED = [
    ("none found", lambda table: table),
    ("missing concepts", lambda table: table.drop(columns="red")),
    ("misnamed concepts", lambda table: table.rename(columns={"red": "square", "square": "red"})),
    ("misnamed concepts", lambda table: -table),
    ("never learned", noise),
    ("never learned", lambda table: table * 0 + 5),
    ("dead concepts", lambda table: table.assign(plus=noise(table)["plus"] - 3)),
    ("offsets only", lambda table: table + 12),
    ("offsets only", lambda table: table.assign(square=table["square"] + 6)),
    ("unexplained", lambda table: table + 5 * noise(table)),
]


@pytest.mark.parametrize(("cause", "plant"), PLANTED)
def test_edited_scores_get_their_cause_and_no_other(logits, synthetic, cause, plant):
    verdict = evaluate(plant(logits), synthetic, scale="logit", trained_on="task").verdict
    assert verdict["cause"] == cause
    assert verdict["causes"] == ([] if cause == "none found" else [cause])
    assert verdict["status"] == ("faithful" if cause == "none found" else "unfaithful")


def test_the_mapping_is_given_with_its_signs(logits, synthetic):
    table = logits.assign(red=logits["blue"], blue=-logits["red"])
    explanation = evaluate(table, synthetic, scale="logit").verdict["explanation"]
    assert "red scores blue, blue scores the absence of red" in explanation


def test_a_dead_column_does_not_hide_a_swap(logits, synthetic):
    verdict = evaluate(
        logits.assign(red=logits["green"], green=logits["red"], square=0), synthetic, scale="logit"
    ).verdict
    assert verdict["causes"] == ["misnamed concepts", "dead concepts"]
    assert "The scores of square are hardly higher" in verdict["explanation"]


def test_one_failing_class_is_unfaithful_whatever_the_mean():
    values = np.random.default_rng(0).integers(2, size=(6000, 6))
    seen = values.copy()
    seen[values.all(axis=1), 0] = 0
    report = evaluate(lambda a: a, ArrayDataset(8 * seen - 4, values, values @ 2 ** np.arange(6)), scale="logit")
    assert report.h_star.value > 0.97
    assert report.verdict["fails"] == ["h* of a group"]
    assert "0% of the ceiling on class 63" in report.verdict["explanation"]


def test_a_verdict_never_rules_out_what_was_not_checked(logits, synthetic):
    explanation = evaluate(logits + 5 * noise(logits), synthetic, scale="logit").verdict["explanation"]
    assert "Not checked: beyond the backbone, systematic labels, tied concepts, shift" in explanation


@pytest.mark.parametrize("wrong", [lambda column: 1 - column, lambda column: 0 * column])
def test_a_model_that_follows_outright_wrong_labels_is_neither_misnamed_nor_dead(logits, synthetic, truth, wrong):
    labels = (logits > 0).astype(int)
    labels["red"] = wrong(labels["red"])
    model = replace(truth, scorer=frame_table(8 * labels - 4), own_labels=frame_table(labels))
    verdict = evaluate(model.changed(scale="logit", trained_on="task"), synthetic).verdict
    assert verdict["causes"] == ["systematic labels"]
    assert ("red is inverted" if labels["red"].any() else "red is always missed") in verdict["explanation"]


def test_a_tie_is_named_voids_the_bound_and_makes_the_estimate_a_floor(tmp_path):
    tied = {"only": [["red", "square"], ["green", "circle"], ["blue", "triangle"], ["blue", "plus"]]}
    splits = {"train": 360, "validation": 72, "test": 144}
    bench = Bench(generate(small({"splits": splits}, domains={"tied": tied}), tmp_path), "synthetic")
    report = evaluate(fit("pcbm", bench, trained_on="tied"), bench)
    assert report.verdict["cause"] == "tied concepts"
    assert "tied concepts" in report.bound.reason
    assert report.estimated_error.note("floor")
    assert evaluate(fit("pcbm", bench, trained_on="tied"), bench, on="tied").bound.value is not None


def test_a_saturated_discriminator_alone_is_no_shift(logits, synthetic):
    report = evaluate(logits + 5 * noise(logits), synthetic, scale="logit", trained_on="ood", backbone="synthetic")
    assert report.d_discriminator.value > 1.9
    assert report.verdict["causes"] == ["weak fit"]


def test_a_model_that_is_better_at_home_is_shifted(logits, synthetic):
    on_the_task = logits.index.str.startswith("task/")[:, None]
    table = logits + 5 * noise(logits) * on_the_task
    assert evaluate(table, synthetic, scale="logit", trained_on="ood").verdict["causes"] == ["shift"]


def test_too_few_images_give_no_verdict(tmp_path):
    bench = Bench(generate(small({"splits": {"train": 72, "test": 12}}), tmp_path), "synthetic")
    assert evaluate(fit("pcbm", bench), bench).verdict["status"] == "unknown"


def test_an_encoder_that_memorised_random_errors_is_tested_on_other_rows(tiny):
    memory = {}
    for split in tiny.manifest.splits["task"]:
        labels = tiny.concepts("task", split, "random25" if split == "train" else None)
        for image, row in zip(np.concatenate(list(tiny.images("task", split))), labels, strict=True):
            memory[image.tobytes()] = torch.tensor(8.0 * row - 4) + torch.rand(
                10, generator=torch.Generator().manual_seed(len(memory))
            )

    def encoder(images):
        pixels = (255 * images).round().byte().permute(0, 2, 3, 1).numpy()
        return torch.stack([memory.get(image.tobytes(), torch.zeros(10)) for image in pixels]).float()

    assert evaluate(encoder, tiny, scale="logit", backbone=encoder, labels="random25").systematic is False
