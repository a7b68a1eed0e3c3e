import re

import numpy as np
import pytest

from elements_gen import ElementsError
from elements_gen.common.rng import Stream
from elements_gen.labels.table_errors import table_labels
from elements_gen.scenario.label_files import read_label_sets

CONCEPTS = ["color=red", "color=Blue", "has_wing_color::blue", "has_wing_color::grey", "Smiling", "1", "2"]
GROUPS = {"color": CONCEPTS[:2], "has_wing_color": CONCEPTS[2:4], "count": ["1", "2"]}
RED, BLUE, BLUE_WING, GREY_WING, SMILING, ONE, TWO = range(7)


@pytest.fixture(scope="module")
def truth():
    dice = np.random.default_rng(0)
    red, blue_wing, smiling, one = dice.integers(0, 2, (4, 5000))
    values = np.stack([red, 1 - red, blue_wing, 1 - blue_wing, smiling, one, 1 - one], axis=1)
    values[:, : SMILING + 1][dice.random((5000, 5)) < 0.1] = -1
    return values


@pytest.fixture
def labels(truth, tmp_path):
    def from_text(text, rows=slice(None)):
        (tmp_path / "l.yaml").write_text(text)
        sets = read_label_sets(tmp_path / "l.yaml", CONCEPTS, GROUPS)
        return table_labels(sets, truth[rows], CONCEPTS, GROUPS, np.arange(5000)[rows], Stream(0, "labels", "all"))

    return from_text


def test_a_condition_strikes_only_where_it_is_known_to_hold(labels, truth):
    yes, no = (truth == 1).T, (truth == 0).T
    expected = {
        "smiling": yes[SMILING],
        "{not: Smiling}": no[SMILING],
        "{Colour: blue}": yes[BLUE],
        "{has_wing_color: blue, count: 2}": yes[BLUE_WING] & yes[TWO],
        "{any: [color=red, 'has_wing_color::grey']}": yes[RED] | yes[GREY_WING],
        "{not: {all: [red, smiling]}}": no[RED] | no[SMILING],
        "[color=red, color=blue, smiling]": (yes[RED] | yes[BLUE]) & yes[SMILING],
    }
    for when, holds in expected.items():
        struck = labels(f"a: [{{kind: flip, concepts: 1, when: {when}}}]")["a"] != truth
        assert np.array_equal(struck[:, ONE], holds), when
        assert struck.sum() == holds.sum()


def test_error_rates_of_a_sweep_are_met_among_the_known_labels(labels, truth):
    made = labels("labels:\n  a:\n    sweep: {error_rate: [5%, 20%]}\n    steps: [{kind: flip}]")
    for name, rate in (("a_1", 0.05), ("a_2", 0.2)):
        assert np.array_equal(made[name] == -1, truth == -1)
        assert (made[name] != truth)[truth >= 0].mean() == pytest.approx(rate, abs=0.0002)


def test_a_row_keeps_its_errors_whatever_other_rows_there_are(labels):
    text = "a: [{kind: flip, rate: 0.3}]\nb: [{kind: flip, rate: 0.3}]"
    assert np.array_equal(labels(text)["a"][100:200], labels(text, slice(100, 200))["a"])
    assert not np.array_equal(labels(text)["a"], labels(text)["b"])


REFUSALS = {
    "a:\n  - {kind: flip}\n  - {kind: add, when: {position: left}}": (
        "l.yaml:3: labels.a.steps.1.when.position tests a drawn scene"
    ),
    "labels:\n  a:\n    - {kind: add, concepts: smilng}": "l.yaml:3: labels.a.steps.0.concepts names smilng",
    "a:\n  - {kind: add, when: blue}": "could be color=Blue or has_wing_color::blue",
    "a:\n  - {kind: add, when: {color: grey}}": "names grey, which is not a color",
    "a:\n  - {kind: add, when: {any: red}}": "must be a list of conditions",
    "a:\n  - {kind: swap, concepts: [red, color=red]}": "names a concept twice",
    "a:\n  - {kind: flop}": "l.yaml:2: labels.a.steps.0.kind",
    "task: [{kind: flip}]": "is reserved",
    "labels:": "has no label set",
    "a: {error_rate: 0.9, steps: [{kind: drop}]}": "labels.a.error_rate asks for 90.0%",
}


@pytest.mark.parametrize("text", REFUSALS, ids=list(REFUSALS.values()))
def test_a_bad_file_is_refused_with_its_place_and_cause(labels, text):
    with pytest.raises(ElementsError, match=re.escape(REFUSALS[text])):
        labels(text)
