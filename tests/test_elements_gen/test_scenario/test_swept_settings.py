import pytest

from elements_gen import load_scenario

TASK = {"splits": {"train": 4}}


def swept(**sections):
    return load_scenario({"name": "s", "image_size": 128, "task": TASK, **sections}).swept


@pytest.mark.parametrize(
    ("written", "values", "setting", "shown"),
    [
        ("noise", [0, 0.2], "noise", [0, 0.2]),
        ("objects", [1, 3], "objects", [1, 3]),
        ("objects", [[1, 2], [2, 3]], "objects", ["1 to 2", "2 to 3"]),
        ("rotation", [0, 20, [10, 10]], "rotation", [0, 20, "10 to 10"]),
        ("background", ["#f0f0f0", "#303030"], "background.color", ["#f0f0f0", "#303030"]),
        ("background.clutter", [10, 40], "background.clutter", [10, 40]),
        ("splits.train", [8, 16], "splits.train", [8, 16]),
        ("frequencies.red", [0.1, 0.5], "frequencies.red", [0.1, 0.5]),
        ("mixed", [False, True], "mixed", ["false", "true"]),
        ("hold_out", [[], [["red", "square"]]], "hold_out", ["none", "0.shape square, 0.color red"]),
    ],
)
def test_a_step_gives_back_the_value_that_was_swept(written, values, setting, shown):
    steps = swept(domains={"d": {"sweep": {written: values}}})
    assert list(steps.values()) == [{"sweep": "d", "setting": setting, "value": value} for value in shown]


def test_label_sets_are_swept_too():
    labels = {"flips": {"sweep": {"steps.0.rate": ["5%", 0.1]}, "steps": [{"kind": "flip"}]}}
    assert swept(labels=labels)["flips_1"] == {"sweep": "flips", "setting": "steps.0.rate", "value": 0.05}


def test_domains_that_are_only_numbered_alike_are_no_sweep():
    assert swept(domains={"a_1": {"noise": 0.1}, "a_2": {"blur": 1}, "b_1": {"noise": 0.1}}) == {}
