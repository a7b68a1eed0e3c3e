"""Scenarios with hidden concepts, rules, groups of their own and multi-label classes, from drawing to the report."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score

from elements_gen import generate
from evaluator import Bench, Projection, evaluate, fit, oracle
from evaluator.metrics.estimates import TIED
from evaluator.workflows.studies.runner import Settings, run_study

SPLITS = {"train": 720, "validation": 144, "test": 360, "reference": 144}


def bench_of(folder, parent="tiny", task=None, **keys):
    scenario = {"extends": parent, "image_size": 64, "task": {"splits": SPLITS} | (task or {})}
    return Bench(generate(scenario | {"domains": None, "labels": None} | keys, folder), "synthetic")


def exact(bench):
    directions = bench.backbone.directions
    return Projection((8 * directions, -4 * directions.new_ones(len(directions))))


def test_three_hidden_textures_leave_a_ceiling_of_a_third(tmp_path):
    bench = bench_of(tmp_path, "incomplete")
    report = evaluate(exact(bench), bench)
    assert report.ceiling.value == pytest.approx(1 / 3)
    assert report.h_star.value == pytest.approx(1 / 3)
    assert report.estimated_h_star.value == pytest.approx(1 / 3, abs=0.01)
    assert report.acc_exact.value == 1
    assert list(report.concepts) == ["square", "circle", "triangle", "plus", "red", "green", "blue"]
    assert report.verdict["status"] == "faithful"


def test_the_true_rule_of_xor_is_beyond_a_linear_head(tmp_path):
    bench = bench_of(tmp_path, "xor")
    report = evaluate(oracle(bench), bench)
    assert (report.h_star.value, report.ceiling.value, report.h_mlp.value) == (1, 1, 1)
    assert report.h.value < 0.8


def test_concepts_of_mixed_scenes_are_decoded_by_threshold(tmp_path):
    bench = bench_of(tmp_path, "binding")
    report = evaluate(exact(bench), bench)
    assert report.acc_exact.value == 1
    assert report.h_star.value == report.ceiling.value == pytest.approx(0.758, abs=0.06)
    assert report.verdict["status"] == "faithful"


def test_the_rest_of_a_partly_hidden_group_are_neither_tied_nor_cross_talk(tmp_path):
    bench = bench_of(tmp_path, hidden=["plus"], domains={"dark": {"background": "#282828"}})
    assert evaluate(exact(bench), bench).cross_talk.value == pytest.approx(0, abs=1e-4)
    assert evaluate(fit("pcbm", bench, trained_on="dark"), bench).estimated_error.note("floor") != TIED


def test_a_group_of_ones_own_has_causal_metrics_and_no_drift(tmp_path):
    scale = {"small": {"size": [0.17, 0.2]}, "large": {"size": [0.28, 0.32]}}
    bench = bench_of(tmp_path, concepts={"scale": scale})
    report = evaluate(exact(bench), bench)
    assert report.concepts["large"]["sensitivity"] == pytest.approx(1, abs=1e-3)
    assert report.invariance_size.value is None
    assert report.h_star.value == 1


def test_a_multi_label_task_gets_the_mean_balanced_accuracy(tmp_path):
    classes = [{"shape": "square"}, {"shape": "circle", "color": "red"}, {"color": "blue", "texture": "solid"}]
    bench = bench_of(tmp_path, task={"mixed": True, "objects": 3}, multilabel=classes)
    (train, train_labels), (test, labels) = (
        (bench.data.concepts("task", split), bench.data.multilabels("task", split)) for split in ("train", "test")
    )
    rules = [LogisticRegression(class_weight="balanced").fit(train, column) for column in train_labels.T]
    expected = np.mean(
        [balanced_accuracy_score(y, rule.predict(test)) for y, rule in zip(labels.T, rules, strict=True)]
    )
    report = evaluate(exact(bench), bench)
    assert report.h_star.value == report.ceiling.value == pytest.approx(expected, abs=0.01)
    assert report.h.value == pytest.approx(expected, abs=0.01)
    assert report.images("h_star").mean() == pytest.approx(report.h_star.value, abs=1e-6)
    assert evaluate(oracle(bench).with_columns_swapped("square", "plus"), bench).h_star.value < expected - 0.1


def test_forgotten_labels_are_no_errors(tmp_path):
    bench = bench_of(tmp_path, labels={"half": [{"kind": "forget", "rate": 0.5}]})
    report = evaluate(fit("pcbm", bench, labels="half"), bench)
    assert (report.error_rate.value, report.h_star.value) == (0, 1)


def test_the_leakage_study_clears_a_hard_bottleneck_and_proves_a_side_channel(tmp_path, monkeypatch):
    monkeypatch.setattr("evaluator.workflows.studies.leakage.CONCEPT_WEIGHTS", (0.01,))
    (tmp_path / "small.yaml").write_text("extends: incomplete\nimage_size: 64\ntask: {splits: {train: 720, test: 360}}")
    settings = Settings(str(tmp_path / "small.yaml"), "synthetic", seeds=1)
    rows = {row["head"]: row for row in run_study("leakage", tmp_path / "study", settings)["rows"]}
    assert not rows["hard"]["leaks"]
    assert not rows["probes, hard head"]["leaks"]
    assert rows["the same with a side channel"]["leaks"]
    assert rows["joint"]["leaks"]
