"""Concepts that are looks, read back from the pixels."""

import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from scenarios import OWN_GROUPS, scenes, small
from scipy import ndimage

from elements_gen import NUISANCES, ElementsError, SceneDataset, every_change, generate, render
from elements_gen.scenes.attributes import scene_attributes

SIDE = 80
SOLID = {"shape": ["square", "circle"], "color": ["red", "green"], "texture": "solid"}


def seen_in(image):
    """The concepts of `SOLID` and `OWN_GROUPS` that an image shows. A look between two concepts is neither."""
    is_object = np.ptp(image, axis=2) > 0
    pieces, count = ndimage.label(is_object, np.ones((3, 3)))
    seen = {"solid", {1: "few", 2: "few", 3: "many", 4: "many"}.get(count)}
    seen.add({255: "day", 238: "day", 17: "night"}.get(int(image[~is_object][0, 0])))
    for number, (rows, columns) in enumerate(ndimage.find_objects(pieces), start=1):
        [ink] = np.unique(image[pieces == number], axis=0)
        width = columns.stop - columns.start
        assert width == rows.stop - rows.start
        seen.add("square" if (pieces == number).sum() == width**2 else "circle")
        seen.add(["red", "green"][ink.argmax()])
        seen.add({13: "small", 14: "small", 18: "large", 19: "large"}.get(width))
        seen.add("west" if columns.stop <= SIDE / 2 else "east" if columns.start >= SIDE / 2 else None)
        seen.add("dim" if 102 <= ink.max() <= 128 else "bright" if ink.max() >= 229 else None)
    return seen


def assert_labels_are_true(batch):
    names = np.array(batch.vocabulary.concepts)
    for image, concepts in zip(render(batch), batch.concepts, strict=True):
        assert seen_in(image) & set(names) == set(names[concepts])


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from(list(OWN_GROUPS)), min_size=1, unique=True),
    st.sampled_from([{}, {"mixed": True}, {"probe": "forall"}, {"probe": "exists"}]),
    st.integers(0, 1000),
)
def test_looks_are_true_of_scenes_and_of_every_change_and_nuisance(groups, statistics, seed):
    task = statistics | ({} if "scale" in groups else {"size": [0.15, 0.24]})
    concepts = SOLID | {name: OWN_GROUPS[name] for name in groups}
    batch = SceneDataset(small(task, image_size=SIDE, concepts=concepts, seed=seed)).scenes(range(seed, seed + 6))
    assert_labels_are_true(batch)

    changed, source, removed = every_change(batch)
    assert_labels_are_true(changed)
    differences = changed.concepts.astype(int) - batch.concepts[source]
    assert [np.flatnonzero(row < 0).tolist() for row in differences] == removed[:, None].tolist()
    assert ((differences > 0).sum(axis=1) <= 1).all()

    for nuisance in NUISANCES.values():
        assert np.array_equal(nuisance(batch).concepts, batch.concepts)
        assert_labels_are_true(nuisance(batch))


@settings(max_examples=60)
@given(st.lists(st.floats(0.1, 0.45), min_size=4, max_size=4), st.sampled_from(["size", "brightness"]))
def test_two_accepted_concepts_never_look_the_same(ends, key):
    ends = [end * (2.2 if key == "brightness" else 1) for end in ends]
    looks = {"first": {key: sorted(ends[:2])}, "second": {key: sorted(ends[2:])}}
    concepts = {"shape": "square", "color": "red", "texture": "solid", "own": looks}
    try:
        batch = scenes(200, {"objects": 1, "background": "#00f"}, image_size=100, concepts=concepts)
    except ElementsError:
        reject()
    red = render(batch)[..., 0]
    measured = (red > 0).any(axis=1).sum(axis=1) if key == "size" else red.max(axis=(1, 2)).astype(int)
    first, second = measured[batch.label == 0], measured[batch.label == 1]
    assert max(first.min() - second.max(), second.min() - first.max()) >= (2 if key == "size" else 10)


def test_the_most_crowded_changes_still_have_no_overlap():
    number = {"one": {"objects": 1, "size": 0.6}, "nine": {"objects": 9, "size": 20 / 64}}
    batch = scenes(40, concepts={"shape": "square", "color": "red", "texture": "solid", "number": number})
    changed = every_change(batch)[0]
    counts = [ndimage.label(image[..., 1] == 0, np.ones((3, 3)))[1] for image in render(changed)]
    assert counts == np.where(batch.label == 0, 9, 1).tolist()


def test_a_change_of_size_moves_no_object():
    batch = scenes(50, image_size=SIDE, concepts=SOLID | {"scale": OWN_GROUPS["scale"]})
    changed, source, _ = every_change(batch)
    for axis in "xy":
        before, after = (objects[axis] + objects["size"] / 2 for objects in (batch.objects[source], changed.objects))
        assert np.abs(after - before).max() <= 0.5


def test_stored_counterfactuals_and_redrawn_scenes_are_true_and_keep_to_their_region(tmp_path):
    concepts = SOLID | {name: group for name, group in OWN_GROUPS.items() if name != "side"}
    task = {"counterfactuals": True, "position": "right", "mixed": True}
    data = generate(small(task, image_size=SIDE, concepts=concepts), tmp_path)
    names = np.array(data.vocabulary.concepts)
    for item in SceneDataset(data.manifest.scenario):
        shown = seen_in(item["counterfactual_image"])
        assert shown == {*names[item["counterfactual_concepts"] == 1], "east"}
        assert item["counterfactual_from"] not in shown
    stored = data.scenes("task", "train")
    assert np.array_equal(render(stored), np.concatenate(list(data.images("task", "train", redraw=False))))
    changed = every_change(stored)[0]
    assert_labels_are_true(changed)
    assert changed.objects["x"][changed.present].min() >= SIDE / 2


@pytest.mark.parametrize(("probe", "carriers"), [("forall", {1, 2, 3, 4}), ("exists", {1})])
def test_each_own_concept_is_probed(probe, carriers):
    batch = scenes(600, {"probe": probe}, image_size=SIDE, concepts=SOLID | OWN_GROUPS)
    assert len(set(batch.probe)) == 14
    assert (batch.concepts[np.arange(600), batch.probe] == (np.arange(600) % 2 == 0)).all()
    is_small = batch.vocabulary.carriers("small")[batch.objects["type"]] & batch.present
    assert set(is_small[batch.probe == batch.vocabulary.column("small")].sum(axis=1)) == {0} | carriers


@pytest.mark.parametrize("mixed", [False, True])
def test_statistics_and_ties_take_own_concepts(mixed):
    task = {
        "mixed": mixed,
        "frequencies": {"night": 0.7},
        "correlations": [{"given": {"scale": "small"}, "then": "red", "rate": 0.8}],
        "hold_out": [["many", "east", "circle"]],
        "ties": [{"when": "dim", "look": {"noise": 0.02}}],
    }
    batch = scenes(8000, task, image_size=SIDE, concepts=SOLID | OWN_GROUPS)
    words = [set(batch.vocabulary.types[number].split()) for number in batch.objects["type"][:, 0]]
    assert np.mean(["night" in one for one in words]) == pytest.approx(0.7, abs=0.02)
    assert np.mean(["red" in one for one in words if "small" in one]) == pytest.approx(0.8, abs=0.02)
    assert not any({"many", "east", "circle"} <= one for one in words)
    assert ((batch.ground["noise"] > 0) == batch.concepts[:, batch.vocabulary.column("dim")]).all()


def test_a_look_that_defines_concepts_is_neither_an_attribute_nor_a_nuisance():
    batch = scenes(20, image_size=SIDE, concepts=SOLID | OWN_GROUPS)
    assert len(scene_attributes(scenes(20))) - len(scene_attributes(batch)) == 8
    assert "the objects' size" not in scene_attributes(batch)
    assert all(np.array_equal(render(nuisance(batch)), render(batch)) for nuisance in NUISANCES.values())
