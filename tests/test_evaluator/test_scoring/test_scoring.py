"""Whole reports of models whose faults are planted, so that the answers are known."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scenarios import small

from elements_gen import ElementsError, generate
from evaluator import Bench, Linear, Projection, Report, Submission, compare, evaluate, fit, oracle
from evaluator.reports.registry import definitions
from evaluator.submissions.submission import describe

SPLITS = {"train": 144, "validation": 72, "test": 72, "reference": 72}


def projection(bench, mixing=None, bias=-0.5, extra=0, **about):
    """Scores that are `mixing` times the true concepts, plus `extra` times the synthetic backbone's look."""
    directions = bench.backbone.directions
    weight = (torch.eye(10) if mixing is None else mixing) @ directions + extra
    layer = Linear(weight, torch.zeros(10) + bias)
    about = {"name": "planted", "scale": "logit", "backbone": "synthetic", "trained_on": "task"} | about
    return Submission(describe(**about), Projection(layer, bench.vocabulary.concepts))


def with_values(submission, change, **about):
    return replace(submission, scorer=replace(submission.scorer, values=change(submission.scorer.values))).changed(
        **about
    )


def test_a_faithful_model_gets_every_best_value(synthetic):
    report = evaluate(projection(synthetic), synthetic)
    best = dict.fromkeys(
        [
            "h_star",
            "h_star_calibrated",
            "h_star_worst",
            "h",
            "h_mlp",
            "acc_task",
            "acc_aux",
            "auroc",
            "sensitivity",
            "intervention",
        ],
        1,
    )
    best |= dict.fromkeys(
        ["cross_talk", "invariance_position", "invariance_size", "invariance_background", "error_rate"], 0
    )
    assert {key: report.metrics[key].value for key in best} == pytest.approx(best, abs=1e-4)
    assert report.leakage.value < 0.03 and report.verdict["cause"] == "none found"
    # On one-hot groups of g, the best probe for k is e_k less the group's mean, at cosine √((g − 1) / g) to e_k.
    assert report.sim.value == pytest.approx((4 * (3 / 4) ** 0.5 + 6 * (2 / 3) ** 0.5) / 10, abs=0.01)
    assert report.sim_scores.value == pytest.approx(1, abs=0.01)


def test_swapping_two_colours_fools_the_true_rule_but_not_a_learned_head(truth, synthetic):
    report = evaluate(truth.with_columns_swapped("red", "green"), synthetic)
    assert report.h.value == 1 and report.h_star.value == pytest.approx(1 / 3)
    assert (
        report.detail["confusion"][4][5] == 1
        and report.h_star_worst.value == 0
        and report.acc_task_worst.note("group") == "red"
    )
    assert all(
        one["true"].replace("red", "green") == one["predicted"].replace("red", "green") != ""
        for one in report.detail["worst_images"]
    )


def test_constant_scores_get_chance_and_all_absent_gets_seventy_percent(truth, synthetic):
    report = evaluate(with_values(truth, np.zeros_like, scale="logit"), synthetic)
    figures = [report.metrics[key].value for key in ("h_star", "h_star_calibrated", "h", "acc_task", "auroc")]
    assert figures == pytest.approx([1 / 36, 1 / 36, 1 / 36, 0.7, 0.5]) and report.h_star.note("ties") == 1
    assert any("logits" in note for note in report.notes)


def test_a_report_has_every_key_as_a_number_or_a_reason_and_survives_json(truth, synthetic, tmp_path):
    report = evaluate(truth, synthetic)
    printed = json.loads(report.to_json())
    assert printed["format"] == 1 and printed["metrics"].keys() == definitions().keys()
    assert all((one["value"] is None) == ("reason" in one) for one in printed["metrics"].values())
    assert "two values" in report.sim.reason and printed["provenance"]["dataset_digest"] == synthetic.data.digest
    report.save(tmp_path / "report.json")
    assert Report.load(tmp_path / "report.json") == report


@pytest.mark.parametrize("scale", ["logit", "probability"])
def test_a_table_of_a_projections_scores_gives_the_projections_report(synthetic, scale):
    fitted = fit("pcbm", synthetic, labels="random25").changed(trained_on="near_exists", labels=None)
    table = oracle(synthetic)
    parts = list(dict.fromkeys(tuple(one.split("/")[:2]) for one in table.scorer.ids))
    logits = torch.cat([fitted.scorer(synthetic.activations(*part)) for part in parts]).double()
    values = (logits.sigmoid() if scale == "probability" else logits).numpy()
    as_table = evaluate(with_values(table, lambda _: values, scale=scale, trained_on="near_exists"), synthetic)
    direct = evaluate(fitted, synthetic)
    for key in (
        "h_star",
        "sim",
        "sim_scores",
        "acc_task",
        "acc_aux",
        "auroc",
        "d_discriminator",
        "d_committee",
        "bound",
    ):
        assert as_table.metrics[key].value == pytest.approx(direct.metrics[key].value, abs=1e-4), key
    assert as_table.sim.note("approximate") is False and "table" in as_table.sensitivity.reason
    by_the_paper = 1 - direct.acc_aux.value + direct.d_committee.value / 2
    assert direct.bound.value == pytest.approx(max(by_the_paper, 1.5 * direct.estimated_error.value + 0.02))
    bent = evaluate(
        with_values(table, lambda _: logits.numpy() ** 3 + np.sin(9 * logits.numpy()), scale="logit"), synthetic
    )
    assert "do not pin their directions down" in bent.sim.reason
    assert bent.sim_scores.note("approximate") is True


def test_a_missing_concept_never_helps_and_an_extra_one_counts_for_h_alone(synthetic):
    whole = projection(synthetic)
    renamed = replace(whole, scorer=replace(whole.scorer, concepts=["a square thing", *whole.scorer.concepts[1:]]))
    report, full = evaluate(renamed, synthetic), evaluate(whole, synthetic)
    assert (report.coverage.value, report.h.value, report.h_star.value) == pytest.approx((0.9, 1, 0.75))
    square = report.concepts["square"]
    assert (square["sim"], square["auroc"], square["acc_task"], square["sensitivity"]) == (0, 0.5, 0.5, 0)
    assert report.detail["suggested_aliases"] == {"a square thing": "square"}
    assert evaluate(renamed, synthetic, aliases={"A Square Thing": "square"}).metrics == full.metrics


@pytest.mark.parametrize("dropped", ["square", "red"])
def test_dropping_even_the_worst_concept_lowers_no_measure_of_harm(synthetic, dropped):
    mixing = torch.eye(10)
    mixing[0, 4:] = 0.3 * torch.arange(1, 7)  # square's score tells of colour and texture, and reads the look
    whole = projection(synthetic, mixing, extra=torch.eye(10)[:, :1] * synthetic.backbone._basis[10])
    names = [f"not {name}" if name == dropped else name for name in whole.scorer.concepts]
    before, after = evaluate(whole, synthetic), evaluate(replace(whole, scorer=whole.scorer.renamed(names)), synthetic)
    for key in ("leakage", "impurity", "cross_talk", "invariance_position", "estimated_error"):
        assert after.metrics[key].value >= before.metrics[key].value > 0, key
    assert after.rho_model.value is None


def test_an_extra_column_does_not_reach_the_intervention_curve(truth, synthetic):
    def blind(values):
        return np.hstack([values * (np.arange(10) < 4), values[:, 4:]])

    columns = [*truth.scorer.columns, *(f"extra {number}" for number in range(6))]
    model = replace(truth, scorer=replace(truth.scorer, columns=columns, values=blind(truth.scorer.values)))
    report = evaluate(model, synthetic)
    assert report.h.value == 1
    assert report.detail["intervention"][0] == pytest.approx(1 / 9, abs=1e-3)


def test_the_reference_is_fitted_on_independent_concepts(tmp_path):
    task = {"splits": SPLITS, "only": [["red", "square"], ["green", "circle"]]}
    vocabulary = {"shape": ["square", "circle"], "color": ["red", "green"], "texture": ["solid"]}
    bench = Bench(generate(small(task, concepts=vocabulary, domains={"all": {"only": []}}), tmp_path), "synthetic")
    report = evaluate(fit("pcbm", bench), bench, on="all")
    assert report.sim.note("reference_h_star") == 1
    assert report.sim.value == pytest.approx(0.5**0.5, abs=0.03)  # each probe reads both of the tied concepts


def test_unscaled_scores_take_thresholds_from_validation(synthetic):
    assert evaluate(projection(synthetic, bias=40), synthetic).acc_task.value == pytest.approx(0.3)
    assert evaluate(projection(synthetic, bias=40, scale="unscaled"), synthetic).acc_task.value == 1


def test_each_planted_cause_gets_its_verdict(synthetic, cnn):
    offsets = evaluate(projection(synthetic, bias=torch.arange(10.0) * 2), synthetic)
    assert (offsets.h_star.value, offsets.h_star_calibrated.value) == pytest.approx((1 / 36, 1))
    labels, noise = (evaluate(fit("pcbm", synthetic, labels=name), synthetic) for name in ("systematic15", "random25"))
    shifted = evaluate(fit("pcbm", cnn, trained_on="ood"), cnn)
    assert offsets.verdict["cause"] == "offsets only"
    assert labels.verdict["cause"] == "systematic labels"
    assert "shift" in shifted.verdict["causes"]
    assert noise.systematic is False and noise.rho.value > noise.rho_within.value and "surrogate" in noise.bound.reason
    assert labels.error_rate.value == pytest.approx(53 / 360) and labels.concepts["green"][
        "false_alarms"
    ] == pytest.approx(0.25)


def test_a_labeller_that_always_says_absent_is_systematic(synthetic, truth):
    silent = replace(truth.scorer, values=np.zeros_like(truth.scorer.values))
    report = evaluate(replace(projection(synthetic), own_labels=silent), synthetic)
    assert (
        report.error_rate.value == pytest.approx(0.3) and report.rho_within.value is None and report.systematic is True
    )
    assert report.acc_aux.value == pytest.approx(0.7)


def test_planted_cross_talk_and_insensitivity_show_in_their_cells(synthetic):
    mixing = torch.eye(10)
    mixing[0, 4], mixing[9, 9] = 0.5, -1
    report = evaluate(projection(synthetic, mixing), synthetic)
    responses, unit = np.array(report.detail["responses"]), (1 + 0.25 * (2 / 9) / (3 / 16)) ** 0.5
    assert responses[4, 0] == pytest.approx(0.5 / unit, abs=0.01) and responses[9, 9] == pytest.approx(-1, abs=1e-3)
    assert (
        responses[4, 1:4] == pytest.approx(0, abs=1e-4)
        and report.cross_talk.value > 0.01
        and report.sensitivity.value < 0.8
    )


@pytest.mark.parametrize(("direction", "nuisance"), [(10, "position"), (12, "size"), (13, "background")])
def test_a_score_that_reads_one_nuisance_drifts_with_it(synthetic, direction, nuisance):
    report = evaluate(projection(synthetic, extra=synthetic.backbone._basis[direction]), synthetic)
    drifts = {name: report.metrics[f"invariance_{name}"].value for name in ("position", "size", "background")}
    assert drifts.pop(nuisance) > 0.03 and max(drifts.values()) < 0.01


def test_planted_leakage_moves_leakage_impurity_and_the_intervention_curve(truth, synthetic):
    def leaky(values):
        leaked = values.copy()
        leaked[:, :4] += 0.2 * values[:, 4:5] + 0.1 * values[:, 5:6]  # the shapes' scores also spell out the colour
        leaked[:, 4:7] = 0
        return leaked

    clean, report = evaluate(truth, synthetic), evaluate(with_values(truth, leaky, scale="unscaled"), synthetic)
    assert (clean.leakage.value, clean.impurity.value, clean.intervention.value) == pytest.approx((0, 0, 1), abs=1e-6)
    assert (
        report.leakage.value > 0.04 and report.impurity.value > 0.15 and report.leakage.note("covers") == "scores only"
    )
    assert report.detail["intervention"][0] == 1 and report.detail["intervention"][-1] < 0.5


def test_on_changes_the_test_rows_and_nothing_that_is_fitted(tmp_path):
    task = {"splits": SPLITS, "hold_out": [["red", "square"]]}
    domains = {
        "new": {"hold_out": [], "only": [["red", "square"]], "background": ["#fff", "#111"], "splits": {"test": 60}}
    }
    bench = Bench(generate(small(task, domains=domains), tmp_path), "synthetic")
    report = evaluate(projection(bench), bench, on="NEW")
    assert (report.h_star.value, report.h.value, report.provenance["test_rows"]) == (1, 0, 60)
    assert "lacks" in report.intervention.reason and "So h is low" in report.notes[0]
    assert len(report.detail["groups"]) == 6 and report.h_star_worst.note("group").endswith("ground")
    assert report.sim.value == evaluate(projection(bench), bench).sim.value
    with pytest.raises(ElementsError, match="different test images"):
        compare(report, evaluate(projection(bench), bench))


def test_mixed_scenes_get_concept_metrics_and_a_null_h_star_with_its_reason(synthetic):
    report = evaluate(projection(synthetic), synthetic, on="near_exists")
    assert (
        report.acc_task.value == report.auroc.value == 1
        and "mix object types" in report.h_star.reason == report.h.reason
    )


@pytest.mark.parametrize("scale", ["logit", "unscaled"])
def test_no_divergence_or_estimate_reads_a_task_label(tiny, synthetic, scale):
    fitted, scrambled = fit("pcbm", synthetic, trained_on="ood").changed(scale=scale), Bench(tiny, "synthetic")
    for split in tiny.manifest.splits["task"]:
        rows = scrambled.rows("task", split)
        rows.truth.copy_(rows.truth.roll(1, dims=0))
        rows.classes.copy_(rows.classes.roll(1))
    before, after = evaluate(fitted, synthetic), evaluate(fitted, scrambled)
    assert after.h_star.value < 0.2 < before.h_star.value
    for key in ("d_discriminator", "d_committee", "bound", "estimated_error", "estimated_h_star"):
        assert before.metrics[key] == after.metrics[key], key


def test_nothing_is_fitted_on_test_rows(tiny, synthetic):
    """With the test labels alone renamed, anything fitted on them would stay right, and anything else goes wrong."""
    model, renamed = projection(synthetic, scale="unscaled"), Bench(tiny, "synthetic")
    test = renamed.rows("task", "test")
    test.truth.copy_(1 - test.truth)
    test.classes.copy_((test.classes + 1) % 36)
    before, after = evaluate(model, synthetic), evaluate(model, renamed)
    for key in ("h", "h_mlp", "h_star", "h_star_calibrated", "acc_task"):
        assert (before.metrics[key].value, after.metrics[key].value) == (1, 0), key
    assert after.detail["intervention"][0] == 0
    assert after.sim.value == before.sim.value


def test_the_order_of_the_metrics_changes_no_figure(synthetic, monkeypatch):
    model = fit("pcbm", synthetic, labels="random25")
    expected = evaluate(model, synthetic)
    monkeypatch.setattr("evaluator.reports.registry._declared", dict(reversed(definitions().items())))
    report = evaluate(model, synthetic)
    assert list(report.metrics) == list(expected.metrics)[::-1]
    assert report.metrics == expected.metrics


def test_the_datasets_own_label_column_is_refused_among_scores(truth, synthetic):
    rows = synthetic.rows("task", "test")
    frame = pd.DataFrame(rows.truth.numpy(), rows.ids, synthetic.vocabulary.concepts).assign(label=rows.classes.numpy())
    with pytest.raises(ElementsError, match="holds the true classes"):
        evaluate(frame, synthetic, scale="probability")


def test_compare_gives_the_known_paired_difference(truth, synthetic):
    found = compare(evaluate(truth, synthetic), evaluate(truth.with_columns_swapped("red", "green"), synthetic))
    assert found["h_star"]["low"] < found["h_star"]["value"] == pytest.approx(2 / 3) and found["h_star"]["low"] > 0.55
    assert found["h"]["low"] < 0 < found["h"]["high"] and "sim" not in found
    assert 0 < found["auroc"]["low"] < found["auroc"]["value"] and found["auroc"]["over"] == "images"


def test_offsets_are_found_in_a_table_of_test_rows_alone(synthetic, truth):
    test_rows = [row for row, one in enumerate(truth.scorer.ids) if one.startswith("task/test")]
    ids, values = [truth.scorer.ids[row] for row in test_rows], truth.scorer.values[test_rows] + 2 * np.arange(10)
    offset = replace(truth, scorer=replace(truth.scorer, ids=ids, values=values)).changed(
        scale="logit", trained_on="task"
    )
    assert evaluate(offset, synthetic).verdict["causes"] == ["offsets only"]


def test_each_images_figure_averages_to_the_metric_where_concepts_have_unequal_rows(tmp_path):
    bench = Bench(
        generate(small({"splits": SPLITS}, domains={"p": {"probe": "exists", "splits": {"test": 27}}}), tmp_path),
        "synthetic",
    )
    report = evaluate(fit("random", bench), bench, on="p")
    assert report.images("acc_task").mean() == pytest.approx(report.acc_task.value)


def test_a_callers_lowered_precision_changes_no_figure(cnn):
    expected = evaluate(fit("pcbm", cnn, trained_on="ood"), cnn)
    torch.set_float32_matmul_precision("medium")
    try:
        assert evaluate(fit("pcbm", cnn, trained_on="ood"), cnn).metrics == expected.metrics
    finally:
        torch.set_float32_matmul_precision("highest")


def test_what_no_submission_changes_is_worked_out_once(cnn, tiny, monkeypatch):
    submission = fit("pcbm", cnn, labels="random25")
    first = evaluate(submission, tiny, device="cpu")
    for name in (
        "bench.diagnostics.fit_probes",
        "metrics.divergence.fit_probes",
        "bench.diagnostics.error_correlations",
    ):
        monkeypatch.setattr(f"evaluator.{name}", None)
    assert evaluate(submission, tiny, device="cpu").metrics == first.metrics


def test_there_is_no_bound_for_a_concept_that_training_never_shows(tmp_path):
    bench = Bench(generate(small({"splits": SPLITS}, domains={"few": {"hold_out": "plus"}}), tmp_path), "synthetic")
    report = evaluate(fit("pcbm", bench, trained_on="few"), bench)
    assert report.concepts["plus"]["acc_task"] == 0.75 and "too little of plus" in report.bound.reason
