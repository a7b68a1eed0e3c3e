"""The pytest plugin and its assertions."""

import subprocess
import sys

import numpy as np
import pytest

from evaluator import Metric, Report
from evaluator.reports.report import pack
from evaluator.testing import Inconclusive, Refuted, assert_equivalent, assert_greater, assert_less


def runs(rng, level, difficulty, seeds=5, unsteadiness=0.015):
    """Seeds of a method whose true h* is `level`, on images that are hard or easy for every method alike."""
    reports, level_here = [], level + rng.normal(0, unsteadiness)  # the luck of the training set
    for seed in range(seeds):
        right = rng.random(len(difficulty)) < level_here + difficulty + rng.normal(0, unsteadiness)
        metrics = {
            "h_star": Metric(value=right.mean()),
            "sim": Metric(value=rng.normal(level_here, unsteadiness)),
            "rho": Metric(value=None, reason="No errors."),
        }
        about = {"seed": seed, "on": "task", "test_rows": len(right), "test_digest": "same"}
        reports.append(Report(name=f"at {level}", metrics=metrics, per_image={"h_star": pack(right)}, provenance=about))
    return reports


def outcome(assertion, *arguments, **options):
    try:
        assertion(*arguments, **options)
    except (Refuted, Inconclusive) as failure:
        return type(failure)
    return True


def test_each_assertion_passes_is_refuted_or_is_inconclusive_as_the_data_warrant():
    rng = np.random.default_rng(0)
    difficulty = rng.uniform(-0.15, 0.15, 500)
    high, twin, low = (runs(rng, level, difficulty) for level in (0.75, 0.75, 0.45))
    assert (
        outcome(assert_greater, high, low, margin=0.15)
        is outcome(assert_less, low, 0.6)
        is outcome(assert_greater, high, low, "sim")
        is True
    )
    assert outcome(assert_equivalent, high, twin, margin=0.15) is True
    assert outcome(assert_less, high, low) is outcome(assert_equivalent, high, low, margin=0.1) is Refuted
    assert (
        outcome(assert_equivalent, high, twin, margin=0.001)
        is outcome(assert_greater, high, low, "rho")
        is Inconclusive
    )
    assert outcome(assert_greater, high[:2], low) is outcome(assert_greater, high[:1] * 5, low) is Inconclusive
    assert outcome(assert_greater, runs(rng, 0.9, np.zeros(20)), 0.1) is Inconclusive


def test_a_failure_prints_both_figures_the_interval_and_the_seeds():
    rng = np.random.default_rng(0)
    with pytest.raises(
        Refuted,
        match=r"(?s)0.3 on task: 0\.\d{4}.*seeds \[0, 1, 2, 3, 4\].*0.8 on task: 0\.\d{4}.*90% interval -0.* to -0",
    ):
        assert_greater(runs(rng, 0.3, np.zeros(99)), runs(rng, 0.8, np.zeros(99)))


@pytest.mark.parametrize(("unsteadiness", "seeds"), [(0, 3), (0.05, 3), (0.05, 8)])
def test_false_positives_under_a_true_null_stay_at_the_level(unsteadiness, seeds):
    rng, trials, passed = np.random.default_rng(1), 400, np.zeros(3)
    for _ in range(trials):
        difficulty = rng.uniform(-0.2, 0.2, 200)
        one, other, apart = (runs(rng, level, difficulty, seeds, unsteadiness) for level in (0.5, 0.5, 0.65))
        claims = [
            outcome(assert_greater, one, other),
            outcome(assert_less, one, 0.5),
            outcome(assert_equivalent, one, apart, margin=0.15),
        ]
        passed += [claim is True for claim in claims]
    assert (passed / trials).max() <= 0.05 + 2 * (0.05 * 0.95 / trials) ** 0.5 and passed.sum() > 0


def test_the_plugin_costs_other_suites_nothing(tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import sys\n\ndef test_light(request):\n"
        "    assert request.config.pluginmanager.has_plugin('elements')\n"
        "    assert not {'torch', 'numba', 'elements_gen', 'evaluator'} & set(sys.modules)\n"
    )
    assert subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True).returncode == 0


@pytest.mark.parametrize("module", ["evaluator.py", "evaluator/__init__.py"])
def test_a_project_with_its_own_evaluator_runs_its_tests_and_is_told_why_the_fixture_cannot(tmp_path, module):
    (tmp_path / module).parent.mkdir(exist_ok=True)
    (tmp_path / module).write_text("ANSWER = 42\n")
    (tmp_path / "test_theirs.py").write_text("def test_theirs():\n    pass\n\ndef test_ours(elements):\n    pass\n")
    command = [sys.executable, "-m", "pytest", "-q"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "1 passed, 1 error" in output
    assert f"{tmp_path / module.partition('/')[0]} has taken that name" in output


def test_the_fixture_remembers_built_in_methods_and_never_a_users(elements):
    calls = []

    def mine(activations, labels):
        calls.append(1)
        return labels.T @ activations, labels[0]

    first, second = (
        [
            *elements.run("pcbm", "tiny", seeds=1, backbone="synthetic"),
            *elements.run(mine, "tiny", seeds=1, backbone="synthetic"),
        ]
        for _ in range(2)
    )
    assert (
        first[0] is second[0]
        and len(calls) == 2
        and elements.activations("tiny", "ood", backbone="synthetic").shape == (108, 32)
    )


def test_a_divergence_is_tested_over_rows_and_a_figure_without_an_interval_is_never_significant(elements):
    near, far = (
        elements.run("pcbm", "tiny", seeds=3, backbone="synthetic", trained_on=name) for name in ("task", "ood")
    )
    assert outcome(assert_less, near[0], far[0], "d_discriminator") is True
    assert outcome(assert_less, near, near, "d_committee") is Inconclusive
    assert outcome(assert_less, near, 2.0, "coverage") is Inconclusive
