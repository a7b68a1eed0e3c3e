import numpy as np
import pytest
from PIL import Image
from scenarios import scenes, small

from elements_gen import (
    NUISANCES,
    ElementsError,
    Painting,
    SceneDataset,
    every_change,
    generate,
    load_scenario,
    render,
)
from elements_gen.concepts.colors import is_dark


def carried(batch, concept):
    """Which objects carry the concept: (n, slots)."""
    return batch.vocabulary.carries[batch.objects["type"], batch.vocabulary.column(concept)] & batch.present


def test_each_block_of_task_rows_holds_every_class_once():
    blocks = scenes(36 * 5).label.reshape(5, 36)
    assert (np.sort(blocks) == np.arange(36)).all()
    assert len(np.unique(blocks, axis=0)) == 5


def test_a_row_depends_on_neither_the_split_size_nor_other_domains_nor_the_order_of_asking():
    plain = SceneDataset(small())
    extended = SceneDataset(small({"splits": {"test": 3, "train": 500}}, domains={"dark": {"background": "#000"}}))
    assert [item["id"] for item in plain.__getitems__([3, 39, 7])] == [extended[row]["id"] for row in (3, 39, 7)]


def test_a_sampler_gives_a_splits_scenes_and_new_ones_under_a_new_name():
    scenario = load_scenario(small())
    train = SceneDataset(scenario).scenes(range(20))
    assert np.array_equal(scenario.sampler("task", "train")(range(20)).objects, train.objects)
    assert not np.array_equal(scenario.sampler("task", "unlisted")(range(20)).objects, train.objects)


def test_splits_domains_and_seeds_share_no_image():
    scenario = small({"splits": {"train": 200, "test": 200}}, domains={"twin": {}})
    sources = [(scenario, "task", "train"), (scenario, "task", "test"), (scenario, "twin", "train")]
    sources.append((scenario | {"seed": 2**127}, "task", "train"))
    assert (
        len({image.tobytes() for source in sources for image in render(SceneDataset(*source).scenes(range(200)))})
        == 800
    )


@pytest.mark.parametrize(
    ("task", "carriers"), [({"probe": "forall"}, 4), ({"probe": "exists"}, 1), ({"probe": "exists", "carriers": 3}, 3)]
)
def test_probe_rows_are_balanced_and_have_the_stated_carriers(task, carriers):
    batch = scenes(400, task)
    for column, concept in enumerate(batch.vocabulary.concepts):
        counts = carried(batch, concept)[batch.probe == column].sum(axis=1)
        assert sorted(counts) == [0] * 20 + [carriers] * 20


def test_a_concept_that_every_object_carries_is_not_probed():
    batch = scenes(140, {"probe": "forall"}, concepts={"texture": "solid"})
    assert set(batch.probe) == set(range(7))


def test_frequencies_correlations_and_hold_outs_hold_together():
    task = {"frequencies": {"red": "60%"}, "correlations": [{"given": "red", "then": "triangle", "rate": 0.9}]}
    batch = scenes(20_000, task | {"hold_out": [["blue", "square"]], "objects": 1})
    red, triangle = carried(batch, "red"), carried(batch, "triangle")
    assert red.mean() == pytest.approx(0.6, abs=0.012)
    assert triangle[red].mean() == pytest.approx(0.9, abs=0.01)
    assert not (carried(batch, "blue") & carried(batch, "square")).any()
    assert len(set(batch.label)) == 33


def test_a_tie_changes_the_look_of_its_concept_at_the_stated_rates():
    tie = {"when": "stripes_diagonal", "rate": 0.9, "otherwise": 0.2, "look": {"background": "#222", "objects": 2}}
    batch = scenes(9000, {"ties": [tie]})
    dark, striped = is_dark(batch.ground["color"]), carried(batch, "stripes_diagonal")[:, 0]
    assert (dark[striped].mean(), dark[~striped].mean()) == pytest.approx((0.9, 0.2), abs=0.02)
    assert (batch.present.sum(axis=1) == np.where(dark, 2, 4)).all()


def test_objects_stay_in_their_region():
    objects = scenes(300, {"position": "right", "objects": 2}).objects
    assert objects["x"].min() == 32
    assert (objects["x"] + objects["size"]).max() == 64


def test_the_steps_of_a_sweep_share_their_scenes():
    scenario = load_scenario(small(domains={"dim": {"background": "#ccc", "sweep": {"background.clutter": [0, 5, 9]}}}))
    steps = [SceneDataset(scenario, f"dim_{number}").scenes(range(20)) for number in (1, 2, 3)]
    assert all((step.objects == steps[0].objects).all() and (step.ground["color"] == 204).all() for step in steps)
    assert [step.ground["clutter"][0] for step in steps] == [0, 5, 9]


def test_a_counterfactual_changes_one_concept_and_no_other_pixel():
    task = {
        "counterfactuals": True,
        "masks": True,
        "noise": 0.05,
        "hold_out": [["red", "square"]],
        "background": {"clutter": 9},
    }
    data = SceneDataset(small(task))
    names = data.scenario.vocabulary.concepts
    for row, item in enumerate(data):
        change = item["counterfactual_concepts"] - item["concepts"]
        assert {names[k]: change[k] for k in change.nonzero()[0]} == {
            item["counterfactual_from"]: -1,
            item["counterfactual_to"]: 1,
        }
        assert not (item["counterfactual_concepts"][[0, 4]] == 1).all()
        differs = (item["image"] != item["counterfactual_image"]).any(axis=2)
        assert differs.any()
        if item["counterfactual_from"] not in names[:4]:  # the shape is the same, so the mask holds every change
            assert not differs[item["mask"] == 0].any()
        for box in data.scenes([row]).objects[0]:
            differs[box["y"] : box["y"] + box["size"], box["x"] : box["x"] + box["size"]] = False
        assert not differs.any()


def test_every_change_of_a_scene_removes_the_concept_that_it_names():
    batch = scenes(5, {"mixed": True})
    changed, source, removed = every_change(batch)
    assert batch.concepts[source, removed].all()
    assert not changed.concepts[np.arange(len(changed)), removed].any()
    assert len(every_change(scenes(5))[0]) == 5 * (3 + 2 + 2)


@pytest.mark.parametrize(
    ("name", "fields"), [("position", {"x", "y"}), ("size", {"x", "y", "size", "body"}), ("background", set())]
)
def test_a_nuisance_changes_nothing_else(name, fields):
    batch = scenes(30, {"rotation": 10}, image_size=128)
    changed = NUISANCES[name](batch)
    assert {key for key in batch.objects.dtype.names if (batch.objects[key] != changed.objects[key]).any()} == fields
    assert (batch.ground != changed.ground).any() == (name == "background")
    assert all(set(np.unique(mask)) == set(range(5)) for mask in Painting(changed).masks())


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "private holiday"
    (folder / "more").mkdir(parents=True)
    Image.new("L", (300, 90), 100).save(folder / "grey.JPG")
    Image.new("RGBA", (40, 40), (255, 0, 0, 0)).save(folder / "more" / "clear.png")
    (folder / "notes.txt").write_text("not a photo")
    return folder


def test_photos_are_backgrounds_and_their_path_stays_private(photos, tmp_path):
    (tmp_path / "s.yaml").write_text(
        "name: s\nimage_size: 64\ntask: {splits: {train: 20}, background: {photos: private holiday}}"
    )
    data = generate(tmp_path / "s.yaml", tmp_path / "out")
    assert {int(np.median(image)) for image in np.concatenate(list(data.images("task", "train")))} == {100, 255}
    assert all(str(tmp_path) not in (data.path / name).read_text() for name in ("manifest.json", "README.md"))
    Image.new("L", (300, 90), 200).save(photos / "grey.JPG")
    assert generate(tmp_path / "s.yaml", tmp_path / "out").digest != data.digest


def test_a_photo_that_would_hide_an_object_is_refused_until_it_is_faded(photos):
    Image.new("RGB", (50, 50), (200, 10, 10)).save(photos / "tomato.png")
    with pytest.raises(ElementsError, match=r"tomato.png that would hide red objects"):
        load_scenario(small({"background": {"photos": photos}}))
    assert load_scenario(small({"background": {"photos": photos, "strength": 0.7}})).task.background.strength == 0.7
