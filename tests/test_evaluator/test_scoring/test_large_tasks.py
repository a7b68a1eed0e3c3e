"""Many classes need no table of all rows by all classes, and what is past a limit is null with its size."""

from types import SimpleNamespace

import pytest
import torch
from array_dataset import bird_like

from evaluator import ElementsError, evaluate
from evaluator.fitting import blocks
from evaluator.fitting.heads import fit_head, fit_mlp, fit_sparse_head
from evaluator.metrics.numbering import numbering_in_doubt
from evaluator.scoring.tasks import ClassTask


def report_on(data, only):
    return evaluate(lambda activations: activations[:, :12] - 2, data, scale="logit", only=only)


def use_small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "WHOLE_CELLS", 0)
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 700)


@pytest.mark.parametrize("fit", [fit_head, fit_mlp, fit_sparse_head])
def test_a_head_that_is_fitted_in_blocks_is_the_same_head(monkeypatch, fit):
    generator = torch.Generator().manual_seed(0)
    classes = torch.randint(5, (300,), generator=generator)
    scores = torch.eye(5)[classes] + torch.randn(300, 5, generator=generator)
    whole = fit(scores, classes, 5, penalty=0.05)(scores).softmax(dim=1)
    use_small_blocks(monkeypatch)
    torch.testing.assert_close(fit(scores, classes, 5, penalty=0.05)(scores).softmax(dim=1), whole, rtol=0, atol=0.01)


def test_the_rule_is_asked_about_a_block_of_rows_at_a_time_and_gives_the_same_figures(monkeypatch):
    data, keys, asked = bird_like(600, 12, 7, width=12, unknown=0), ["h_star", "ceiling", "estimated_h_star"], []
    whole, rule = report_on(data, keys), ClassTask.rule
    use_small_blocks(monkeypatch)
    monkeypatch.setattr(ClassTask, "rule", lambda task, rows: asked.append(len(rows)) or rule(task, rows))
    in_blocks = report_on(data, keys)
    assert max(asked) == 100
    for key in keys:
        assert in_blocks.metric(key).value == pytest.approx(whole.metric(key).value, abs=0.01)


def test_figures_of_concepts_are_the_same_in_blocks_of_columns(monkeypatch):
    data, keys = bird_like(600, 12, 7, width=12), ["auroc", "auroc_within_class", "estimated_error", "acc_task"]
    whole = evaluate(lambda activations: activations, data, scale="unscaled", only=keys)
    use_small_blocks(monkeypatch)
    in_blocks = evaluate(lambda activations: activations, data, scale="unscaled", only=keys)
    for name, figures in whole.concepts.items():
        assert in_blocks.concepts[name] == pytest.approx(figures, abs=1e-5)


def test_a_report_that_memory_cannot_hold_is_refused_at_once_with_the_size(monkeypatch):
    data = bird_like(60, 12, 7, width=12)
    monkeypatch.setattr(data, "split", lambda *_: SimpleNamespace(rows=10**11))
    with pytest.raises(ElementsError, match=r"100,000,000,000 rows of 12 concepts needs at least 78,231.1 GB"):
        report_on(data, None)


def test_the_numbering_of_a_million_classes_is_judged():
    classes = torch.arange(0, 1_000_000, 1000).repeat(5)
    assert not numbering_in_doubt(classes, classes, classes, 1_000_000, sized=True)
    assert numbering_in_doubt(classes + 1, classes, classes, 1_000_000, sized=True)


def test_a_figure_past_its_limit_is_null_with_the_size_and_the_others_stand(monkeypatch):
    monkeypatch.setattr("evaluator.scoring.tasks.MAX_HEAD_WEIGHTS", 83)
    monkeypatch.setattr("evaluator.scoring.families.leakage.MAX_PAIRED_CONCEPTS", 11)
    report = report_on(bird_like(600, 12, 7, width=12, unknown=0), None)
    assert "84 weights. The limit is 83" in report.h.reason and "12 concepts. The limit is 11" in report.impurity.reason
    assert report.auroc.value is not None
