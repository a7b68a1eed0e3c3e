"""Tasks whose class is no combination of groups, planted in arrays so that every figure is known."""

import numpy as np
import pytest
import torch
from array_dataset import ArrayDataset, bird_like
from sklearn.metrics import mutual_info_score, roc_auc_score

from elements_gen import ElementsError, NearestRow
from evaluator import Bench, Projection, evaluate, fit, oracle, read_submission, write_page
from evaluator.fitting.rules import fit_class_rule
from evaluator.metrics.concepts import auroc, auroc_by_concept
from evaluator.metrics.interventions import absent_and_present_scores, intervention_curves, least_certain_first
from evaluator.metrics.leakage import score_leakage
from evaluator.views.terminal import print_report

ROWS = 3000


def bits(count, seed=0, rows=ROWS):
    return np.random.default_rng(seed).integers(2, size=(rows, count))


def showing(values, seed=1):
    """Activations in which each of `values` can be read without error."""
    return 4 * (2 * values - 1) + np.random.default_rng(seed).normal(size=values.shape) / 2


def noisy(classes, share, count=2):
    dice = np.random.default_rng(2)
    return np.where(dice.random(len(classes)) < share, dice.integers(count, size=len(classes)), classes)


@pytest.fixture(scope="module")
def incomplete():
    """The class is three bits, of which two are given. So the ceiling is a half."""
    values = bits(3)
    return Bench(ArrayDataset(showing(values), values[:, :2], values @ [4, 2, 1]))


@pytest.mark.parametrize("concept_count", [3, 12], ids=["common combinations", "rare combinations"])
def test_the_fitted_rule_finds_xor_under_class_noise(concept_count):
    values = bits(concept_count)
    bench = Bench(ArrayDataset(showing(values), values, noisy(values[:, 0] ^ values[:, 1], 0.2)))
    report = evaluate(oracle(bench), bench)
    rows = bench.rows("task", "test")
    best = float(((rows.truth[:, 0] != rows.truth[:, 1]) == rows.classes).float().mean())
    assert report.ceiling.value == pytest.approx(best, abs=0.01)
    assert report.h_star.value == report.ceiling.value
    assert report.h.value < 0.75
    assert report.verdict["status"] == "faithful"


def test_classes_that_are_equally_likely_share_the_answer():
    concepts, classes = torch.tensor([[0.0], [0], [1], [1]]).repeat(20, 1), torch.tensor([0, 1, 2, 2]).repeat(20)
    assert fit_class_rule(concepts, classes, 3)(torch.tensor([[0.0], [1]])).tolist() == [[0.5, 0.5, 0], [0, 0, 1]]


def test_a_hard_bottleneck_shows_no_excess_and_is_faithful(incomplete):
    report = evaluate(fit("hard", incomplete), incomplete)
    assert report.ceiling.value == pytest.approx(0.5, abs=0.05)
    assert report.excess.low < 0 < report.excess.high
    assert report.acc_exact.value == 1
    assert report.estimated_h_star.value == pytest.approx(0.5, abs=0.05)
    assert report.verdict["status"] == "faithful"


def side_channel(activations):
    return 3 * activations[:, :2].sign() + activations[:, 2:].sign()


def test_a_head_that_reads_a_side_channel_is_proven_to_leak(incomplete):
    def model(activations):
        return {"scores": side_channel(activations), "classes": (activations > 0).long() @ torch.tensor([4, 2, 1])}

    assert evaluate(model, incomplete, scale="logit").verdict["causes"] == ["leakage"]


def test_a_side_channel_that_no_head_of_its_own_reads_is_only_a_risk(incomplete):
    report = evaluate(side_channel, incomplete, scale="logit")
    assert report.acc_exact.value == 1
    assert report.excess.value == pytest.approx(1 - report.ceiling.value)
    assert report.verdict["status"] == "faithful" and "a risk of leakage" in report.verdict["explanation"]
    assert report.leakage.low < report.leakage.value < report.leakage.high
    assert report.leakage.value == pytest.approx(1 / 3, abs=0.02)  # one bit of three


def test_a_joint_model_leaks_when_its_concepts_weigh_little(incomplete):
    report = evaluate(fit("joint", incomplete, options={"concept_weight": 0.1}), incomplete)
    assert report.excess.low > 0.3
    assert report.detail["intervention"][-1] == pytest.approx(0.5, abs=0.06)


def test_acc_exact_sees_the_errors_that_a_coarse_rule_forgives():
    values = bits(3)
    data = ArrayDataset(showing(values), values, values[:, 0])
    report = evaluate(lambda a: a * torch.tensor([1, 1, -1]), data, scale="logit")
    assert (report.h_star.value, report.acc_exact.value) == (1, 0)
    assert report.verdict["cause"] == "misnamed concepts"


@pytest.fixture(scope="module")
def three_bits():
    values = bits(3)
    rule = NearestRow(np.array([[int(bit) for bit in f"{number:03b}"] for number in range(8)]))
    return Bench(ArrayDataset(showing(values), values, values @ [4, 2, 1], class_rule=rule))


def reading_bits(bench, layer):
    rows = torch.tensor(bench.vocabulary.class_rule.rows).float()
    head = 2 * rows - 1, -rows.sum(dim=1)
    return Projection(layer, head=head, classes=bench.vocabulary.classes, head_reads="decisions")


def test_each_policy_has_its_known_curve_through_a_projections_own_head(three_bits):
    unsure_and_wrong_of_one = torch.tensor([1, 1, -0.01]).diag(), torch.zeros(3)
    report = evaluate(reading_bits(three_bits, unsure_and_wrong_of_one), three_bits)
    assert report.intervention.note("covers") == "the model's own head"
    assert report.detail["intervention"] == pytest.approx([0, 1 / 3, 2 / 3, 1], abs=0.05)
    assert report.detail["intervention_uncertain"] == [0, 1, 1, 1]
    assert report.detail["intervention_noisy"] == pytest.approx([0, 0.8 / 3, 0.64 * 2 / 3, 0.512], abs=0.05)
    assert report.images("intervention").mean() == pytest.approx(report.intervention.value)


def test_what_a_head_reads_is_stored(three_bits, tmp_path):
    saved = read_submission(fit("hard", three_bits).save(tmp_path / "hard"))
    assert saved.scorer.head_reads == "decisions"
    with pytest.raises(ElementsError, match="Unscaled scores have no decisions"):
        Projection((torch.eye(3), None), scale="unscaled", head_reads="decisions")


class Bottleneck(torch.nn.Module):
    def __init__(self, head):
        super().__init__()
        self.head = head

    def forward(self, activations):
        return {"scores": activations, "classes": self.head(activations.sigmoid())}


def test_nec_counts_the_weights_of_a_linear_head_alone(three_bits):
    head = torch.nn.Linear(3, 8)
    head.weight.data[:4, 1:] = 0
    assert evaluate(Bottleneck(head), three_bits, scale="logit").nec.value == 2
    deep = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.Tanh(), head)
    assert evaluate(Bottleneck(deep), three_bits, scale="logit").nec.value is None
    assert evaluate(reading_bits(three_bits, (torch.eye(3), None)), three_bits).nec.value == 3


def test_a_rare_concept_is_corrected_to_a_score_of_its_presence():
    truth = (torch.arange(1000) < 20).float()[:, None]
    absent, present = absent_and_present_scores(10 * truth + torch.linspace(0, 1, 1000)[:, None], truth)
    assert absent < 1 < 10 <= present


def test_a_long_curve_is_measured_at_even_steps():
    turns = least_certain_first(torch.arange(100.0).repeat(2, 1), torch.arange(100))
    curves = intervention_curves(lambda corrected: corrected.float().mean(dim=1), turns)
    assert curves[:, 0] == pytest.approx(np.linspace(0, 1, 101), abs=1e-6)


def hiding(values, share, seed):
    return np.where(np.random.default_rng(seed).random(values.shape) < share, -1, values)


@pytest.mark.parametrize("is_stated", [True, False], ids=["a stated rule", "a fitted rule"])
def test_unknown_concepts_and_classes_count_neither_for_nor_against(three_bits, is_stated):
    arrays, rule = three_bits.data.arrays, three_bits.vocabulary.class_rule if is_stated else None
    concepts, classes = hiding(arrays.concepts, 0.2, 3), hiding(arrays.classes, 0.2, 4)
    bench = Bench(ArrayDataset(arrays.activations, concepts, classes, class_rule=rule))
    report = evaluate(fit("hard", bench), bench)
    for key in ("h", "h_mlp", "h_star", "h_star_calibrated", "h_star_worst", "acc_task", "acc_exact", "auroc"):
        assert report.metric(key).value == 1, key
    assert report.images("h_star").mean() == pytest.approx(1)
    assert report.excess.high < 0.01
    assert report.leakage.value < 0.02
    assert report.verdict["status"] == "faithful"
    of_the_oracle = evaluate(oracle(bench), bench)
    assert of_the_oracle.verdict["status"] == "faithful"
    assert of_the_oracle.impurity.value == pytest.approx(0, abs=1e-6)


def test_an_unknown_group_is_passed_over():
    chosen = np.random.default_rng(0).integers(3, size=600)
    truth = np.eye(3, dtype=int)[chosen]
    concepts = np.where(np.arange(600)[:, None] % 4 == 0, -1, truth)
    report = evaluate(lambda a: a, ArrayDataset(showing(truth), concepts, chosen, [[0, 1, 2]]), scale="logit")
    assert (report.acc_exact.value, report.h_star.value, report.h_star_calibrated.value) == (1, 1, 1)
    assert report.ceiling.value == 1
    assert report.detail["confusion"] == np.eye(3).tolist()
    assert report.verdict["status"] == "faithful"


def test_auroc_with_unknown_labels_and_ties_equals_scikit_learns():
    dice = np.random.default_rng(0)
    scores, labels = dice.integers(6, size=(200, 4)).astype(float), hiding(bits(4, rows=200), 0.3, 1)
    expected = [[roc_auc_score(true[true >= 0], score[true >= 0]) for true in labels.T] for score in scores.T]
    arguments = torch.tensor(scores), torch.tensor(np.where(labels < 0, np.nan, labels))
    assert auroc(*arguments).numpy() == pytest.approx(np.array(expected))
    assert auroc_by_concept(*arguments).numpy() == pytest.approx(np.diagonal(expected))


def test_classes_that_are_named_by_numbers_are_not_taken_for_places():
    values = bits(1, rows=400)
    bench = Bench(ArrayDataset(showing(values), values, values[:, 0], names=["1", "0"]))
    assert evaluate(fit("hard", bench), bench).h_own.value == 1

    def model(activations):
        return {"scores": activations, "classes": (activations[:, 0] > 0).long()}

    assert evaluate(model, bench, scale="logit").h_own.value == 1


def test_a_backbone_for_images_is_refused_on_activations(three_bits):
    with pytest.raises(ElementsError, match="holds activations and no images"):
        Bench(three_bits.data, "cnn")


@pytest.fixture(scope="module")
def birds():
    bench = Bench(bird_like(2000, 60, 12, width=128, unknown=0.05, seed=5))
    return bench, evaluate(fit("pcbm", bench), bench)


def test_the_error_on_rare_free_concepts_is_estimated(birds):
    _, report = birds
    assert report.estimated_error.value == pytest.approx(1 - report.acc_task.value, abs=0.02)


def test_a_report_on_many_concepts_shows_the_weakest(birds, capsys, tmp_path):
    bench, report = birds
    weakest = min(report.concepts, key=lambda name: report.concepts[name]["auroc"])
    print_report(report)
    printed = capsys.readouterr().out
    assert "The 24 weakest of 60 concepts" in printed
    assert f"\n{weakest} " in printed
    assert len(printed.splitlines()) < 110
    write_page(report, bench.data, tmp_path / "page.html")
    assert "All 60 concepts" in (tmp_path / "page.html").read_text()


def test_a_concept_that_training_never_shows_is_dead_and_not_misnamed():
    """The score of "two" goes on rising at "three", and so ranks that well."""
    counts = np.random.default_rng(0).integers(3, size=1000)
    counts[:500] %= 2
    data = ArrayDataset(showing(counts[:, None]), np.eye(3, dtype=int)[counts], counts, [[0, 1, 2]])
    causes = evaluate(fit("pcbm", Bench(data)), data).verdict["causes"]
    assert "dead concepts" in causes and "misnamed concepts" not in causes


@pytest.mark.parametrize("blur", [0, 2], ids=["exact scores", "noisy scores"])
def test_scores_that_follow_their_concept_alone_leak_nothing_where_the_class_does_not_settle_it(blur):
    values = bits(3)
    scores = 8 * values - 4 + blur * np.random.default_rng(1).normal(size=values.shape)
    data = ArrayDataset(scores, values, noisy((values[:, 0] ^ values[:, 1]) & values[:, 2], 0.1))
    assert evaluate(lambda a: a, data, scale="logit").leakage.value < 0.01


def test_leakage_equals_scikit_learns_mutual_information_on_coarse_scores():
    values = bits(2, rows=40_000)
    classes = noisy(values[:, 0] ^ values[:, 1], 0.3)
    scores = (2 * values[:, :1] + values[:, 1:]).astype(float)
    expected = (mutual_info_score(scores[:, 0], classes) - mutual_info_score(values[:, 0], classes)) / np.log(2)
    found = score_leakage(torch.tensor(scores), torch.tensor(values[:, :1]).float(), torch.tensor(classes))
    assert float(found) == pytest.approx(expected, abs=0.002)


def test_a_ceiling_that_rests_on_few_known_rows_clears_no_model():
    values = bits(7)
    data = ArrayDataset(showing(values), hiding(values[:, :6], 0.35, 1), values[:, 6])
    report = evaluate(lambda a: {"scores": a[:, :6], "classes": (a[:, 6] > 0).long()}, data, scale="logit")
    assert report.verdict["status"] == "unknown"
    assert "of the ceiling" in report.verdict["explanation"]


def test_a_group_is_judged_against_its_own_ceiling():
    """The concept is 1 in both the common class 1 and the rare class 2, which the rule so never names."""
    classes = np.random.default_rng(0).choice(3, ROWS, p=[0.45, 0.45, 0.1])
    values = (classes > 0).astype(int)[:, None]
    bench = Bench(ArrayDataset(showing(values), values, classes))
    report = evaluate(oracle(bench), bench)
    assert (report.h_star_worst.value, report.h_star_worst.note("ceiling")) == (0, 0)
    assert report.verdict["status"] == "faithful"
