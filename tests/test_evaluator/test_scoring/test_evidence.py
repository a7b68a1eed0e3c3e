"""A verdict follows from the evidence: a right model is not convicted, and an unchecked one is not cleared."""

import numpy as np
import pytest
import torch
from array_dataset import ArrayDataset
from scenarios import small

from elements_gen import Part, generate
from evaluator import Bench, Projection, evaluate, fit, oracle
from evaluator.scoring.score import Metrics, score
from evaluator.submissions.submission import Submission, describe

TRAIN, VALIDATION, TEST = slice(0, 500), slice(500, 600), slice(600, 900)
"""Of 1,000 rows."""


@pytest.fixture
def dice():
    return np.random.default_rng(0)


def logits(truth):
    return 8.0 * truth - 4 + np.random.default_rng(1).normal(0, 0.2, truth.shape)


def judged(scores, labels, classes=None, scale="logit", head=None, groups=(), **about):
    """The report of a model that gives `scores`, which also are the activations."""
    data = ArrayDataset(scores, labels, np.full(len(labels), -1) if classes is None else classes, groups)
    names = None if about.get("match") else data.label_space.concepts
    scorer = Projection((torch.eye(scores.shape[1]), None), names, head=head, classes=head and data.label_space.classes)
    model = Submission(describe(name="model", scale=scale, backbone="stored", trained_on="task", **about), scorer)
    return score(model, Bench(data), metrics=Metrics.for_a_verdict())


def with_test_labels(truth, count):
    """`count` images with every concept, and as many without."""
    labels = truth.copy()
    labels[TEST] = -1
    truth[600 : 600 + 2 * count] = labels[600 : 600 + 2 * count] = np.arange(2 * count)[:, None] % 2
    return labels


@pytest.mark.parametrize(("count", "status"), [(0, "unknown"), (3, "unknown"), (20, "unknown"), (40, "faithful")])
def test_a_perfect_model_is_cleared_only_by_enough_labels(count, status, dice):
    truth = dice.integers(2, size=(1000, 3))
    labels = with_test_labels(truth, count)
    assert judged(logits(truth), labels).verdict["status"] == status


def test_as_many_more_labels_as_the_verdict_asks_for_settle_it(dice):
    truth = dice.integers(2, size=(1000, 3))
    labels = with_test_labels(truth, 5)
    verdict = judged(logits(truth), labels).verdict
    assert verdict["undecided"] == ["c0", "c1", "c2"] and 30 < verdict["more_images"] < 100
    labels = with_test_labels(truth, 5 + verdict["more_images"] // 2 + 1)
    assert judged(logits(truth), labels).verdict["status"] == "faithful"


def test_a_concept_without_test_labels_stays_undecided_beside_those_that_hold(dice):
    truth = dice.integers(2, size=(1000, 3))
    labels, scores = truth.copy(), logits(truth)
    labels[TEST, 2], scores[:, 2] = -1, dice.normal(size=1000)
    report = judged(scores, labels)
    assert [row["status"] for row in report.concepts.values()] == ["faithful", "faithful", "unknown"]
    assert (report.verdict["status"], report.verdict["undecided"]) == ("unknown", ["c2"])


def test_two_misses_of_eight_convict_no_model(dice):
    truth = dice.integers(2, size=(1000, 6))
    truth[TEST, 0] = np.arange(300) < 8
    scores = logits(truth)
    scores[600:602, 0] = -0.1
    assert judged(scores, truth).verdict["status"] == "unknown"


def test_false_alarms_on_a_rare_concept_fail_by_f1_alone(dice):
    truth = (dice.random((20_000, 2)) < [0.5, 0.01]).astype(int)
    report = judged(logits(truth | (dice.random(truth.shape) < [0, 0.02])), truth)
    assert report.verdict["fails"] == ["F1"]
    assert report.concepts["c1"]["precision"] == pytest.approx(1 / 3, abs=0.06)


@pytest.mark.parametrize("unknown", [VALIDATION, slice(0, 600)], ids=["from train", "from the test"])
def test_unscaled_scores_get_their_thresholds_from_the_rows_that_have_labels(unknown, dice):
    truth = (dice.random((1000, 4)) < 0.3).astype(int)
    labels = truth.copy()
    labels[unknown] = -1
    report = judged(logits(truth) + 50, labels, scale="unscaled")
    assert (report.acc_task.value, report.verdict["status"]) == (1, "faithful")


def test_an_unlucky_threshold_of_ours_fails_no_concept(dice):
    truth = (dice.random((3000, 2)) < [0.5, 0.2]).astype(int)
    scores = logits(truth)
    scores[1500:1800, 1] += 8.5  # in validation alone, which puts the threshold above the test's positives
    assert judged(scores, truth, scale="unscaled").concepts["c1"]["status"] == "unknown"


def test_a_threshold_from_the_test_does_not_flatter_noise(dice):
    labels = np.full((1000, 200), -1)
    labels[600:620] = np.arange(20)[:, None] % 2
    assert judged(dice.normal(size=(1000, 200)), labels, scale="unscaled").acc_task < 0.53


@pytest.mark.parametrize("about", [{"scale": "unscaled"}, {"match": True}], ids=["unscaled", "matched"])
def test_a_rare_concept_that_validation_lacks_is_found_elsewhere(about, dice):
    truth = (dice.random((1000, 3)) < [0.5, 0.5, 0.04]).astype(int)
    truth[VALIDATION, 2] = 0
    scores = np.c_[dice.normal(size=(1000, 12 if "match" in about else 0)), logits(truth)]
    assert judged(scores, truth, **about).concepts["c2"]["f1"] == 1


def test_h_star_is_null_where_its_rule_would_rest_on_guesses(dice):
    truth = dice.integers(2, size=(1000, 4))
    labels = truth.copy()
    labels[:600], labels[900:] = -1, -1
    report = judged(logits(truth), labels, truth @ [1, 2, 4, 0])
    assert "needs 30 rows outside the test" in report.h_star.reason
    assert report.verdict["status"] == "unknown"


@pytest.fixture
def birds(dice):
    """Each image's class, the concepts of its class, and its own, which depart from those a fifth of the time."""
    classes, typical = dice.integers(12, size=3000), (dice.random((12, 10)) < 0.4).astype(int)
    return classes, typical[classes], typical[classes] ^ (dice.random((3000, 10)) < 0.2)


def test_labels_by_class_neither_clear_reading_the_class_nor_convict_seeing_the_image(birds):
    classes, by_class, by_image = birds
    for seen in (by_class, by_image):
        verdict = judged(logits(seen), by_class, classes).verdict
        assert verdict["status"] == "unknown" and "clear no model" in verdict["explanation"]


def test_labels_by_class_are_known_despite_a_slip_and_in_groups(birds):
    classes, by_class, _ = birds
    slipped, paired = by_class.copy(), np.stack([by_class, 1 - by_class], axis=2).reshape(3000, -1)
    slipped[0, 0] ^= 1
    assert judged(logits(by_class), slipped, classes).verdict["status"] == "unknown"
    groups = np.arange(20).reshape(10, 2).tolist()
    assert judged(logits(paired), paired, classes, groups=groups).verdict["status"] == "unknown"


def test_classes_that_are_most_combinations_of_the_concepts_are_no_labels_by_class(dice):
    classes = dice.integers(7, size=1000)
    truth = classes[:, None] >> np.arange(3) & 1
    assert judged(logits(truth), truth, classes).verdict["status"] == "faithful"


def test_images_with_a_class_and_no_concept_labels_count_for_h_star(dice):
    truth = dice.integers(2, size=(3000, 3))
    is_hard = dice.random((3000, 1)) < 0.4
    scores = np.where(is_hard, dice.normal(size=truth.shape), logits(truth))
    report = judged(scores, np.where(is_hard, -1, truth), truth[:, 0] + truth[:, 1])
    assert report.verdict["fails"][0] == "h*" and f"h* is {report.h_star.text(3)}" in report.verdict["explanation"]


def test_scattered_unknown_labels_hide_no_perfect_model_and_give_no_excess(dice):
    truth = dice.integers(2, size=(3000, 30))
    labels = truth.copy()
    labels[1800:2700][dice.random((900, 30)) < 0.2] = -1
    report = judged(logits(truth), labels, truth[:, 0])
    assert report.verdict["status"] == "faithful" and report.excess.value is None


def test_a_concept_that_is_never_present_and_always_called_fails(dice):
    truth = dice.integers(2, size=(1000, 4)) * [1, 1, 1, 0]
    report = judged(logits(truth + np.array([0, 0, 0, 1])), truth)
    assert (report.f1.value, report.concepts["c3"]["status"]) == (0.75, "unfaithful")


def test_rounded_scores_that_fail_by_auroc_alone_are_told_so(dice):
    truth = dice.integers(2, size=(10_000, 12))
    called = truth.copy()
    called[:, 0] &= dice.random(10_000) < 0.84
    assert judged(8.0 * called - 4, truth).verdict["advice"] == "Submit the unrounded scores."


def test_a_model_that_reads_concepts_from_the_class_is_named(birds):
    classes, by_class, by_image = birds
    data = ArrayDataset(logits(np.c_[by_class, by_image]), by_image, classes)
    report = evaluate(lambda activations: activations[:, :10], data, scale="logit")
    assert report.auroc_within_class.value == pytest.approx(0.5, abs=0.04)
    assert report.verdict["causes"] == ["follows the class"]


@pytest.mark.parametrize(("reads", "causes"), [(0, []), (1, ["wrong head"])])
def test_a_head_that_reads_the_wrong_concept_is_named(reads, causes, dice):
    truth = dice.integers(2, size=(1000, 3))
    weight = torch.zeros(2, 3)
    weight[1, reads] = 1
    assert judged(logits(truth), truth, truth[:, 0], head=(weight, None)).verdict["causes"] == causes


def test_an_offset_that_fails_nothing_is_not_named_beside_a_wrong_head(dice):
    truth = dice.integers(2, size=(3000, 3))
    scores, weight = logits(truth), torch.tensor([[0.0, 0, 0], [0, 1, 0]])
    scores[:, 2] += 3.6  # which makes a few false alarms
    assert judged(scores, truth, truth[:, 0], head=(weight, None)).verdict["causes"] == ["wrong head"]


def test_concepts_that_the_activations_hardly_show_are_beyond_the_backbone(dice):
    truth = dice.integers(2, size=(3000, 3))
    bench = Bench(ArrayDataset(truth + dice.normal(size=truth.shape) * [0.1, 0.1, 1], truth, truth[:, 0]))
    verdict = evaluate(fit("pcbm", bench), bench).verdict
    assert verdict["causes"] == ["beyond the backbone"] and "as badly on c2." in verdict["explanation"]


def test_a_method_that_makes_less_of_the_activations_than_probes_is_a_weak_fit(dice):
    truth = dice.integers(2, size=(3000, 2))
    nuisance = dice.normal(size=(3000, 1))
    bench = Bench(ArrayDataset(np.c_[truth + nuisance / 2, nuisance], truth, truth[:, 0]))
    assert evaluate(fit("pattern-cav", bench), bench).verdict["causes"] == ["weak fit"]


def test_a_fit_on_many_random_errors_has_noisy_labels(tmp_path):
    noisy = {"noisy": [{"kind": "flip", "rate": 0.42}]}
    bench = Bench(
        generate(small({"splits": {"train": 216, "test": 360, "reference": 360}}, labels=noisy), tmp_path), "synthetic"
    )
    assert evaluate(fit("pcbm", bench, labels="noisy"), bench).verdict["causes"] == ["noisy labels"]


@pytest.mark.parametrize(("setting", "ceiling"), [({"hidden": ["texture"]}, 1 / 3), ({"class_noise": 0.05}, 0.95)])
def test_the_oracle_reaches_the_ceiling_on_unseen_types(setting, ceiling, tmp_path):
    unseen = [["red", "square"], ["blue", "circle"]]
    task = {"hold_out": unseen, "splits": {"train": 90, "test": 30}}
    domains = {"unseen": {"hold_out": [], "only": unseen, "splits": {"test": 400}}}
    bench = Bench(generate(small(task, domains=domains, **setting), tmp_path), None)
    report = score(oracle(bench), bench, Part("unseen", "test"), Metrics.for_a_verdict())
    assert report.h_star.value == report.ceiling.value == pytest.approx(ceiling, abs=0.04)
    assert report.verdict["status"] == "faithful"


def test_a_hard_bottleneck_does_not_leak_in_a_domain_with_other_frequencies(tmp_path):
    classes = {"both": {"color": "red", "texture": "solid"}, "other": "otherwise"}
    plain = {"frequencies": {"solid": 0.7}, "splits": {"train": 360, "test": 600}}
    scenario = small(
        {"splits": {"train": 360, "test": 36}}, hidden=["texture"], classes=classes, domains={"plain": plain}
    )
    bench = Bench(generate(scenario, tmp_path), "synthetic")
    assert evaluate(fit("hard", bench, trained_on="plain"), bench, on="plain").verdict["status"] == "faithful"
