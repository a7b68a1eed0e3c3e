"""Unnamed columns, which scoring pairs with the concepts."""

import numpy as np
import pandas as pd
import pytest
import torch
from array_dataset import ArrayDataset

from evaluator import Bench, Projection, evaluate, fit, read_submission, write_page
from evaluator.metrics.pairing import columns_needed, pair_columns

ORDER = [3, 9, 0, 7, 1, 8, 2, 6, 4, 5]


def anonymous(truth, values):
    names = [f"z{number}" for number in range(values.shape[1])]
    return pd.DataFrame(values, columns=names).assign(id=truth.scorer.ids)


@pytest.mark.parametrize("scale", ["probability", "logit", "unscaled"])
def test_true_concepts_that_are_renamed_shuffled_and_mirrored_are_found(truth, synthetic, scale):
    values = truth.scorer.values[:, ORDER]
    values[:, :3] = 1 - values[:, :3]
    values = {"probability": values, "logit": 8 * values - 4, "unscaled": values * np.arange(1, 11) + 5}[scale]
    table = anonymous(truth, values)
    assert evaluate(table, synthetic, scale=scale).h_star.value == pytest.approx(1 / 36)
    report = evaluate(table, synthetic, scale=scale, match=True)
    assert (report.h_star.value, report.acc_task.value, report.columns_per_concept.value) == (1, 1, 1)
    assert report.detail["match"]["plus"] == {"column": "z0", "mirrored": True}
    assert report.detail["match"]["green"] == {"column": "z9", "mirrored": False}
    assert report.verdict["status"] == "faithful"


def test_two_concepts_never_share_a_column():
    labels = torch.tensor([[1.0, 1], [1, 1], [1, 0], [0, 0], [0, 0]])
    scores = torch.tensor([[5.0, 1], [4, 0], [3, 1], [2, 0], [1, 0]])
    assert pair_columns(scores, labels, "logit").columns == [1, 0]


def test_too_few_columns_leave_concepts_missing(truth, synthetic):
    report = evaluate(anonymous(truth, truth.scorer.values[:, :7]), synthetic, scale="probability", match=True)
    assert report.coverage.note("missing") == ["solid", "spots_polka", "stripes_diagonal"]
    assert report.h_star.value == pytest.approx(1 / 3)


def test_a_wide_dictionary_of_noise_gains_nothing_on_the_test_rows_and_dead_columns_are_counted(
    truth, synthetic, tmp_path
):
    values = np.random.default_rng(0).normal(size=(len(truth.scorer.values), 2000))
    values[:, 1500:] = 0
    report = evaluate(anonymous(truth, values), synthetic, scale="unscaled", match=True)
    assert max(map(max, report.detail["match_matrix"].values())) > 0.7
    assert report.auroc.value == pytest.approx(0.5, abs=0.05)
    assert report.auroc_random.value == pytest.approx(0.5, abs=0.05)
    assert report.dead_columns.value == 0.25
    assert report.columns_per_concept.value == 17
    write_page(report, synthetic.data, tmp_path / "page.html")
    assert "Which column stands for which concept" in (tmp_path / "page.html").read_text()


def test_random_directions_match_by_luck_and_the_random_dictionary_shows_it(synthetic):
    weight = torch.randn(4096, synthetic.backbone.directions.shape[1], generator=torch.Generator().manual_seed(5))
    report = evaluate(Projection((weight, None), scale="unscaled"), synthetic, match=True)
    assert report.auroc.value > 0.85
    assert report.auroc_random.value == pytest.approx(report.auroc.value, abs=0.03)


def test_a_concept_that_is_split_over_three_columns_needs_all_three():
    kind = torch.randint(6, (1200,), generator=torch.Generator().manual_seed(0))
    scores, labels = torch.nn.functional.one_hot(kind).float()[:, :3], (kind < 3).float()[:, None]
    assert columns_needed(scores[:600], labels[:600], scores[600:], labels[600:]).tolist() == [3]


def test_a_mirrored_column_is_corrected_the_right_way_round_and_keeps_its_direction(synthetic):
    directions, rows = synthetic.backbone.directions, torch.tensor(synthetic.data.vocabulary.carries).float()
    for reads, head in (("decisions", (-rows, None)), ("scores", (-rows, None))):
        mirrored = Projection(
            (-8 * directions, torch.full((10,), 4.0)), head=head, classes=synthetic.vocabulary.classes, head_reads=reads
        )
        report = evaluate(mirrored, synthetic, match=True)
        assert report.detail["intervention"] == [1] * 4
        assert report.sim.value == pytest.approx(evaluate(Projection((directions, None)), synthetic).sim.value)
        assert report.sensitivity.value == pytest.approx(1, abs=1e-3)


def test_columns_are_matched_where_the_model_was_trained(synthetic):
    report = evaluate(fit("pcbm", synthetic, trained_on="ood").changed(match=True), synthetic)
    assert report.dead_columns.note("matched_on") == "ood/train"


def test_a_module_may_have_any_number_of_unnamed_columns():
    values = np.random.default_rng(0).integers(2, size=(400, 2))
    data = ArrayDataset(2 * values - 1, values, values @ [2, 1])
    report = evaluate(lambda a: torch.cat([a[:, :1] * 0, -a.flip(1)], dim=1), data, scale="logit", match=True)
    assert report.h_star.value == 1
    assert report.dead_columns.value == pytest.approx(1 / 3)


def test_a_table_of_test_rows_alone_is_matched_on_those(truth, synthetic):
    table = anonymous(truth, truth.scorer.values)
    report = evaluate(table[table.id.str.startswith("task/test")], synthetic, scale="probability", match=True)
    assert report.h_star.value == 1 and report.dead_columns.note("matched_on") == "task/test"


def test_a_sparse_autoencoder_finds_sparse_features_and_is_stored_whole(tmp_path):
    dice = np.random.default_rng(0)
    features = (dice.random((2000, 12)) < 0.15).astype(int)
    bench = Bench(ArrayDataset(features @ dice.normal(size=(12, 48)), features, features[:, 0]))
    submission = fit("sae", bench, options={"width": 24, "active": 6, "steps": 600})
    report = evaluate(submission, bench)
    assert report.auroc.value > 0.97 > report.auroc_random.value + 0.05
    stored = read_submission(submission.save(tmp_path / "sae"))
    assert evaluate(stored, bench).auroc.value == pytest.approx(report.auroc.value)


@pytest.mark.slow
def test_16384_columns_are_matched_in_a_table_and_in_a_stored_projection(truth, synthetic, tmp_path):
    values = np.random.default_rng(0).normal(size=(len(truth.scorer.values), 16_384)).astype(np.float32)
    values[:, -10:] = truth.scorer.values
    anonymous(truth, values).to_parquet(tmp_path / "wide.parquet")
    assert evaluate(tmp_path / "wide.parquet", synthetic, scale="unscaled", match=True).h_star.value == 1
    weight = torch.cat(
        [torch.randn(16_374, 32, generator=torch.Generator().manual_seed(0)), synthetic.backbone.directions]
    )
    evaluate(Projection((weight, None), scale="unscaled"), synthetic, match=True, save=tmp_path / "wide")
    assert evaluate(tmp_path / "wide", synthetic).h_star.value == 1


def test_among_columns_that_rank_without_a_fault_the_closest_is_paired():
    labels = (torch.arange(40) % 2).float()[:, None]
    noise = torch.rand(40, 3, generator=torch.Generator().manual_seed(0))
    scores = labels + noise * torch.tensor([0.9, 0.1, 0.5])
    pairing = pair_columns(scores, labels, "unscaled")
    assert pairing.areas[:, 0].tolist() == [1, 1, 1]
    assert pairing.columns == [1]
