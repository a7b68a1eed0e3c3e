"""The paper's findings as tests: pytest examples/test_findings.py [--elements-backbone timm/resnet18.a1_in1k]"""

from evaluator.testing import assert_equivalent, assert_greater, assert_less

SCENARIO = {"extends": "tiny", "task": {"splits": {"train": 3600, "validation": 180, "test": 360, "reference": 360}}}


def test_a_random_projection_is_accurate_and_means_nothing(elements):
    random = elements.run("random", SCENARIO)
    assert_greater(random, 0.7, "h")
    assert_less(random, 0.15, "h_star")


def test_probes_fitted_on_the_task_are_faithful(elements):
    assert_greater(elements.run("pcbm", SCENARIO), 0.9)


def test_covariate_shift_costs_faithfulness_far_more_than_accuracy(elements):
    task, shifted = (elements.run("pcbm", SCENARIO, trained_on=domain) for domain in ("task", "ood"))
    assert_less(shifted, task, "h_star", margin=0.3)
    assert_equivalent(shifted, task, "h", margin=0.1)


def test_25_percent_random_label_errors_hurt_less_than_15_percent_systematic_ones(elements):
    random, systematic = (elements.run("pcbm", SCENARIO, labels=name) for name in ("random25", "systematic15"))
    assert_greater(random, systematic, margin=0.15)
    assert systematic[0].systematic and not random[0].systematic
