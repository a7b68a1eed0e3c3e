import numpy as np
import pytest
import yaml
from scenarios import scenes, small

from elements_gen import ElementsError, LabelSet, generate, load_scenario
from elements_gen.common.rng import Stream

SQUARE, CIRCLE, PLUS, RED, GREEN, SOLID = 0, 1, 3, 4, 5, 7


def corrupt(batch, *steps):
    return LabelSet.model_validate(list(steps)).corrupter(batch, Stream(0, "test", "train"))(1)


@pytest.fixture(scope="module")
def batch():
    return scenes(7200, {"objects": 1, "background": ["#fff", "#111"]})


@pytest.mark.parametrize(("kind", "misses", "alarms"), [("flip", 0.3, 0.3), ("drop", 0.3, 0), ("add", 0, 0.3)])
def test_a_rate_is_the_chance_for_each_eligible_label(batch, kind, misses, alarms):
    wrong = corrupt(batch, {"kind": kind, "rate": 0.3}) != batch.concepts
    assert (wrong[batch.concepts].mean(), wrong[~batch.concepts].mean()) == pytest.approx((misses, alarms), abs=0.01)


def test_a_swap_takes_both_labels_or_neither(batch):
    labels = corrupt(batch, {"kind": "swap", "concepts": ["square", "circle"], "rate": 0.5})
    assert (labels[:, :4].sum(axis=1) == 1).all()
    assert labels[batch.concepts[:, SQUARE], CIRCLE].mean() == pytest.approx(0.5, abs=0.04)


def test_steps_apply_in_order_and_when_reads_the_true_scene(batch):
    labels = corrupt(batch, {"kind": "drop"}, {"kind": "add", "concepts": "plus", "when": {"color": "red"}})
    assert (labels[:, PLUS] == batch.concepts[:, RED]).all()
    assert labels.sum() == batch.concepts[:, RED].sum()


def test_conditions_combine(batch):
    truth, objects = batch.concepts.T, batch.objects[:, 0]
    expected = {
        "{any: [red, green], not: solid}": (truth[RED] | truth[GREEN]) & ~truth[SOLID],
        "{all: [{shape: [square, circle]}, {background: dark}]}": (truth[SQUARE] | truth[CIRCLE])
        & (batch.ground["color"][:, 0] == 17),
        "{size: [0.25, 1], position: left}": (objects["size"] >= 16) & (objects["x"] + objects["size"] / 2 < 32),
        "{background: '#FFF'}": batch.ground["color"][:, 0] == 255,
    }
    for text, holds in expected.items():
        when = yaml.safe_load(text)
        assert holds.any()
        assert ((corrupt(batch, {"kind": "flip", "when": when}) != batch.concepts)[:, 0] == holds).all()


def test_in_a_mixed_scene_one_object_must_match_a_mapping_but_not_a_list():
    batch = scenes(500, {"mixed": True})
    same, apart = (
        (corrupt(batch, {"kind": "flip", "when": when}) != batch.concepts)[:, 0]
        for when in ({"color": "red", "shape": "square"}, {"all": ["red", "square"]})
    )
    assert (apart == batch.concepts[:, [RED, SQUARE]].all(axis=1)).all()
    assert (same <= apart).all()
    assert same.sum() < apart.sum()


def test_systematic15_has_the_error_rate_worked_out_by_hand(tiny):
    assert tiny.manifest.error_rates["systematic15"]["train"] == pytest.approx(53 / 360)
    wrong = tiny.concepts("task", "train", "random25") != tiny.concepts("task", "train")
    assert tiny.manifest.error_rates["random25"]["train"] == pytest.approx(wrong.mean())


def test_a_target_rate_is_met_whatever_the_split_size(tmp_path):
    steps = [{"kind": "flip", "rate": 0.1}, {"kind": "flip", "when": "red", "concepts": ["plus", "solid"]}]
    labels = {"asked": {"error_rate": "12%", "steps": steps}, "twin": {"error_rate": "12%", "steps": steps}}
    large, little = (generate(small({"splits": {"train": n}}, labels=labels), tmp_path / str(n)) for n in (5000, 50))
    assert large.manifest.error_rates["asked"]["all"] == pytest.approx(0.12, abs=0.006)
    assert (large.concepts("task", "train", "asked")[:50] == little.concepts("task", "train", "asked")).all()
    assert not np.array_equal(*(little.concepts("task", "train", name) for name in labels))


def test_a_rate_out_of_reach_is_refused_with_the_highest():
    with pytest.raises(ElementsError, match=r"asks for 40.0% wrong labels, but these steps reach at most 30.0%"):
        load_scenario(small(labels={"many": {"error_rate": 0.4, "steps": [{"kind": "drop", "rate": 0.1}]}}))


def test_a_forgotten_label_stays_unknown_through_later_steps(batch):
    forget = {"kind": "forget", "concepts": "square", "when": "red"}
    later = [
        {"kind": "swap", "concepts": ["square", "circle"]},
        {"kind": "flip"},
        {"kind": "add", "concepts": "square"},
    ]
    labels, red = corrupt(batch, forget, *later), batch.concepts[:, RED]
    assert np.array_equal(labels[:, SQUARE], np.where(red, -1, 1))
    assert np.array_equal(labels[:, CIRCLE], 1 - np.where(red, batch.concepts[:, CIRCLE], batch.concepts[:, SQUARE]))


def test_the_error_rate_counts_known_labels_and_leaves_the_rate_of_forgetting(tmp_path):
    labels = {"sparse": {"error_rate": 0.1, "steps": [{"kind": "forget", "rate": 0.6}, {"kind": "flip"}]}}
    data = generate(small({"splits": {"train": 2000}}, labels=labels), tmp_path)
    made, truth = data.concepts("task", "train", "sparse"), data.concepts("task", "train")
    assert (made == -1).mean() == pytest.approx(0.6, abs=0.01)
    assert (made != truth)[made >= 0].mean() == pytest.approx(0.1, abs=0.01)
    assert data.manifest.error_rates["sparse"]["all"] == pytest.approx((made != truth)[made >= 0].mean())
